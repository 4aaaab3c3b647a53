/** Damaged requests to a real server under a memory cap: each is answered in time, and none is an internal error. */
import { once } from 'node:events';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { text as readAll } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encode, methodsOf } from '../../src/bindings/grpc/schema.ts';
import { PATH_FIELD, protocolOf } from '../../src/protocol/versions.ts';
import { callsOn, INTERFACES, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';
import { listenOnLoopback, TOKENS } from '../support/servers.ts';
import { byteDamage, damage, effort, ODD_TEXTS, TIME_LIMIT } from './damage.ts';
import { requestsFor } from './samples.ts';

const AGENT = `export default {
  name: 'Echo', description: 'Says it back.', version: '1', inputModes: ['*/*'],
  async run(task) {
    await task.artifact({ parts: task.message.parts, metadata: task.message.metadata });
    await task.ask('more', task.message.parts);
  },
};`;
const ANSWER_WITHIN_MS = 20_000;
const HEADERS = { authorization: `Bearer ${TOKENS.alice}`, 'content-type': 'application/json' };

const anyVersion = fc.constantFrom('1.1', '1.0', '0.3');
const anyOperation = fc.constantFrom(...Object.keys(protocolOf('1.1').routes));
const oddText = fc.constantFrom(...ODD_TEXTS);
const escapeText = (value) =>
  encodeURIComponent((typeof value === 'string' ? value : `${JSON.stringify(value)}`).toWellFormed());

/** Runs `probe(server, ...values)` for each case, and then requires the server to be well, with no error in its log. */
async function fuzz(arbitraries, probe, runs = 300) {
  const hook = await listenOnLoopback((request, response) =>
    request.resume().on('end', () => response.end()),
  );
  const config = {
    auth: { tokens: { alice: { secret: TOKENS.alice, scopes: ['tasuki:operator'] } } },
    versions: ['1.1', '1.0', '0.3'],
    push: { allow: ['127.0.0.1'] },
    rules: [{ allow: 'true' }, { deny: '"forbidden" in metadata' }],
    mcp: { waitMs: 100 },
    logLevel: 'error',
  };
  const { url, kill } = await tasukiServe(['agent.js', '--config', 'tasuki.json'], {
    cwd: tempFolder({ 'agent.js': AGENT, 'tasuki.json': JSON.stringify(config) }),
    env: { NODE_OPTIONS: '--max-old-space-size=128' },
  });
  const calls = await callsOn({ url }, INTERFACES[0]);
  const server = { url, hookUrl: hook.url, newTask: async () => (await calls.task('hello')).id };
  await fc.assert(
    fc.asyncProperty(...arbitraries, (...values) => probe(server, ...values)),
    { ...effort(runs), timeout: ANSWER_WITHIN_MS },
  );
  expect(stateOf(await calls.task('still there?'))).toBe('INPUT_REQUIRED');
  expect((await kill('SIGTERM')).stderr).toBe('');
}

/** Reads a stream only as far as its first chunk, since a subscription rightly stays open. */
async function expectSound(url, init) {
  const response = await fetch(url, {
    ...init,
    headers: { ...HEADERS, ...init.headers },
    redirect: 'manual',
  });
  const isStream = response.headers.get('content-type') === 'text/event-stream';
  let body = '';
  for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    body += chunk;
    if (isStream) break;
  }
  expect(response.status, body).toBeLessThan(500);
  expect(body).not.toMatch(/"code":-32603|Internal error/);
}

/** An operation that the version lacks is sent in the form of 1.1. */
const protocolWith = (operation, version) =>
  protocolOf(protocolOf(version).methods[operation] ? version : '1.1');

test('JSON-RPC', TIME_LIMIT, () =>
  fuzz([anyVersion, anyOperation, damage], async ({ url, hookUrl, newTask }, version, operation, spoil) => {
    const request = requestsFor(await newTask(), hookUrl)[operation];
    const { methods, jsonDialect } = protocolWith(operation, version);
    const params = jsonDialect.writeRequest(operation, request);
    const body = JSON.stringify(spoil({ jsonrpc: '2.0', id: 1, method: methods[operation], params }));
    await expectSound(`${url}/a2a/jsonrpc`, { method: 'POST', headers: { 'a2a-version': version }, body });
  }),
);

test('HTTP+JSON', TIME_LIMIT, () =>
  fuzz([anyVersion, anyOperation, damage], async ({ url, hookUrl, newTask }, version, operation, spoil) => {
    const valid = requestsFor(await newTask(), hookUrl)[operation];
    const { routes, routePrefix, protoDialect } = protocolWith(operation, version);
    const [methods, path] = routes[operation];
    const [ids, sent] = Array.from(
      spoil([
        { id: valid.id, taskId: valid.taskId },
        protoDialect({}).writeRequest(operation, valid),
      ])?.slice?.(0, 2) ?? [],
    );
    const address = `${url}/a2a/rest${routePrefix}${path.replace(PATH_FIELD, (_all, field) => escapeText(ids?.[field]))}`;
    const [method] = methods;
    const query = Object.entries(sent ?? {})
      .slice(0, 20)
      .map(([key, value]) => `${escapeText(key)}=${escapeText(value)}`);
    const headers = { 'a2a-version': version };
    if (method === 'POST') await expectSound(address, { method, headers, body: JSON.stringify(sent) });
    else await expectSound(`${address}?${query.join('&')}`, { method, headers });
  }),
);

