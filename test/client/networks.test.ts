import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { connect as dial } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { brotliCompressSync, createGzip, deflateSync, gzipSync } from 'node:zlib';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect, textOf } from '../../src/client/index.ts';
import { collect, gate } from '../support/calls.ts';
import { authority } from '../support/certificates.ts';
import { ROOT } from '../support/folders.ts';
import { cardWith, listed, mockAgent, mockServer, taskIn } from '../support/mock-agent.ts';
import { tasuki } from '../support/processes.ts';
import { listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { webhook } from '../support/webhooks.ts';

const USER_AGENT = `tasuki/${JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8')).version}`;
const alice = { bearer: TOKENS.alice };
const echo = (task) => task.text;
const answerOf = ({ task }) => textOf(task.artifacts[0]);

function forward(incoming, outgoing, url) {
  const { method, headers } = incoming;
  const onward = request(url, { method, headers }, (answer) => {
    if (outgoing.writableEnded) return answer.resume();
    pipeline(answer, outgoing.writeHead(answer.statusCode, answer.headers), () => {});
  });
  incoming.pipe(onward.on('error', () => outgoing.destroy()));
  return onward;
}

describe('with a proxy in the environment', () => {
  /** It connects only to 127.0.0.1, whatever it is asked for. `seen` has the targets. */
  async function useProxy({ login = 'ada:p%40ss', bypass = '<-loopback>' } = {}) {
    const seen = [];
    const isLetIn = ({ headers }) => headers['proxy-authorization'] === `Basic ${btoa('ada:p@ss')}`;
    const { url, server } = await listenOnLoopback((incoming, outgoing) => {
      if (!isLetIn(incoming)) return outgoing.writeHead(407).end();
      const target = new URL(incoming.url);
      seen.push(`${incoming.method} ${target.origin}${target.pathname}`);
      forward(incoming, outgoing, Object.assign(target, { hostname: '127.0.0.1' }));
    });
    server.on('connect', (incoming, socket) => {
      if (!isLetIn(incoming)) return socket.end('HTTP/1.1 407 No\r\n\r\n');
      seen.push(`CONNECT ${incoming.url}`);
      const onward = dial(Number(incoming.url.split(':').at(-1)), '127.0.0.1');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, onward, socket, () => {});
      onTestFinished(() => void socket.destroy());
    });
    for (const name of ['http_proxy', 'https_proxy']) vi.stubEnv(name, url.replace('//', `//${login}@`));
    vi.stubEnv('no_proxy', bypass);
    onTestFinished(() => void vi.unstubAllEnvs());
    return seen;
  }

  test('loopback is reached directly', async () => {
    const seen = await useProxy({ bypass: 'other.example' });
    const { url } = await start(echo);
    for (const binding of ['JSONRPC', 'GRPC'])
      expect(answerOf(await (await connect(url, { ...alice, bindings: [binding] })).send('tea'))).toBe('tea');
    expect(seen).toEqual([]);
  });

  test('plain HTTP is forwarded, for the command line and the gateway too', async () => {
    const { url } = await start(echo);
    const seen = await useProxy();
    const gateway = await start(undefined, { agents: { far: { url, ...alice } } });
    const { stdout } = await tasuki(['send', `${gateway.url}/agents/far`, 'tea', '--bearer', TOKENS.alice]);
    expect(stdout).toContain('tea');
    expect(seen).toEqual(
      expect.arrayContaining([`POST ${gateway.url}/agents/far/a2a/jsonrpc`, `POST ${url}/a2a/jsonrpc`]),
    );
  });

  test.each(['JSONRPC', 'GRPC'])(
    '%s over TLS goes through a tunnel, with its certificates',
    async (binding) => {
      const { ca, caFile, tls, client } = await authority('Ours');
      const { url } = await start((task) => task.caller.id, { tls, auth: { mtls: { caFile } } });
      const options = { bindings: [binding], tls: { ca, ...(await client('erin')) } };
      const agent = await connect(url, options);
      const seen = await useProxy();
      expect(answerOf(await agent.send('x'))).toBe('erin');
      expect(seen).toEqual([`CONNECT ${new URL(url).host}`]);
      const distrusting = connect(url, { tls: { ca: (await authority('Theirs')).ca } });
      await expect(distrusting).rejects.toMatchObject({ reason: 'UNREACHABLE' });
    },
  );

  test.each(['http', 'https'])(
    'a proxy that refuses the password has sent nothing, for %s',
    async (scheme) => {
      const { url, requests } = await mockServer(() => ({}));
      await useProxy({ login: 'ada:wrong-secret' });
      const error = await connect(url.replace('http', scheme)).catch((thrown) => thrown);
      expect([error.reason, requests]).toEqual(['UNREACHABLE', []]);
      expect(error.message).toContain('407');
      expect(error.message).not.toContain('wrong-secret');
    },
  );

  test("an issuer's metadata and keys are fetched through it", async () => {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const keys = [await exportJWK(publicKey)];
    const { url: issuer, requests } = await mockServer(() => ({ issuer, jwks_uri: `${issuer}/keys`, keys }));
    const { url } = await start(echo, { auth: { oidc: { issuer, audience: 'desk' } } });
    const seen = await useProxy();
    const bearer = await new SignJWT({ iss: issuer, aud: 'desk', sub: 'ada' })
      .setProtectedHeader({ alg: 'ES256' })
      .setExpirationTime('1m')
      .sign(privateKey);
    expect(answerOf(await (await connect(url, { bearer })).send('tea'))).toBe('tea');
    expect(seen).toEqual(
      expect.arrayContaining([`GET ${issuer}/.well-known/openid-configuration`, `GET ${issuer}/keys`]),
    );
    expect(requests.map(({ headers }) => headers['user-agent'])).toEqual([USER_AGENT, USER_AGENT]);
  });

  test.each([
    ['127.0.0.1', 1],
    ['127.0.0.2', 0],
  ])(
    "a webhook whose name later resolves to %s gets %i tunnels, to the guard's address",
    async (later, count) => {
      const hook = await webhook();
      const { port } = new URL(hook.url);
      let lookups = 0;
      const resolve = async () => [lookups++ === 0 ? '127.0.0.1' : later];
      const server = await start(echo, { push: { allow: ['127.0.0.1'] } }, { resolve });
      const seen = await useProxy();
      const taskPushNotificationConfig = { url: `http://localhost:${port}/hook` };
      await (await connect(server.url, alice)).send('tea', { taskPushNotificationConfig });
      await expect
        .poll(() => (count ? hook.accepted.length > 0 : JSON.stringify(server.logs).includes('not public')))
        .toBe(true);
      expect([...new Set(seen.filter((line) => line.includes(`:${port}`)))]).toEqual(
        Array(count).fill(`CONNECT 127.0.0.1:${port}`),
      );
      expect(hook.requests.slice(0, 1).map(({ headers }) => [headers.host, headers['user-agent']])).toEqual(
        Array(count).fill([`localhost:${port}`, USER_AGENT]),
      );
    },
  );
});

