import { once } from 'node:events';
import { connect as connectSocket } from 'node:net';
import { promisify } from 'node:util';
import { Client, credentials, Metadata, makeClientConstructor, status } from '@grpc/grpc-js';
import { service as healthService } from 'grpc-health-check';
import { expect, onTestFinished, test } from 'vitest';
import { encode, methodsOf } from '../../src/bindings/grpc/schema.ts';
import { connect, textOf } from '../../src/client/index.ts';
import { callsOn, forever, stateOf, userMessage } from '../support/calls.ts';
import { cardWith, listed } from '../support/mock-agent.ts';
import { closedUrl, metric, start, TOKENS } from '../support/servers.ts';
import { http } from '../support/wire.ts';

const GRPC = { binding: 'GRPC', version: '1.0' };
const [SEND] = methodsOf('1.0');
const grpcAddresses = async ({ url }) =>
  (await http(`${url}/.well-known/agent-card.json`)).json.supportedInterfaces
    .filter(({ protocolBinding }) => protocolBinding === 'GRPC')
    .map((one) => one.url);

function rawClient({ url }, Kind = Client) {
  const client = new Kind(new URL(url).host, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  onTestFinished(() => client.close());
  return client;
}

/** Gives the call's status, and the metadata that came before it. */
function rawSend(server, bytes, headers = {}, options = {}) {
  const metadata = Metadata.fromHttp2Headers({
    authorization: `Bearer ${TOKENS.alice}`,
    'a2a-version': '1.0',
    ...headers,
  });
  const asIs = (value) => value;
  const call = rawClient(server).makeUnaryRequest(SEND.path, asIs, asIs, bytes, metadata, options, () => {});
  let initial = {};
  call.on('metadata', (given) => {
    initial = given.getMap();
  });
  return once(call, 'status').then(([final]) => ({ ...final, initial }));
}

const message = (content = 'go') => encode(SEND.input, { message: userMessage(content) });

test('the standard health service answers without credentials', async () => {
  const client = rawClient(await start(forever), makeClientConstructor(healthService, 'Health'));
  const check = promisify(client.check.bind(client));
  expect([await check({ service: '' }), await check({ service: 'lf.a2a.v1.A2AService' })]).toEqual(
    Array(2).fill({ status: 'SERVING' }),
  );
});

test('a deadline ends the call and not the task', async () => {
  const server = await start((task) => (task.text === 'go' ? forever() : 'ok'));
  await rawSend(server, message('warm up'));
  expect((await rawSend(server, message(), {}, { deadline: Date.now() + 500 })).code).toBe(
    status.DEADLINE_EXCEEDED,
  );
  await expect.poll(() => metric(server, 'tasuki_followed_tasks')).toBe(0);
  expect(await metric(server, 'tasuki_running_turns')).toBe(1);
});

test('metadata carries the version and the extensions both ways, and a refusal its challenge', async () => {
  const server = await start({ extensions: [{ uri: 'urn:a' }], run: () => 'ok' });
  expect((await rawSend(server, message(), { 'a2a-extensions': 'urn:a,urn:b' })).initial).toMatchObject({
    'a2a-version': '1.0',
    'a2a-extensions': 'urn:a',
  });
  expect(await rawSend(server, message(), { 'a2a-version': '' })).toMatchObject({
    code: status.FAILED_PRECONDITION,
    details: expect.stringContaining('A2A-Version: 1.0'),
  });
  const refused = await rawSend(server, message(), { authorization: 'Bearer wrong' });
  expect([refused.code, refused.metadata.get('www-authenticate')]).toEqual([
    status.UNAUTHENTICATED,
    ['Bearer realm="a2a"'],
  ]);
});

test('a message that is malformed, too deep or too large is refused', async () => {
  const server = await start(() => 'ok', { limits: { requestBytes: 5000 } });
  const deep = JSON.parse('['.repeat(100) + ']'.repeat(100));
  const answers = await Promise.all(
    [Buffer.from([0xff, 0xff]), message([{ data: deep }]), message('x'.repeat(5000))].map((bytes) =>
      rawSend(server, bytes),
    ),
  );
  expect(answers.map(({ code }) => status[code])).toEqual([
    'INVALID_ARGUMENT',
    'INVALID_ARGUMENT',
    'RESOURCE_EXHAUSTED',
  ]);
});

test('half of a surrogate pair, which protobuf cannot hold, does not make a task unreadable', async () => {
  const calls = await callsOn(await start(() => '\\ud83c \ud83c 🌱'), GRPC);
  expect(textOf((await calls.task('go')).artifacts[0])).toBe('\\ud83c \ufffd 🌱');
});

test('the card lists gRPC where it can be reached', async () => {
  expect(await grpcAddresses(await start(forever, { grpc: false }))).toEqual([]);
  expect(await grpcAddresses(await start(forever, { publicUrl: 'https://agents.example.com' }))).toEqual([]);
  const grpc = { publicAddress: 'grpc.example.com:443' };
  expect(
    await grpcAddresses(await start(forever, { publicUrl: 'https://agents.example.com', grpc })),
  ).toEqual(Array(2).fill(grpc.publicAddress));

  const server = await start(() => 'ok', { grpc: { port: 0 } });
  const [address] = await grpcAddresses(server);
  expect(server.url).not.toContain(address);
  expect(
    stateOf(
      await (
        await callsOn(server, GRPC, { bearer: TOKENS.alice, trustedOrigins: [`http://${address}`] })
      ).task('go'),
    ),
  ).toBe('COMPLETED');
});

test('the client moves on from a gRPC address that is down', async () => {
  const { url } = await start(() => 'ok', { auth: 'none' });
  const agent = await connect(
    cardWith([listed(new URL(await closedUrl()).host, 'GRPC'), listed(`${url}/a2a/jsonrpc`)]),
  );
  expect(stateOf((await agent.send('go')).task)).toBe('COMPLETED');
});

test('the shared port serves a request that comes a byte at a time, and a silent connection does not hold up closing', async () => {
  const server = await start(forever);
  const [slow, silent] = [1, 2].map(() => connectSocket(new URL(server.url).port, '127.0.0.1').setNoDelay());
  for (const byte of 'GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n')
    await new Promise((resolve) => slow.write(byte, () => setTimeout(resolve, 1)));
  expect(String(await once(slow, 'data'))).toContain('200 OK');
  await Promise.all([server.close(), once(silent.resume(), 'close')]);
});
