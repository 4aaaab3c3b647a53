import { expect, onTestFinished, test } from 'vitest';
import { createHandler } from '../../src/index.ts';
import { RecentCalls } from '../../src/server/telemetry/recent-calls.ts';
import { openStore } from '../../src/store/open-store.ts';
import { mockServer } from '../support/mock-agent.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';
import { ask, askAsHost, clientOf, OPERATOR, WITH_OPERATOR } from './callers.ts';

async function working(task) {
  await task.step('pay "a/b"', () => task.step('inner', () => 'the secret result'));
  const fail = () => Promise.reject(new Error('No seats'));
  await task.step('seat', fail, { retry: { attempts: 2, delayMs: 0 } }).catch(() => {});
  return 'done';
}

test('the page is public, under a strict policy, and can be turned off', async () => {
  const { url } = await start(working);
  const page = await fetch(`${url}/console/`);
  expect([page.status, page.url]).toEqual([200, `${url}/console`]);
  expect(page.headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(page.headers.get('content-security-policy')).not.toMatch(/unsafe|http|\*/);
  expect((await fetch(page.url, { headers: { 'if-none-match': page.headers.get('etag') } })).status).toBe(
    304,
  );

  const without = await start(working, { console: false });
  expect((await fetch(`${without.url}/console`)).status).toBe(404);
  expect((await ask(without, 'session')).status).toBe(404);
});

test.each([
  ['tasks'],
  ['deliveries'],
  ['usage'],
  ['calls'],
  ['retry', { all: true }],
  ['retry', { taskId: 't', id: 'w' }],
  ['check', { agent: 'Test agent', readOnly: true }],
])('%s is for operators', async (path, body) => {
  const server = await start(working, WITH_OPERATOR);
  expect((await ask(server, path, undefined, body)).status).toBe(401);
  expect(await ask(server, path, TOKENS.alice, body)).toMatchObject({
    status: 403,
    error: { message: expect.stringContaining('lacks the scope') },
  });
});

test('the generated token is an operator, and without authentication nobody is', async () => {
  const generated = await start(working, { auth: undefined });
  expect(await ask(generated, 'session')).toEqual({ status: 200, signIn: [{ kind: 'bearer' }] });
  expect((await ask(generated, 'tasks', generated.token)).status).toBe(200);

  const open = await start(working, { auth: 'none' });
  expect((await ask(open, 'session')).session.may.operate).toBe(false);
  expect((await ask(open, 'tasks')).status).toBe(403);
  expect((await askAsHost(`${open.url}/console/api/session`, { host: 'rebound.example' })).status).toBe(403);
});

test("a task's log goes to its owner, and its steps to an operator, without their results", async () => {
  const server = await start(working, WITH_OPERATOR);
  const { task } = await (await clientOf(server, 'alice')).send('go');
  const logFor = (token) => ask(server, `task-log?id=${task.id}&details=true`, token);

  expect((await logFor(undefined)).status).toBe(401);
  expect((await logFor(TOKENS.bob)).status).toBe(404);
  const own = await logFor(TOKENS.alice);
  expect(own).toMatchObject({ owner: { caller: 'alice', isViewer: true }, more: false });
  expect(own.details).toEqual({ timings: [] });

  const all = await logFor(OPERATOR);
  const times = { kind: 'step', from: expect.any(Number), to: expect.any(Number) };
  expect(all.events).toEqual(own.events);
  expect(all.details.timings).toMatchObject([
    { ...times, name: 'pay "a/b"', depth: 0 },
    { ...times, name: 'inner', depth: 1 },
    { ...times, name: 'seat', attempt: 1, error: { message: 'No seats' } },
    { ...times, name: 'seat', attempt: 2, error: { stack: expect.stringContaining('api.test.ts') } },
  ]);
  expect(JSON.stringify(all)).not.toContain('secret result');
});

test('a task that only sleeps and wakes was never interrupted', async () => {
  const server = await start(async (task) => {
    for (const name of ['a', 'b', 'c']) await task.sleep(name, 150);
  }, WITH_OPERATOR);
  const { task } = await (await clientOf(server, 'alice')).send('go');
  const { interruptions, timings } = (await ask(server, `task-log?id=${task.id}&details=true`, OPERATOR))
    .details;
  expect([interruptions, timings.map(({ from, until }) => until - from)]).toEqual([[], [150, 150, 150]]);
});

test('the rules hold for a caller who reads its own log', async () => {
  const server = await start(working, { rules: [{ allow: 'method != "GetTask"' }] });
  const { task } = await (await clientOf(server, 'alice')).send('go');
  expect((await ask(server, `task-log?id=${task.id}`, TOKENS.alice)).status).toBe(403);
});

test('a step that was stored without times is still listed', async () => {
  const store = await openStore(':memory:');
  const server = await start((task) => task.ask('q', 'Well?'), WITH_OPERATOR, { store });
  const { task } = await (await clientOf(server, 'alice')).send('go');
  await store.append({ taskId: task.id, events: [], memos: [['/step:"old"#1', { result: 1 }]] });
  expect((await ask(server, `task-log?id=${task.id}&details=true`, OPERATOR)).details.timings).toContainEqual(
    { kind: 'step', name: 'old', depth: 0 },
  );
});

test.each([
  ['tasks?state=done', 'state'],
  ['tasks?after=x', 'after'],
  ['task-log?id=t&after=-1', 'after'],
  ['task-log', 'id'],
  ['check', 'agent', { agent: 'nobody', readOnly: true }],
  ['check', 'tenant', { agent: 'Test agent', tenant: '../..', readOnly: true }],
  ['check', 'url', { agent: 'Test agent', url: 'x', readOnly: true }],
])('%s is refused for its %s', async (path, field, body) => {
  expect(await ask(await start(working, WITH_OPERATOR), path, OPERATOR, body)).toMatchObject({
    status: 400,
    error: { message: expect.stringContaining(field) },
  });
});

test("the checker goes to the server's own address, whatever the Host, and shows no secret", async () => {
  const [server, other] = [await start(working, WITH_OPERATOR), await mockServer(() => ({}))];
  const { status, text } = await askAsHost(
    `${server.url}/console/api/check`,
    { host: new URL(other.url).host, authorization: `Bearer ${OPERATOR}` },
    { agent: 'Test agent', readOnly: true },
  );
  expect(status).toBe(200);
  expect(JSON.parse(text).url).toContain(server.url);
  expect(text).not.toContain(OPERATOR);
  expect(other.requests).toEqual([]);
});

test('a handler that has no socket asks for publicUrl before it checks', async () => {
  const handler = await createHandler(agentWith({ run: working }), { store: ':memory:', logLevel: 'silent' });
  onTestFinished(() => handler.close());
  const response = await handler.fetch(
    new Request('http://localhost/console/api/check', {
      method: 'POST',
      headers: { authorization: `Bearer ${handler.token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ agent: 'Test agent', readOnly: true }),
    }),
  );
  expect((await response.json()).error.message).toContain('Set publicUrl');
});

test('recent calls are kept for an hour', () => {
  const recent = new RecentCalls();
  const hour = 3600_000;
  recent.count(true, hour);
  recent.count(false, hour + 9999);
  expect(recent.read(2 * hour - 1).buckets[0]).toEqual({ at: hour, calls: 2, errors: 1 });
  expect(recent.read(2 * hour).buckets.filter(({ calls }) => calls > 0)).toEqual([]);
});