describe('as an ordinary HTTP client', () => {
  test('it names itself, unless the user gives another name', async () => {
    const { url, requests } = await mockServer(() => cardWith([listed(url)]));
    await connect(url, { cardCache: false });
    await connect(url, { headers: { 'User-Agent': 'mine/2' } });
    expect(requests.map(({ headers }) => headers['user-agent'])).toEqual([USER_AGENT, 'mine/2']);
  });

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
    ['utf-8', (text) => text],
  ])('it reads a body in %s, up to its limit', async (encoding, compress) => {
    const text = 'Grüße '.repeat(1000);
    const { url } = await mockServer((_request, response) =>
      response
        .writeHead(200, { 'content-encoding': encoding })
        .end(compress(JSON.stringify(taskIn('COMPLETED', text)))),
    );
    const get = async (options) =>
      (await connect(cardWith([listed(url, 'HTTP+JSON')]), options)).getTask('t');
    expect(answerOf({ task: await get({}) })).toBe(text);
    await expect(get({ maxResponseLength: 1000 })).rejects.toThrow('longer than the limit');
  });

  test('it asks for a plain stream, and reads a compressed one as it comes', async () => {
    const { url, requests } = await mockServer((_request, response) => {
      const gzip = createGzip();
      gzip.pipe(response.writeHead(200, { 'content-type': 'text/event-stream', 'content-encoding': 'gzip' }));
      gzip.write(`data: ${JSON.stringify({ task: taskIn('COMPLETED', 'tea') })}\n\n`, () => gzip.flush());
    });
    const [event] = await collect((await connect(cardWith([listed(url, 'HTTP+JSON')]))).stream('x'));
    expect([answerOf(event), requests[0].headers['accept-encoding']]).toEqual(['tea', 'identity']);
  });
});

