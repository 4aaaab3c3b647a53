import { once } from 'node:events';
import { connect as connectHttp2 } from 'node:http2';
import { connect as connectSocket } from 'node:net';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { create, createFileRegistry, fromBinary } from '@bufbuild/protobuf';
import { BinaryReader, BinaryWriter } from '@bufbuild/protobuf/wire';
import { FileDescriptorProtoSchema, FileDescriptorSetSchema } from '@bufbuild/protobuf/wkt';
import { Client, credentials, Metadata, makeClientConstructor, status } from '@grpc/grpc-js';
import { service as healthService } from 'grpc-health-check';
import { expect, onTestFinished, test } from 'vitest';
import { decode, encode, methodsOf } from '../../src/bindings/grpc/schema.ts';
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

const asIs = (value) => value;

/** With a client's default limit of 4 MiB. */
async function rawList(server, request) {
  const { path, input, output } = methodsOf('1.0').find(({ operation }) => operation === 'ListTasks');
  const metadata = Metadata.fromHttp2Headers({
    authorization: `Bearer ${TOKENS.alice}`,
    'a2a-version': '1.0',
  });
  const client = rawClient(server);
  const call = promisify(client.makeUnaryRequest.bind(client));
  return decode(output, await call(path, asIs, asIs, encode(input, request), metadata));
}

test('a page size of zero means unset on gRPC alone, and every page fits a default client', async () => {
  const server = await start(() => 'x'.repeat(1_500_000));
  const calls = await callsOn(server, { binding: 'JSONRPC', version: '1.0' });
  const ids = [];
  for (let count = 0; count < 5; count++) ids.push((await calls.task('go')).id);
  const pages = [];
  for (let pageToken = ''; pageToken !== undefined; pageToken = pages.at(-1).nextPageToken)
    pages.push(await rawList(server, { pageSize: 0, includeArtifacts: true, pageToken }));
  expect(pages.map(({ tasks }) => tasks.length)).toEqual([2, 2, 1]);
  expect(pages.flatMap(({ tasks }) => tasks.map(({ id }) => id)).sort()).toEqual(ids.sort());
  await expect(calls.call('ListTasks', { pageSize: 0 })).rejects.toMatchObject({ reason: 'INVALID_PARAMS' });
});

/** The values of one length-delimited field of a protobuf message. */
function fieldsIn(bytes, wanted) {
  const [reader, found] = [new BinaryReader(bytes), []];
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === wanted) found.push(reader.bytes());
    else reader.skip(type);
  }
  return found;
}

test.each([
  ['v1', ['1.0', '0.3']],
  ['v1alpha', ['1.1', '1.0']],
])(
  'reflection %s gives the schema of the versions %j, with which a call can be made',
  async (version, versions) => {
    const server = await start(() => 'Done', { versions });
    const path = `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`;
    const stream = rawClient(server).makeBidiStreamRequest(path, asIs, asIs);
    const FILE_CONTAINING_SYMBOL = 4;
    stream.end(
      Buffer.from(new BinaryWriter().tag(FILE_CONTAINING_SYMBOL, 2).string('lf.a2a.v1.A2AService').finish()),
    );
    const [answer] = await once(stream, 'data');
    const files = fieldsIn(fieldsIn(answer, 4)[0], 1).map((bytes) =>
      fromBinary(FileDescriptorProtoSchema, bytes),
    );
    const withImports = (file) => [
      ...file.dependency.flatMap((name) => withImports(files.find((one) => one.name === name))),
      file,
    ];
    const registry = createFileRegistry(
      create(FileDescriptorSetSchema, { file: [...new Set(withImports(files[0]))] }),
    );
    const { method } = registry.getService('lf.a2a.v1.A2AService');
    const { input } = method.sendMessage;
    expect(['sendLiveMessage' in method, 'generation' in method.getTask.output.field]).toEqual(
      Array(2).fill(versions.includes('1.1')),
    );
    expect((await rawSend(server, encode(input, { message: userMessage('go') }))).code).toBe(status.OK);
  },
);

test('one HTTP/2 connection carries gRPC, JSON and event streams, and a stream that is left is released', async () => {
  const server = await start(forever, { limits: { openStreams: 1 } });
  const session = connectHttp2(server.url);
  onTestFinished(() => session.destroy());
  const headers = {
    authorization: `Bearer ${TOKENS.alice}`,
    'a2a-version': '1.0',
    'content-type': 'application/json',
  };
  const post = (path, body, more) =>
    session.request({ ':method': 'POST', ':path': path, ...headers, ...more }).end(body);
  const card = JSON.parse(await text(session.request({ ':path': '/.well-known/agent-card.json' })));
  expect(card.supportedInterfaces[0].url).toBe(`${server.url}/a2a/jsonrpc`);

  const health = post('/grpc.health.v1.Health/Check', Buffer.alloc(5), {
    'content-type': 'application/grpc',
  });
  expect((await once(health.resume(), 'trailers'))[0]['grpc-status']).toBe('0');

  async function openAndLeave() {
    const stream = post('/a2a/rest/message:stream', JSON.stringify({ message: userMessage('go') }));
    const [first] = await once(stream, 'data');
    stream.close(8);
    return String(first);
  }
  expect(await openAndLeave()).toContain('data: {"task"');
  await expect.poll(openAndLeave).toContain('data: {"task"');
  expect(server.logs.filter(({ level }) => level === 'error')).toEqual([]);
});