test('the later inputs of a live stream', TIME_LIMIT, () =>
  fuzz(
    [fc.boolean(), damage, fc.option(byteDamage, { freq: 2 })],
    async ({ url, newTask }, isChunk, spoil, spoilBytes) => {
      const {
        SendLiveMessage: chunk,
        SendStreamingMessage: { message },
      } = requestsFor(await newTask());
      const later = `${JSON.stringify(spoil(isChunk ? chunk : { message }))}\n`;
      const response = await fetch(`${url}/a2a/rest/live`, {
        method: 'POST',
        headers: { ...HEADERS, 'a2a-version': '1.1' },
        body: Buffer.concat([Buffer.from(JSON.stringify(chunk)), Buffer.from(spoilBytes?.(later) ?? later)]),
      });
      expect(response.status).toBe(200);
      expect(await response.text()).not.toMatch(/"code":500|Internal error/);
    },
    60,
  ),
);

test('gRPC', TIME_LIMIT, () => {
  const methods = ['1.1', '1.0', '0.3'].flatMap(methodsOf);
  return fuzz([fc.nat(methods.length - 1), byteDamage], async ({ url, newTask }, index, spoil) => {
    const { path, operation, version, input } = methods[index];
    const request = protocolOf(version)
      .protoDialect({})
      .writeRequest(operation, requestsFor(await newTask())[operation]);
    const message = spoil(encode(input, request));
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(message.length, 1);
    const session = connectHttp2(url);
    const call = session.request({
      ':method': 'POST',
      ':path': path,
      ...HEADERS,
      'content-type': 'application/grpc',
      'a2a-version': version,
      te: 'trailers',
    });
    const [headers] = await once(call.end(Buffer.concat([prefix, message])), 'response');
    session.destroy();
    const [UNKNOWN, INTERNAL] = ['2', '13'];
    expect([UNKNOWN, INTERNAL], headers['grpc-message']).not.toContain(headers['grpc-status']);
  });
});

const toolCall = (name, given) => ({
  jsonrpc: '2.0',
  id: 1,
  method: 'tools/call',
  params: { name, arguments: given },
});

test('the card, the console, deliveries and MCP', TIME_LIMIT, () => {
  const others = (id) => [
    ['/.well-known/agent-card.json', { 'A2A-Version': '1.0' }],
    ['/agents', {}],
    ['/push/deliveries', { taskId: id, state: 'pending' }],
    ['/push/retry', undefined, { taskId: id, id: 'hook' }],
    [
      '/console/api/tasks',
      { agent: 'Echo', callerId: 'alice', id, state: 'TASK_STATE_WORKING', after: '[1,"a"]' },
    ],
    ['/console/api/task-log', { id, after: 0 }],
    ['/console/api/deliveries', { taskId: id, state: 'pending' }],
    ['/console/api/retry', undefined, { taskId: id, id: 'hook' }],
    ['/mcp', undefined, toolCall('echo', { message: 'hello', contextId: 'c', data: { a: 1 } })],
    ['/mcp', undefined, toolCall('get_task', { handle: `echo:${id}` })],
  ];
  return fuzz([fc.nat(others('').length - 1), damage], async ({ url, newTask }, index, spoil) => {
    const [path, query, body] = others(await newTask())[index];
    const headers = { accept: 'application/json, text/event-stream' };
    if (body) return expectSound(url + path, { method: 'POST', headers, body: JSON.stringify(spoil(body)) });
    const pairs = Object.entries(spoil(query) ?? {})
      .slice(0, 20)
      .map((pair) => pair.map(escapeText).join('='));
    return expectSound(`${url}${path}?${pairs.join('&')}`, {});
  });
});

test('raw HTTP', TIME_LIMIT, () => {
  const paths = [
    '/a2a/jsonrpc',
    '/a2a/rest/message:send',
    '/a2a/rest/tasks/%ff',
    '/.well-known/agent-card.json',
    '/console/',
    '/mcp',
  ];
  const names = [
    'host',
    'origin',
    'authorization',
    'content-type',
    'content-length',
    'a2a-version',
    'a2a-extensions',
    'last-event-id',
    'traceparent',
    'if-none-match',
  ];
  const line = fc.tuple(fc.constantFrom(...paths), fc.constantFrom('POST', 'GET', 'HEAD', 'OPTIONS'));
  return fuzz(
    [line, fc.constantFrom(...names), oddText, byteDamage],
    async ({ url }, [path, method], name, value, spoil) => {
      const body = JSON.stringify({
        jsonrpc: '2.0',
        id: 1,
        method: 'SendMessage',
        params: requestsFor('t').SendMessage,
      });
      const headers = {
        host: 'localhost',
        ...HEADERS,
        'a2a-version': '1.0',
        'content-length': body.length,
        [name]: value,
      };
      const head = Object.entries(headers).map((pair) => `${pair.join(': ')}\r\n`);
      const socket = connect(new URL(url).port, '127.0.0.1');
      socket.end(spoil(`${method} ${path} HTTP/1.1\r\n${head.join('')}\r\n${body}`));
      expect(await readAll(socket).catch(({ code }) => code)).not.toMatch(/^HTTP\/1.1 5|"code":-32603/);
    },
  );
});