describe('when a proxy gives up on a send', () => {
  test.each([
    ['JSONRPC', 504],
    ['HTTP+JSON', 524],
  ])('over %s with %i, each turn gives its result and is done once', async (binding, status) => {
    const runs = [];
    let [waiting, lookedUp] = [undefined, gate()];
    const work = (task, name) =>
      task.step(name, async () => {
        runs.push(name);
        lookedUp = gate();
        waiting.writeHead(status).end('<html>Timeout</html>');
        waiting = undefined;
        await lookedUp.opened;
      });
    const proxy = await listenOnLoopback((incoming, outgoing) => {
      if (waiting === null) waiting = outgoing;
      else outgoing.once('finish', lookedUp.open);
      forward(incoming, outgoing, server.url + incoming.url);
    });
    const server = await start(
      async (task) => {
        if (task.text === 'other') return 'not this one';
        await work(task, 'first');
        const { text } = await task.ask('size', 'Which size?');
        await work(task, 'second');
        return `${task.text} ${text}`;
      },
      { publicUrl: proxy.url, deduplicate: false },
    );
    const agent = await connect(proxy.url, { ...alice, bindings: [binding] });
    await agent.send('other', { messageId: 'used twice' });
    waiting = null;
    const asked = await agent.send('tea', { messageId: 'used twice' });
    expect(textOf(asked.task.status.message)).toBe('Which size?');
    waiting = null;
    const done = await agent.send('large', { taskId: asked.task.id, historyLength: 0 });
    expect([answerOf(done), done.task.history ?? [], runs]).toEqual(['tea large', [], ['first', 'second']]);
  });

  const timeOut = ({ response }) => response.writeHead(524).end();
  const said = (messageId, text, role = 'ROLE_USER') => ({ messageId, role, parts: [{ text }] });

  test.each([
    [
      'has that message only in an old task',
      (reply) => {
        const status = { state: 'TASK_STATE_COMPLETED', timestamp: '2020-01-01T00:00:00Z' };
        reply.result({ tasks: [{ id: 't', status, history: [said('m', 'tea')] }], nextPageToken: '2' });
      },
    ],
    ['cannot list its tasks', (reply) => reply.error(-32004)],
    [
      'has only another message of that id',
      (reply) => reply.result({ tasks: [{ ...taskIn('COMPLETED'), history: [said('m', 'coffee')] }] }),
    ],
  ])('an agent that %s is not sent the message again', async (_name, ListTasks) => {
    const { url, calls } = await mockAgent({ SendMessage: timeOut, ListTasks });
    await expect((await connect(url)).send('tea', { messageId: 'm' })).rejects.toMatchObject({
      reason: 'UNAVAILABLE',
      httpStatus: 524,
      messageId: 'm',
    });
    expect(calls).toEqual(['SendMessage', 'ListTasks']);
  });

  test('a stream that never began finds its task on a later page', async () => {
    const task = { ...taskIn('COMPLETED', 'Done'), history: [said('m', 'tea')] };
    const { url } = await mockAgent({
      SendStreamingMessage: timeOut,
      ListTasks: (reply, earlier) =>
        reply.result(earlier ? { tasks: [task] } : { tasks: [], nextPageToken: '2' }),
      GetTask: (reply) => reply.result(task),
    });
    const events = await collect((await connect(url)).stream('tea', { messageId: 'm' }));
    expect(events.map(answerOf)).toEqual(['Done']);
  });

  test('the question that was just answered is not taken for the result', async () => {
    const question = said('q', 'Which size?', 'ROLE_AGENT');
    const history = [question, said('m', 'large')];
    const stale = { ...taskIn('WORKING'), status: { state: 'TASK_STATE_INPUT_REQUIRED', message: question } };
    const { url } = await mockAgent({
      SendMessage: timeOut,
      GetTask: (reply, earlier) =>
        reply.result({ ...(earlier ? taskIn('COMPLETED', 'Done') : stale), history }),
    });
    expect(answerOf(await (await connect(url)).send('large', { messageId: 'm', taskId: 't' }))).toBe('Done');
  });
});
