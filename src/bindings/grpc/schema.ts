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
import type { Operation } from '../../protocol/service.ts';
import type { Version } from '../../protocol/version-names.ts';
import { protocolOf } from '../../protocol/versions.ts';
import { DESCRIPTORS } from './descriptors.generated.ts';

export const registry = createFileRegistry(
  fromBinary(FileDescriptorSetSchema, Buffer.from(DESCRIPTORS, 'base64')),
);

export interface GrpcMethod extends Pick<DescMethod, 'input' | 'output'> {
  path: string;
  operation: Operation;
  version: Version;
}

export function methodsOf(version: Version): GrpcMethod[] {
  const { grpcService: service, grpcOperations, methods } = protocolOf(version);
  return (registry.getService(service)?.methods ?? []).flatMap(({ name, input, output }) => {
    const operation = grpcOperations?.[name] ?? (name as Operation);
    // Versions may share a service.
    return operation in methods ? { path: `/${service}/${name}`, operation, version, input, output } : [];
  });
}

/** The serializer to give grpc-js, since messages are encoded here. */
export const asIs = (bytes: Buffer) => bytes;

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
