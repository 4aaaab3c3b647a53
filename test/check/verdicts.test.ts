import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Server, ServerCredentials, status } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { CHECKS, PREVIEW_CHECKS } from '../../src/check/catalogue.ts';
import { ADDED_IN_PREVIEW } from '../../src/check/wire/shape.ts';
import { ALL_VERSIONS } from '../preview/support.ts';
import { badAgent } from '../support/bad-agent.ts';
import { ROOT } from '../support/folders.ts';
import { startRootGateway } from '../support/gateways.ts';
import { closedUrl, listenOnLoopback, start } from '../support/servers.ts';
import { ALLOW_LOOPBACK } from '../support/webhooks.ts';
import { REST, set, TWO_BINDINGS } from './faults/spoilers.ts';
import { faultyProxy } from './proxy.ts';
import { goodServer, idsWith, resultsOf } from './subjects.ts';

const SEVEN = CHECKS.slice(0, 7).map(({ id }) => id);
const brokenOff = (results) => Object.values(results).filter(({ detail }) => detail.includes('broke off'));

test('a Tasuki server passes all that applies to it, on nine interfaces', async () => {
  const results = await resultsOf((await goodServer({}, ALL_VERSIONS)).url);
  expect(idsWith(results, 'fail', 'warn')).toEqual([]);
  expect(idsWith(results, 'skip')).toEqual([
    'tasks-survive-restart',
    'card-addresses-encrypted',
    'card-signature-header',
    'card-signature-valid',
    'card-signature-covers',
    'required-extension',
    'undeclared-streaming',
    'undeclared-push',
    'undeclared-extended-card',
  ]);
  expect(results['interfaces-answer'].detail).toBe(
    'It answers [JSONRPC 1.0, HTTP+JSON 1.0, GRPC 1.0, JSONRPC 0.3, HTTP+JSON 0.3, GRPC 0.3, JSONRPC 1.1, HTTP+JSON 1.1, GRPC 1.1]',
  );
  for (const { id } of PREVIEW_CHECKS)
    expect(results[id].detail, id).toMatch(/^(?!.*Not tested).*JSONRPC 1.1.*HTTP\+JSON 1.1.*GRPC 1.1/s);
});

test('1.1 is found on a card of any version, and is skipped where no card lists it', async () => {
  const verdictAt = async ({ url }) =>
    (await resultsOf(url, { only: ['generation-steps'] }))['generation-steps'];
  const request = ({ path, headers }) =>
    void (path.includes('card') && set(headers, { 'a2a-version': '1.1' }));
  const always = await faultyProxy(await goodServer({}, ALL_VERSIONS), { via: ['JSONRPC 1.1'], request });
  expect(await verdictAt(always)).toMatchObject({
    verdict: 'pass',
    detail: expect.stringMatching(/\[JSONRPC 1.1]$/),
  });
  const refusing = await faultyProxy(await goodServer(), {
    request: ({ headers }) => headers['a2a-version'] === '1.1' && { status: 400 },
  });
  expect(await verdictAt(refusing)).toMatchObject({
    verdict: 'skip',
    detail: expect.stringContaining('no 1.1 interface'),
  });
});

test('what 1.1 adds is unknown in a 1.0 answer', async () => {
  const result = ({ task, artifactUpdate }) =>
    task
      ? set(task, { generation: '1' })
      : artifactUpdate && set(artifactUpdate.artifact, { role: 'ROLE_AGENT' });
  const { url } = await faultyProxy(await goodServer(), { result });
  expect((await resultsOf(url, { only: ['json-no-extra-fields'] }))['json-no-extra-fields']).toMatchObject({
    verdict: 'warn',
    detail: expect.stringMatching(/task\.generation.*artifact\.role/),
  });

  const schema = ['task', 'service'].map((name) =>
    readFileSync(join(ROOT, `proto/lf/a2a/v1/${name}.proto`), 'utf8'),
  );
  const marked = [...schema.join('').matchAll(/^message (\w+) \{$(.*?)^\}/gms)].flatMap(([, name, body]) =>
    [...body.matchAll(/(\w+) = \d+; \/\/ 1\.1/g)].map(
      ([, field]) => `${name}.${field.replace(/_(.)/g, (_all, letter) => letter.toUpperCase())}`,
    ),
  );
  const listed = Object.entries(ADDED_IN_PREVIEW).flatMap(([name, fields]) =>
    fields.split(' ').map((field) => `${name}.${field}`),
  );
  // These fields are in requests alone.
  const inResults = marked.filter(
    (field) => !/(ifGenerationMatch|currentGeneration|timelineLength)$/.test(field),
  );
  expect(listed.sort()).toEqual(inResults.sort());
});

test('an agent with all seven faults fails all seven, and none behind a gateway', async () => {
  const bad = await badAgent();
  const options = { only: SEVEN, restart: async () => bad.restart() };
  expect(idsWith(await resultsOf(bad.url, { ...options, waitMs: 4500 }), 'fail')).toEqual(SEVEN);
  const gateway = await startRootGateway({ url: bad.url }, ALLOW_LOOPBACK);
  expect(idsWith(await resultsOf(gateway.url, options), 'pass')).toEqual(SEVEN);
});

