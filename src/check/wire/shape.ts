/** Strict reading of JSON as it was sent, against the protobuf schema that defines it. */
import { type DescField, type DescMessage, ScalarType } from '@bufbuild/protobuf';
import { methodsOf } from '../../bindings/grpc/schema.ts';
import { quote } from '../../protocol/errors.ts';
import type { Operation } from '../../protocol/service.ts';
import type { Version } from '../../protocol/version-names.ts';
import { protocolOf } from '../../protocol/versions.ts';
import { isRecord, scalarText } from '../../support/json.ts';

export type Rule = 'required' | 'naming' | 'type' | 'enum' | 'timestamp' | 'oneof' | 'unknown';

interface Flaw {
  rule: Rule;
  /** Begins with the path of the field. */
  text: string;
}

/** The fields that the specification marks REQUIRED. Those of a page of tasks have a check of their own. */
const REQUIRED: Record<string, string> = {
  Task: 'id status',
  TaskStatus: 'state',
  Message: 'messageId role parts content',
  Artifact: 'artifactId parts',
  StatusUpdate: 'taskId contextId status',
  ArtifactUpdate: 'taskId contextId artifact',
  MessageUpdate: 'taskId contextId message',
  Webhook: 'url',
  AgentCard:
    'name description version supportedInterfaces capabilities defaultInputModes defaultOutputModes skills',
  Interface: 'url protocolBinding protocolVersion',
  Provider: 'url organization',
  Skill: 'id name description tags',
  Signature: 'protected signature',
  ApiKeyScheme: 'location name',
  HttpScheme: 'scheme',
  OAuthScheme: 'flows',
  OidcScheme: 'openIdConnectUrl',
};

/** 1.0 and 1.1 share a schema. These fields of its results are unknown to 1.0. */
export const ADDED_IN_PREVIEW: Record<string, string> = {
  Task: 'generation timeline elicitations',
  TaskStatus: 'elicitations',
  Message: 'elicitationIds',
  Artifact: 'startGeneration endGeneration role',
  StatusUpdate: 'generation',
  ArtifactUpdate: 'generation',
  Event: 'messageUpdate',
  Webhook: 'protocolVersion',
};

type IsKnown = (field: DescField) => boolean;

const isStable: IsKnown = ({ parent, jsonName }) =>
  !ADDED_IN_PREVIEW[parent.name]?.split(' ').includes(jsonName);

const UTC_TIMESTAMP = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?Z$/;

function shown(value: unknown): string {
  if (typeof value === 'string') return quote(value);
  return Array.isArray(value) ? 'a list' : isRecord(value) ? 'an object' : String(value);
}

function* valueFlaws(field: DescField, value: unknown, path: string, isKnown: IsKnown): Generator<Flaw> {
  const wrong = (rule: Rule, expected: string) => ({
    rule,
    text: `${path} is ${shown(value)}, not ${expected}`,
  });
  const typeName = field.message?.typeName;
  if (field.enum) {
    if (!field.enum.values.some(({ name }) => name === value))
      yield wrong('enum', `a ${field.enum.name} name`);
  } else if (typeName === 'google.protobuf.Timestamp') {
    if (!UTC_TIMESTAMP.test(scalarText(value))) yield wrong('timestamp', 'ISO 8601 ending in Z');
  } else if (typeName === 'google.protobuf.Struct') {
    if (!isRecord(value)) yield wrong('type', 'an object');
  } else if (field.message) {
    if (!typeName?.startsWith('google.')) yield* flawsIn(field.message, value, path, isKnown);
  } else if (field.scalar === ScalarType.BOOL) {
    if (typeof value !== 'boolean') yield wrong('type', 'true or false');
  } else if (field.scalar === ScalarType.INT32) {
    if (!/^-?\d+$/.test(scalarText(value))) yield wrong('type', 'a whole number');
  } else if (typeof value !== 'string') yield wrong('type', 'a string');
  else if (field.scalar === ScalarType.BYTES && /[^\w+/=-]/.test(value)) yield wrong('type', 'base64');
}

function* fieldFlaws(field: DescField, value: unknown, path: string, isKnown: IsKnown): Generator<Flaw> {
  if (field.fieldKind === 'list') {
    if (!Array.isArray(value)) return yield { rule: 'type', text: `${path} is not a list` };
    for (const item of value) yield* valueFlaws(field, item, `${path}[]`, isKnown);
  } else if (field.fieldKind === 'map') {
    if (!isRecord(value)) return yield { rule: 'type', text: `${path} is not an object` };
    for (const [key, item] of Object.entries(value))
      yield* valueFlaws(field, item, `${path}.${key}`, isKnown);
  } else yield* valueFlaws(field, value, path, isKnown);
}

export function* flawsIn(
  schema: DescMessage,
  value: unknown,
  path = '',
  isKnown = isStable,
): Generator<Flaw> {
  if (!isRecord(value)) return yield { rule: 'type', text: `${path || 'the result'} is not an object` };
  const pathOf = (name: string) => (path ? `${path}.${name}` : name);
  const present = new Set<DescField>();
  for (const [name, member] of Object.entries(value)) {
    const field = schema.fields.find((one) => one.jsonName === name || one.name === name);
    if (!field || !isKnown(field)) yield { rule: 'unknown', text: pathOf(name) };
    else if (member !== null || field.message?.typeName === 'google.protobuf.Value') {
      present.add(field);
      if (field.jsonName !== name)
        yield { rule: 'naming', text: `${pathOf(name)} should be ${field.jsonName}` };
      yield* fieldFlaws(field, member, pathOf(name), isKnown);
    }
  }
  const required = REQUIRED[schema.name]?.split(' ') ?? [];
  for (const field of schema.fields.filter(({ jsonName }) => required.includes(jsonName))) {
    if (!present.has(field)) yield { rule: 'required', text: `${pathOf(field.jsonName)} is missing` };
  }
  for (const oneof of schema.oneofs) {
    const fields = oneof.fields.filter(isKnown);
    const count = fields.filter((field) => present.has(field)).length;
    const names = fields.map(({ jsonName }) => jsonName).join(', ');
    if (count !== 1) yield { rule: 'oneof', text: `${path || 'the result'} has ${count} of ${names}` };
  }
}

export function resultFlaws(version: Version, operation: Operation, result: unknown): Flaw[] {
  const schema = methodsOf(version).find((method) => method.operation === operation)?.output;
  const isKnown = protocolOf(version).hasTimeline ? () => true : isStable;
  return schema ? [...flawsIn(schema, result, '', isKnown)] : [];
}
