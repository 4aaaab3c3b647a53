import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { createHandler } from '../../src/index.ts';
import { tempFolder } from '../support/folders.ts';
import { agentWith, listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { accept, OLD, overHttp, textIn } from './clients.ts';

const TASK_TOOLS = ['answer_task', 'get_task', 'cancel_task'];
const echo = (task) => `${task.caller.id} ${task.skill ?? task.tenant ?? task.text}`;
const booking = async (task) => `To ${(await task.ask('where', 'Where?')).text}`;
const callsIn = ({ logs }) => logs.filter(({ binding }) => binding === 'MCP');

const LIST = { jsonrpc: '2.0', id: 1, method: 'tools/list' };
const ALICE = { authorization: `Bearer ${TOKENS.alice}` };

function post({ url }, body, headers = ALICE) {
  return fetch(`${url}/mcp`, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      ...headers,
    },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
}

test('refuses what the bindings refuse', async () => {
  const server = await start(echo, { limits: { requestBytes: 1000 } });
  const stranger = await post(server, LIST, {});
  expect([stranger.status, stranger.headers.get('www-authenticate')]).toEqual([
    401,
    expect.stringMatching(/^Bearer/),
  ]);
  expect(callsIn(server)).toMatchObject([{ decision: 'deny', outcome: 'UNAUTHENTICATED' }]);
  expect((await post(server, { ...LIST, padding: 'x'.repeat(1000) })).status).toBe(413);
  expect(await (await post(server, '{')).json()).toMatchObject({ error: { code: -32700 } });
  for (const body of ['', 'null', '[]', '{}']) expect((await post(server, body)).status).toBe(400);
  expect((await fetch(`${server.url}/mcp`, { headers: ALICE })).status).toBe(405);
  expect((await post(await start(echo, { mcp: false }), LIST)).status).toBe(404);

  const open = await start(echo, { auth: 'none' });
  expect((await post(open, LIST, {})).status).toBe(200);
  expect((await post(open, LIST, { origin: 'https://pages.example' })).status).toBe(403);
});

test('each request counts once towards the rate limit, and so does each message of a batch', async () => {
  const server = await start(echo, { limits: { callerRequestsPerMinute: 2 } });
  const call = {
    ...LIST,
    method: 'tools/call',
    params: { name: 'ask_test_agent', arguments: { message: 'x' } },
  };
  expect(await (await post(server, call)).text()).toContain('alice x');
  expect(await (await post(server, call)).text()).toContain('alice x');
  expect((await post(server, call)).status).toBe(429);
  const batch = [1, 2, 3].map((id) => ({ ...call, id }));
  expect((await post(server, batch, { authorization: `Bearer ${TOKENS.bob}` })).status).toBe(429);
});

test("a task is its caller's, over A2A too, and does not exist for another", async () => {
  const server = await start(booking);
  const [alice, bob] = [await overHttp(server), await overHttp(server, { token: TOKENS.bob })];
  const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
  const opening = { name: 'ask_test_agent', arguments: { message: 'go' }, _meta: { traceparent } };
  const { handle } = (await alice.client.callTool(opening)).structuredContent;
  expect(callsIn(server)).toMatchObject([
    { caller: 'alice', version: '1.0', outcome: 'OK', traceId: 'a'.repeat(32) },
  ]);
  for (const name of TASK_TOOLS) {
    const input = name === 'answer_task' ? { handle, message: 'Rome' } : { handle };
    expect(textIn(await bob.call(name, input))).toContain('TASK_NOT_FOUND');
  }
  const { tasks } = await (await connect(server.url, { bearer: TOKENS.alice })).listTasks();
  expect(tasks).toMatchObject([{ id: handle.split('#')[1], status: { state: 'TASK_STATE_INPUT_REQUIRED' } }]);
});

test('scopes and rules decide what is listed and what may be called, and a reload changes both', async () => {
  const skills = ['book', 'refund'].map((id) => ({ id, name: id, description: `Does a ${id}.`, tags: [id] }));
  const agents = {
    desk: { agent: agentWith({ run: echo, skills }) },
    vault: { agent: agentWith({ run: echo }), scopes: ['vault'] },
  };
  const rules = [{ allow: 'true' }, { deny: 'caller.id == "bob" && skill == "refund"' }];
  const server = await start(undefined, { agents, rules });
  const bob = await overHttp(server, { token: TOKENS.bob });
  expect(await bob.toolNames()).toEqual(['ask_desk', ...TASK_TOOLS]);
  const [{ description }] = await bob.tools();
  expect([description.includes('book'), description.includes('refund')]).toEqual([true, false]);
  expect((await bob.call('ask_desk', { message: 'x' })).structuredContent.text).toBe('bob book');
  expect(textIn(await bob.call('ask_desk', { message: 'x', skill: 'refund' }))).toContain(
    'PERMISSION_DENIED',
  );
  expect(textIn(await bob.call('ask_vault', { message: 'x' }))).toContain('PERMISSION_DENIED');
  expect(callsIn(server).map(({ decision }) => decision)).toEqual(['allow', 'deny', 'deny']);

  const upstream = await start(echo);
  await server.reload({
    auth: { tokens: TOKENS },
    agents: { ...agents, far: { url: upstream.url, bearer: TOKENS.alice } },
    rules: [{ allow: 'agent == "far" && method == "SendMessage"' }],
  });
  expect(await bob.toolNames()).toEqual(['ask_far', ...TASK_TOOLS]);
  const { text, handle } = (await bob.call('ask_far', { message: 'x' })).structuredContent;
  expect(text).toBe('alice x');
  expect(textIn(await bob.call('get_task', { handle }))).toContain('PERMISSION_DENIED');
});

test('the query names a tenant', async () => {
  const server = await start(echo, { tenants: { north: {}, south: { scopes: ['south'] } } });
  const north = await overHttp(server, { query: '?tenant=north' });
  const { text, handle } = (await north.call('ask_test_agent', { message: 'x' })).structuredContent;
  expect(text).toBe('alice north');
  expect(textIn(await (await overHttp(server)).call('get_task', { handle }))).toContain('TASK_NOT_FOUND');
  expect(await (await overHttp(server, { query: '?tenant=south' })).toolNames()).toEqual(TASK_TOOLS);
  await expect(overHttp(server, { query: '?tenant=west', revision: OLD })).rejects.toThrow('no tenant');
});

test('a handle outlives the server that gave it', async () => {
  const store = join(tempFolder({}), 'tasks.db');
  const first = await start(booking, { store });
  const old = await overHttp(first, { revision: OLD, respond: () => accept('unused') });
  const { handle } = (await old.call('ask_test_agent', { message: 'go' })).structuredContent;
  await first.close();
  const { call } = await overHttp(await start(booking, { store }));
  expect((await call('answer_task', { handle, message: 'Rome' })).structuredContent.text).toBe('To Rome');
});

test('a shutdown gives a waiting call its handle', async () => {
  const server = await start({ resumable: true, run: () => new Promise(() => {}) });
  const { call } = await overHttp(server);
  const result = await call('ask_test_agent', { message: 'go' }, { onprogress: () => void server.close() });
  expect(result.structuredContent).toMatchObject({ state: 'working', handle: expect.any(String) });
});

test("an older client's cancellation reaches only its own call", async () => {
  const stopped = [];
  const server = await start((task) => {
    task.signal.addEventListener('abort', () => stopped.push(task.text));
    return new Promise(() => {});
  });
  const controllers = {};
  for (const message of ['first', 'second']) {
    const { call } = await overHttp(server, { revision: OLD });
    controllers[message] = new AbortController();
    await new Promise((onprogress) => {
      call('ask_test_agent', { message }, { onprogress, signal: controllers[message].signal }).catch(
        () => {},
      );
    });
  }
  controllers.first.abort();
  await expect.poll(() => stopped).toEqual(['first']);
});

test('a mounted handler has it under its base path', async () => {
  const options = { basePath: '/desk', store: ':memory:', auth: { tokens: TOKENS }, logLevel: 'silent' };
  const handler = await createHandler(agentWith({ run: booking }), options);
  onTestFinished(() => handler.close());
  const { url } = await listenOnLoopback(handler.listener);
  const { call } = await overHttp({ url: `${url}/desk` }, { respond: () => accept('Rome') });
  expect((await call('ask_test_agent', { message: 'go' })).structuredContent.text).toBe('To Rome');

  const headers = {
    ...ALICE,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  };
  const request = new Request(`${url}/desk/mcp`, { method: 'POST', headers, body: JSON.stringify(LIST) });
  expect(await (await handler.fetch(request)).text()).toContain('ask_test_agent');
});