test('an agent that only answers with messages gives skips', async () => {
  const results = await resultsOf((await start({ reply: ({ text }) => text }, ALLOW_LOOPBACK)).url);
  expect([idsWith(results, 'fail'), brokenOff(results)]).toEqual([[], []]);
  expect(results['cancel-finished-task']).toMatchObject({
    verdict: 'skip',
    detail: expect.stringContaining('made no task'),
  });
  expect(results['stream-closes'].verdict).toBe('pass');
});

test('without credentials, nothing behind them passes or fails', async () => {
  const results = await resultsOf((await goodServer()).url, { connect: {}, secondCaller: undefined });
  expect(idsWith(results, 'pass', 'fail', 'warn').filter((id) => !/^(card|auth)-/.test(id))).toEqual([
    'extended-card-needs-auth',
  ]);
  expect(results['get-task'].detail).toContain('--bearer');
});

test.each([
  ['has the same credentials', 'token-of-alice', 'same credentials'],
  ['is refused', 'token-of-nobody', 'is not served'],
])('isolation is not tested by a second caller who %s', async (_what, bearer, reason) => {
  const results = await resultsOf((await goodServer()).url, {
    only: ['isolation-*'],
    secondCaller: { bearer },
  });
  for (const result of Object.values(results))
    expect(result).toMatchObject({ verdict: 'skip', detail: expect.stringContaining(reason) });
});

test('a status of revision 1.0.0 is a warning, which names its interface', async () => {
  const reply = ({ path }, answer) => path.endsWith(':cancel') && set(answer, { status: 409 });
  const { url } = await faultyProxy(await goodServer(), { via: TWO_BINDINGS, reply });
  expect((await resultsOf(url, { only: ['cancel-finished-task'] }))['cancel-finished-task']).toMatchObject({
    verdict: 'warn',
    detail: expect.stringMatching(/^Expected HTTP 400 .* got HTTP 409 .*1\.0\.0.* \[HTTP\+JSON 1\.0\]$/),
  });
});

test('the right status with the wrong reason fails', async () => {
  const reply = (_call, { body }) =>
    body.error && set(body.error.details[0], { reason: 'UNSUPPORTED_OPERATION' });
  const { url } = await faultyProxy(await goodServer(), { via: REST, reply });
  expect(idsWith(await resultsOf(url, { only: ['cancel-finished-task'] }), 'fail')).toHaveLength(1);
});

test("gRPC's own status is judged", async () => {
  const grpc = new Server();
  const asIs = (bytes) => bytes;
  const answer = (_call, done) => done({ code: status.INTERNAL, details: 'No such task' });
  grpc.register('/lf.a2a.v1.A2AService/GetTask', answer, asIs, asIs, 'unary');
  const port = await promisify(grpc.bindAsync).call(grpc, '127.0.0.1:0', ServerCredentials.createInsecure());
  onTestFinished(() => grpc.forceShutdown());
  const listed = ['1.0', '0.3'].map((protocolVersion) => ({
    url: `127.0.0.1:${port}`,
    protocolBinding: 'GRPC',
    protocolVersion,
  }));
  const card = ({ supportedInterfaces }) => supportedInterfaces.push(...listed);
  const { url } = await faultyProxy(await goodServer(), { card });

  const results = await resultsOf(url, { only: ['interfaces-answer', 'get-unknown-task'] });
  expect(results['interfaces-answer'].detail).toMatch(/^GetTask got UNIMPLEMENTED.* \[GRPC 0\.3\]$/);
  expect(results['get-unknown-task']).toMatchObject({
    verdict: 'fail',
    detail: expect.stringContaining('Expected NOT_FOUND TASK_NOT_FOUND, got INTERNAL [GRPC 1.0]'),
    evidence: [{ response: expect.stringContaining('grpc-status: INTERNAL') }],
  });
});

test('a dead interface fails one check, and not all', async () => {
  const dead = new URL(await closedUrl()).host;
  const card = ({ supportedInterfaces: listed }) =>
    listed.push({ ...listed[0], url: dead, protocolBinding: 'GRPC' });
  const results = await resultsOf((await faultyProxy(await goodServer(), { card })).url, {
    only: ['interfaces-answer', 'send-*', 'stream-*'],
  });
  expect(idsWith(results, 'fail')).toEqual(['interfaces-answer']);
  expect(results['send-blocks'].detail).toContain('Not tested: The interface does not answer [GRPC 1.0]');
});

test.each(['<html>', '[]', '{}', '{"name":1,"supportedInterfaces":[null],"skills":[7],"signatures":[3]}'])(
  'the card %s gives a report',
  async (text) => {
    const results = await resultsOf((await listenOnLoopback((_request, response) => response.end(text))).url);
    expect(idsWith(results, 'fail')).toEqual(expect.arrayContaining(['interfaces-answer', 'card-readable']));
    expect(brokenOff(results)).toEqual([]);
  },
);
