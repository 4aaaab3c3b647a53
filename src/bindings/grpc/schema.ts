import {
  createFileRegistry,
  type DescMessage,
  type DescMethod,
  fromBinary,
  fromJsonString,
  toBinary,
  toJson,
} from '@bufbuild/protobuf';
import { FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { CURRENT_DIALECT, type Dialect, type Quirks } from '../../protocol/dialect.ts';
import type { Operation } from '../../protocol/service.ts';
import { protoDialect } from '../../protocol/v0_3/proto-dialect.ts';
import { CURRENT_VERSION, OLD_VERSION, type Version } from '../../protocol/version.ts';
import { DESCRIPTORS } from './descriptors.generated.ts';

export const registry = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, Buffer.from(DESCRIPTORS, 'base64')),
);

export const SERVICE_NAMES = {
  [CURRENT_VERSION]: 'lf.a2a.v1.A2AService',
  [OLD_VERSION]: 'a2a.v1.A2AService',
};

const RENAMED: Record<string, Operation> = {
  TaskSubscription: 'SubscribeToTask',
  ListTaskPushNotificationConfig: 'ListTaskPushNotificationConfigs',
  GetAgentCard: 'GetExtendedAgentCard',
};

export interface GrpcMethod extends Pick<DescMethod, 'input' | 'output'> {
  path: string;
  operation: Operation;
  version: Version;
}

export function methodsOf(version: Version): GrpcMethod[] {
  const service = SERVICE_NAMES[version];
  return (registry.getService(service)?.methods ?? []).map(({ name, input, output }) => ({
    path: `/${service}/${name}`,
    operation: RENAMED[name] ?? (name as Operation),
    version,
    input,
    output,
  }));
}

export function dialectFor(version: Version, quirks: Quirks): Dialect {
  return version === OLD_VERSION ? protoDialect(quirks) : CURRENT_DIALECT;
}

/** A level of JSON takes up to three of protobuf. */
const MAX_MESSAGE_DEPTH = 3 * 256;

/** Protobuf text is UTF-8, which cannot hold half of a surrogate pair. `JSON.stringify` escapes just those. */
function wellFormed(json: string): string {
  if (!json.includes('\\ud')) return json;
  return json.replace(/\\(?:ud[89a-f][\da-f]{2}|.)/g, (found) => (found.length > 2 ? '\ufffd' : found));
}

/** Fields that the schema lacks are left out. */
export function encode(schema: DescMessage, value: unknown): Buffer {
  const options = { registry, ignoreUnknownFields: true, recursionLimit: MAX_MESSAGE_DEPTH };
  const bytes = toBinary(schema, fromJsonString(schema, wellFormed(JSON.stringify(value)), options));
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Gives ProtoJSON. */
export function decode(schema: DescMessage, bytes: Uint8Array): unknown {
  const options = { readUnknownFields: false, recursionLimit: MAX_MESSAGE_DEPTH };
  return toJson(schema, fromBinary(schema, bytes, options), { registry });
}
