import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decode, encode, methodsOf } from '../../src/bindings/grpc/schema.ts';
import { readRequest } from '../../src/protocol/read-request.ts';
import { readResult } from '../../src/protocol/read-result.ts';
import { TASK_STATES } from '../../src/protocol/task-state.ts';
import { JSON_DIALECT } from '../../src/protocol/v0_3/json-dialect.ts';
import { protocolOf } from '../../src/protocol/versions.ts';
import { throughJson } from '../../src/support/json.ts';

/** Canonical 1.0 objects, less what an interface has no way to say. */
function objectsFor({ version, isProto }) {
  const isOld = version === '0.3';
  const record = (required, optional) =>
    fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required), noNullPrototype: true });
  const list = (item) => fc.array(item, { minLength: 1, maxLength: 3 });
  const name = fc.string({ unit: 'grapheme', minLength: 1, maxLength: 6 });
  const json = fc
    .jsonValue({ maxDepth: 2 })
    .map(throughJson)
    .filter((value) => !JSON.stringify(value).includes('__proto__'));
  const metadata = json.map((value) => ({ snake_case: value }));
  const file = { filename: name, mediaType: name, metadata };
  const notFile = isOld ? { metadata } : file;
  const part = fc.oneof(
    record({ text: fc.string({ unit: 'grapheme' }) }, notFile),
    record({ data: json }, notFile),
    record({ raw: fc.uint8Array().map((bytes) => Buffer.from(bytes).toString('base64')) }, file),
    record({ url: name }, file),
  );
  const references = isOld && isProto ? {} : { referenceTaskIds: list(name) };
  const messageFrom = (...roles) =>
    record(
      { messageId: name, role: fc.constantFrom(...roles), parts: list(part) },
      { contextId: name, taskId: name, metadata, extensions: list(name), ...references },
    );
  const message = messageFrom('ROLE_USER', 'ROLE_AGENT');
  const timestamp = fc.integer({ min: 0, max: 4e12 }).map((ms) => new Date(ms).toISOString());
  const status = record(
    { state: fc.constantFrom(...TASK_STATES, ...(isOld && !isProto ? [] : [42])) },
    { message, timestamp },
  );
  const artifact = record(
    { artifactId: name, parts: list(part) },
    { name, description: name, metadata, extensions: list(name) },
  );
  const ids = { taskId: name, contextId: name };
  const word = fc.stringMatching(/^\w{1,8}$/);
  const webhook = record(
    { url: word },
    { id: word, token: word, authentication: record({ scheme: word }, { credentials: word }) },
  );
  return {
    event: fc.oneof(
      record({ message }),
      record({
        task: record(
          { id: name, contextId: name, status },
          { artifacts: list(artifact), history: list(message), metadata },
        ),
      }),
      record({ statusUpdate: record({ ...ids, status }, { metadata }) }),
      record({
        artifactUpdate: record(
          { ...ids, artifact },
          { append: fc.constant(true), lastChunk: fc.constant(true), metadata },
        ),
      }),
    ),
    send: record(
      {
        message: messageFrom('ROLE_USER'),
        configuration: record(
          { returnImmediately: fc.constant(true) },
          {
            historyLength: fc.integer({ min: isOld && isProto ? 1 : 0, max: 9 }),
            acceptedOutputModes: list(name),
            taskPushNotificationConfig: webhook,
          },
        ),
      },
      { metadata },
    ),
  };
}

describe.each([
  { name: '1.0 protobuf', version: '1.0', isProto: true, isBinary: true },
  { name: '0.3 JSON-RPC', version: '0.3', isProto: false },
  { name: '0.3 ProtoJSON', version: '0.3', isProto: true },
  { name: '0.3 protobuf', version: '0.3', isProto: true, isBinary: true },
  {
    name: '0.3 protobuf with base64 twice',
    version: '0.3',
    isProto: true,
    isBinary: true,
    base64Twice: true,
  },
])('property: through $name and back', (form) => {
  const operation = 'SendStreamingMessage';
  const dialect = form.isProto ? protocolOf(form.version).protoDialect(form) : JSON_DIALECT;
  const { input, output } = methodsOf(form.version).find((method) => method.operation === operation);
  const carry = (schema, value) =>
    form.isBinary ? decode(schema, encode(schema, value)) : throughJson(value);
  const { event, send } = objectsFor(form);

  test('an event is unchanged', () => {
    fc.assert(
      fc.property(event, (given) => {
        expect(
          readResult(
            operation,
            dialect.readResult(operation, carry(output, dialect.writeResult(operation, given))),
          ),
        ).toEqual(given);
      }),
      { numRuns: 200 },
    );
  });

  test('a send is unchanged', () => {
    fc.assert(
      fc.property(send, (given) => {
        expect(
          readRequest(
            operation,
            dialect.readRequest(operation, carry(input, dialect.writeRequest(operation, given))),
            10,
          ),
        ).toEqual(given);
      }),
    );
  });
});
