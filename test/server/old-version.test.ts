import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { callsOn, forever, stateOf } from '../support/calls.ts';
import { cardWith, listed } from '../support/mock-agent.ts';
import { closedUrl, start, TOKENS } from '../support/servers.ts';
import { eventsIn, http, rest, rpc } from '../support/wire.ts';

const headers = { 'a2a-version': undefined };
const echo = { inputModes: ['*/*'], run: (task) => task.artifact({ parts: task.message.parts }) };
const oldMessage = (parts = [{ kind: 'text', text: 'x' }]) => ({
  kind: 'message',
  messageId: crypto.randomUUID(),
  role: 'user',
  parts,
});

test('JSON-RPC with no version speaks 0.3', async () => {
  const parts = [
    { kind: 'text', text: 'tea' },
    { kind: 'file', file: { bytes: 'AP8Q', name: 'a.bin', mimeType: 'application/octet-stream' } },
    { kind: 'data', data: { value: [4, 5] }, metadata: { data_part_compat: true } },
  ];
  const server = await start(echo);
  const answer = await rpc(
    server,
    'message/send',
    { message: oldMessage(parts), configuration: { acceptedOutputModes: ['text/plain'] } },
    headers,
  );
  expect(answer.json.result).toMatchObject({
    kind: 'task',
    status: { state: 'completed' },
    artifacts: [{ parts }],
    history: [{ kind: 'message', role: 'user' }],
  });
  expect(answer.headers.get('a2a-version')).toBe('0.3');
  expect(
    (await rpc(server, 'GetTask', { id: answer.json.result.id })).json.result.artifacts[0].parts[2],
  ).toEqual({ data: [4, 5] });
  expect((await rpc(server, 'message/send', {})).json.error).toMatchObject({
    code: -32601,
    message: expect.stringContaining('belongs to A2A 0.3'),
  });
});

test('a 0.3 stream marks its last event as final, and has no ids', async () => {
  const { text } = await rpc(
    await start((task) => task.ask('q', '?')),
    'message/stream',
    { message: oldMessage() },
    headers,
  );
  expect(eventsIn(text).map(({ result }) => [result.kind, result.status.state, result.final])).toEqual([
    ['task', 'submitted', undefined],
    ['status-update', 'working', false],
    ['status-update', 'input-required', true],
  ]);
  expect(text).not.toMatch(/^id:/m);
});

test('0.3 HTTP+JSON is the ProtoJSON of its own schema, and the version settles /v1', async () => {
  const server = await start(forever);
  const message = {
    messageId: 'm',
    role: 'ROLE_USER',
    content: [{ text: 'x' }, { data: { data: { a: 1 } } }],
  };
  const { task } = (
    await rest(server, '/v1/message:send', { body: { message, configuration: { blocking: false } }, headers })
  ).json;
  const canceled = await rest(server, `/v1/tasks/${task.id}:cancel`, { method: 'POST', headers });
  expect(canceled.json).toMatchObject({ status: { state: 'TASK_STATE_CANCELLED' }, history: [message] });
  expect((await rest(server, `/v1/tasks/${task.id}?historyLength=0`, { headers })).json.history).toHaveLength(
    1,
  );
  expect(await rest(server, '/v1/tasks/nope', { headers })).toMatchObject({
    status: 404,
    json: { code: -32001 },
  });
  expect((await rest(server, `/v1/tasks/${task.id}`)).json.error.message).toContain(
    'there is no tenant "v1"',
  );
  expect((await rest(server, '/tasks', { headers })).json.error.message).toContain('Send "A2A-Version: 1.0"');
});

test.each(['HTTP+JSON', 'GRPC'])('over 0.3 %s, base64 twice is a switch for each peer', async (binding) => {
  const server = await start(
    { inputModes: ['*/*'], run: (task) => task.message.parts[0].raw },
    { base64TwiceCallers: ['bob'] },
  );
  const seen = async (bearer, base64Twice) =>
    (
      await (
        await callsOn(server, { binding, version: '0.3' }, { bearer, base64Twice })
      ).task([{ raw: 'AP8Q' }])
    ).artifacts[0].parts[0].text;
  expect([
    await seen(TOKENS.alice, false),
    await seen(TOKENS.bob, true),
    await seen(TOKENS.alice, true),
  ]).toEqual(['AP8Q', 'AP8Q', btoa('AP8Q')]);
});

test('the card is a hybrid unless 1.0 is asked for', async () => {
  const { url } = await start(echo);
  const card = (given) => http(`${url}/.well-known/agent-card.json`, { headers: given });
  const [hybrid, pure] = [await card(headers), await card({})];
  expect(hybrid.json).toMatchObject({
    ...pure.json,
    protocolVersion: '0.3.0',
    url: `${url}/a2a/jsonrpc`,
    preferredTransport: 'JSONRPC',
    securitySchemes: { bearer: { type: 'http', scheme: 'Bearer' } },
    security: [{ bearer: [] }],
  });
  expect(pure.json).not.toHaveProperty('url');
  expect(hybrid.headers.get('vary')).toBe('A2A-Version');
  expect(hybrid.headers.get('etag')).not.toBe(pure.headers.get('etag'));
});

test('versions: [1.0] removes 0.3 from the card and from every binding', async () => {
  const server = await start(echo, { versions: ['1.0'] });
  expect((await http(`${server.url}/.well-known/agent-card.json`, { headers })).text).not.toMatch(
    /"0\.3|preferredTransport/,
  );
  for (const [binding, url] of [
    ['JSONRPC', `${server.url}/a2a/jsonrpc`],
    ['HTTP+JSON', `${server.url}/a2a/rest`],
    ['GRPC', server.url],
  ]) {
    const agent = await connect(cardWith([listed(url, binding, { protocolVersion: '0.3' })]), {
      bearer: TOKENS.alice,
    });
    await expect(agent.send('x')).rejects.toMatchObject({
      reason: binding === 'GRPC' ? 'METHOD_NOT_FOUND' : 'VERSION_NOT_SUPPORTED',
    });
  }
});

test('the client prefers 1.0, falls back to 0.3, and can be told not to', async () => {
  const { url } = await start(echo, { auth: 'none' });
  const old = listed(`${url}/a2a/jsonrpc`, 'JSONRPC', { protocolVersion: '0.3' });
  const card = cardWith([old, listed(await closedUrl())]);
  const agent = await connect(card);
  expect(agent.interface.protocolVersion).toBe('1.0');
  expect([stateOf((await agent.send('x')).task), agent.interface.protocolVersion]).toEqual([
    'COMPLETED',
    '0.3',
  ]);
  await expect((await connect(card, { versions: ['1.0'] })).send('x')).rejects.toMatchObject({
    reason: 'UNREACHABLE',
  });
  await expect(connect(cardWith([old]), { versions: ['1.0'] })).rejects.toMatchObject({
    reason: 'VERSION_NOT_SUPPORTED',
  });
  await expect((await connect(cardWith([old]))).listTasks()).rejects.toThrow('0.3 has no way to list tasks');
});
