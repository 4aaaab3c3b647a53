/** A decoder gives a value or an error of its own. Any other throw is a fault. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { createPushReceiver } from '../../src/client/index.ts';
import { CURRENT_DIALECT } from '../../src/protocol/dialect.ts';
import { A2AError } from '../../src/protocol/errors.ts';
import { urlPartsIn } from '../../src/protocol/files.ts';
import { readResult } from '../../src/protocol/read-result.ts';
import { TaskFold } from '../../src/protocol/task-fold.ts';
import { JSON_DIALECT } from '../../src/protocol/v0_3/json-dialect.ts';
import { protoDialect } from '../../src/protocol/v0_3/proto-dialect.ts';
import { readConfigFile } from '../../src/server/options/config-file.ts';
import { tempFolder } from '../support/folders.ts';
import { byteDamage, damage, effort, TIME_LIMIT } from './damage.ts';
import { CARD, EVENTS, PREVIEW_EVENTS, RESULTS } from './samples.ts';

const DIALECTS = {
  '1.0': CURRENT_DIALECT,
  json: JSON_DIALECT,
  proto: protoDialect({}),
  twice: protoDialect({ base64Twice: true }),
};
const anyDialect = fc.constantFrom(...Object.keys(DIALECTS));

test('a result or card is refused, or can be folded and written in every dialect', TIME_LIMIT, () => {
  fc.assert(
    fc.property(anyDialect, fc.nat(RESULTS.length - 1), damage, (name, index, spoil) => {
      const [operation, valid] = RESULTS[index];
      const wire = spoil(DIALECTS[name].writeResult(operation, valid));
      let result: object;
      try {
        result = readResult(operation, DIALECTS[name].readResult(operation, wire));
      } catch (error) {
        expect(error, error.stack).toBeInstanceOf(A2AError);
        return;
      }
      if (operation === 'SendStreamingMessage') new TaskFold(EVENTS[0].task).apply(result);
      for (const dialect of Object.values(DIALECTS))
        expect(dialect.writeResult(operation, result)).toBeTypeOf('object');
    }),
    effort(3000),
  );
});

test('an event of 1.1 is refused, or can be folded and searched for files', TIME_LIMIT, () => {
  fc.assert(
    fc.property(fc.constantFrom(...PREVIEW_EVENTS), damage, (valid, spoil) => {
      let event: object;
      try {
        event = readResult('SubscribeToTask', spoil(valid), { hasTimeline: true });
      } catch (error) {
        expect(error, error.stack).toBeInstanceOf(A2AError);
        return;
      }
      const fold = new TaskFold(PREVIEW_EVENTS[0].task);
      fold.apply(event);
      expect(urlPartsIn(fold.task)).toBeInstanceOf(Array);
    }),
    effort(2000),
  );
});

test.each([[null], [{ url: 7 }]])('a question with the part %j in its metadata has no files', (part) => {
  const elicitations = [{ elicitationId: 'e', metadata: { 'tasuki/question': { parts: [part] } } }];
  const task = readResult(
    'GetTask',
    { id: 't', status: { state: 'TASK_STATE_WORKING' }, elicitations },
    { hasTimeline: true },
  );
  expect(urlPartsIn(task)).toEqual([]);
});

test('an object that cannot become text is refused where a name belongs', () => {
  const odd = { toString: 1, valueOf: 1 };
  const config = DIALECTS.proto.readResult('GetTaskPushNotificationConfig', { name: odd });
  expect(() => readResult('GetTaskPushNotificationConfig', config)).toThrow(A2AError);
  expect(readResult('GetExtendedAgentCard', { ...CARD, securitySchemes: { a: { type: odd } } }).name).toBe(
    'A',
  );
});

test('the push receiver never answers 500', TIME_LIMIT, async () => {
  const receiver = createPushReceiver({ token: 't', expects: () => true, onEvent() {} });
  const headers = {
    authorization: 'Bearer t',
    'x-a2a-notification-token': 't',
    'content-type': 'application/json',
  };
  await fc.assert(
    fc.asyncProperty(anyDialect, fc.nat(EVENTS.length - 1), damage, async (name, index, spoil) => {
      const body = JSON.stringify(spoil(DIALECTS[name].writeResult('SendStreamingMessage', EVENTS[index])));
      const { status } = await receiver.fetch(
        new Request('http://receiver.test', { method: 'POST', headers, body }),
      );
      expect([200, 204, 400]).toContain(status);
    }),
    effort(1000),
  );
});

test('a configuration file is read, or refused with its name', TIME_LIMIT, () => {
  const file = join(tempFolder(), 'tasuki.yaml');
  const valid = {
    port: 4100,
    store: 'tasks.db',
    versions: ['1.0'],
    auth: {
      tokens: { alice: { secret: 'x'.repeat(32), scopes: ['a'] } },
      jwt: { issuer: 'i', audience: 'a', jwksUrl: 'https://a.test' },
    },
    rules: [{ allow: 'caller.id == "alice"' }],
    tenants: { acme: { scopes: ['a'] } },
    agents: { local: { module: 'agent.ts' }, remote: { url: 'https://a.test', bearer: 'b' } },
    push: { allow: ['a.test'] },
    signing: { keyFiles: ['key.pem'] },
    limits: { parts: 5 },
  };
  writeFileSync(file, stringify(valid));
  expect(readConfigFile(file, {})).toHaveProperty('auth');
  fc.assert(
    fc.property(damage, fc.option(byteDamage, { freq: 2 }), (spoil, spoilBytes) => {
      const text = stringify(spoil(valid)) ?? '';
      writeFileSync(file, spoilBytes?.(text) ?? text);
      try {
        readConfigFile(file, {});
      } catch (error) {
        expect(error.message).toContain('tasuki.yaml');
        expect(error.message).not.toMatch(
          /is not a function|is not iterable|Cannot (read prop|convert|set)|must be of type/,
        );
      }
    }),
    effort(500),
  );
});
