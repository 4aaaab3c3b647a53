import { once } from 'node:events';
import { request } from 'node:http';
import express from 'express';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { createHandler } from '../../src/index.ts';
import { collect, INTERFACES, stateOf } from '../support/calls.ts';
import { mockServer } from '../support/mock-agent.ts';
import { agentWith, listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';
import { asCaller, bytes, clientOf, copier, fileIn, inFolder, MIB, textIn } from './support.ts';

const statusOf = async (...given) => (await fetch(...given)).status;

test.each(INTERFACES)('a file goes in and out over $binding $version', async ({ binding, version }) => {
  const client = await clientOf(await start(copier), 'alice', { bindings: [binding], versions: [version] });
  const events = await collect(
    client.stream([await client.upload(new File(['a,b'], 'a.csv', { type: 'text/csv' }))]),
  );
  const [part] = events.find((event) => event.artifactUpdate).artifactUpdate.artifact.parts;
  expect([part.mediaType, await textIn(await client.download(part))]).toEqual(['text/csv', 'a,b']);
});

describe("a file is its owner's", () => {
  test('another caller, or the same one at another tenant, can neither read it nor have it opened', async () => {
    const opened = async (task) => task.open({ url: task.text }).then(textIn, (error) => error.reason);
    const server = await start(opened, { tenants: { north: {} } });
    const [alice, bob] = [await clientOf(server), await clientOf(server, 'bob')];
    const part = await alice.upload('secret');
    const link = await alice.signedUrl(part);
    expect(fileIn((await alice.send(part.url)).task).text).toBe('secret');
    expect([await statusOf(part.url), await statusOf(part.url, asCaller('bob'))]).toEqual([401, 404]);
    await expect(bob.signedUrl(part)).rejects.toMatchObject({ reason: 'FILE_NOT_FOUND' });
    for (const other of [bob, await clientOf({ url: `${server.url}/tenants/north` })]) {
      for (const url of [part.url, link]) {
        await expect(other.send([{ url }])).rejects.toMatchObject({ code: -32602 });
        expect(fileIn((await other.send(url)).task).text).toBe('FILE_NOT_FOUND');
      }
    }
  });

  test("a link that is signed for a task opens no other caller's file that the agent names in it", async () => {
    const server = await start((task) => task.artifact({ parts: [{ url: task.text }] }), {
      files: { signUrls: true },
    });
    const { url } = await (await clientOf(server)).upload('secret');
    const given = fileIn((await (await clientOf(server, 'bob')).send(url)).task);
    expect([given.url.includes('signature='), await statusOf(given.url)]).toEqual([true, 403]);
  });

  test("an agent's scopes and the rules decide who may upload and download", async () => {
    const tokens = { alice: { secret: TOKENS.alice, scopes: ['desk'] }, bob: TOKENS.bob };
    const agents = { desk: { agent: agentWith(copier), scopes: ['desk'] } };
    const server = await start(undefined, {
      agents,
      auth: { tokens },
      rules: [{ allow: 'method == "SendMessage"' }],
    });
    const desk = { url: `${server.url}/agents/desk` };
    const alice = await clientOf(desk);
    const result = fileIn((await alice.send([await alice.upload('x')])).task);
    expect(await textIn(await alice.download(result))).toBe('x');
    await expect((await clientOf(desk, 'bob')).upload('x')).rejects.toMatchObject({ httpStatus: 403 });
    await server.reload({ agents, auth: { tokens }, rules: [{ allow: 'caller.id == "bob"' }] });
    await expect(alice.upload('x')).rejects.toMatchObject({ httpStatus: 403 });
    await expect(alice.download(result)).rejects.toMatchObject({ httpStatus: 403 });
  });

  test('the client sends credentials to no other origin, whatever a part or a card says', async () => {
    const server = await start(copier);
    const other = await mockServer((_request, response) => response.end('theirs'));
    const client = await clientOf(server);
    const path = new URL((await client.upload('ours')).url).pathname;
    expect(await textIn(await client.download({ url: other.url + path }))).toBe('ours');
    expect(await textIn(await client.download({ url: `${other.url}/a.txt` }))).toBe('theirs');
    const card = structuredClone(client.card);
    card.capabilities.extensions.at(-1).params.uploadUrl = other.url;
    const misled = await connect(card, { bearer: TOKENS.alice });
    await expect(misled.upload('x')).rejects.toMatchObject({ reason: 'UNTRUSTED_ORIGIN' });
    expect(other.requests.map(({ path, headers }) => [path, headers.authorization])).toEqual([
      ['/a.txt', undefined],
    ]);
  });
});

describe('signed links', () => {
  test.each(STORES)(
    'one needs no credentials at any replica of $name, until it expires',
    async ({ create }) => {
      const options = { store: await create(), files: (await inFolder()).files };
      const [one, other] = [await start(copier, options), await start(copier, options)];
      const client = await clientOf(one);
      const part = await client.upload('shared');
      const link = await client.signedUrl(part);
      expect(await (await fetch(link.replace(one.url, other.url))).text()).toBe('shared');
      expect(await statusOf(link.replace('expires=', 'expires=1'))).toBe(403);
      const brief = await client.signedUrl(part, { expiresInMs: 1 });
      await expect.poll(() => statusOf(brief)).toBe(403);
      expect(await textIn(await client.download({ url: brief }))).toBe('shared');
      await expect(client.signedUrl(part, { expiresInMs: 2 ** 31 })).rejects.toThrow('expiresInMs');
    },
  );

  test('with signUrls, callers and webhooks are sent links, which are neither stored nor logged', async () => {
    const hook = await webhook();
    const server = await start(copier, { ...ALLOW_LOOPBACK, files: { signUrls: true } });
    const client = await clientOf(server);
    const url = await client.signedUrl(await client.upload('signed'));
    const { task } = await client.send([{ url }], { taskPushNotificationConfig: { url: hook.url } });
    const pushed = () =>
      hook.accepted.find((event) => event.artifactUpdate)?.artifactUpdate.artifact.parts[0];
    await expect.poll(pushed).toBeDefined();
    const [listed] = (await client.listTasks({ includeArtifacts: true })).tasks;
    for (const part of [fileIn(task), fileIn(listed), pushed()])
      expect(await (await fetch(part.url)).text()).toBe('signed');
    const events = await server.services.store.events(task.id, 0, MIB);
    expect(JSON.stringify([events, server.logs])).not.toContain('signature');
  });
});

describe('a download', () => {
  async function digits(description) {
    const { url } = await (await clientOf(await start(copier))).upload('0123456789', description);
    return (headers, init) => fetch(url, { ...asCaller('alice', headers), ...init });
  }

  test('answers ranges, HEAD and conditions', async () => {
    const get = await digits();
    const head = await get({}, { method: 'HEAD' });
    expect(head.headers.get('content-length')).toBe('10');
    const etag = head.headers.get('etag');
    for (const [headers, ...expected] of [
      [{ range: 'bytes=2-4' }, 206, 'bytes 2-4/10', '234'],
      [{ range: 'bytes=8-' }, 206, 'bytes 8-9/10', '89'],
      [{ range: 'bytes=8-99' }, 206, 'bytes 8-9/10', '89'],
      [{ range: 'bytes=-3', 'if-range': etag }, 206, 'bytes 7-9/10', '789'],
      [{ range: 'bytes=10-' }, 416, 'bytes */10', ''],
      [{ range: 'bytes=-0' }, 416, 'bytes */10', ''],
      [{ range: 'bytes=4-2' }, 200, null, '0123456789'],
      [{ range: 'bytes=2-4', 'if-range': '"other"' }, 200, null, '0123456789'],
      [{ 'if-none-match': etag }, 304, null, ''],
    ]) {
      const response = await get(headers);
      expect([response.status, response.headers.get('content-range'), await response.text()]).toEqual(
        expected,
      );
    }
  });

  test.each(['text/html', 'image/svg+xml', 'text/javascript'])('of %s is never active', async (mediaType) => {
    const get = await digits({ mediaType, filename: '見積 "a"\r\n.html' });
    expect(Object.fromEntries((await get()).headers)).toMatchObject({
      'content-type': 'application/octet-stream',
      'content-disposition': `attachment; filename="__ _a___.html"; filename*=UTF-8''%E8%A6%8B%E7%A9%8D%20%22a%22%0D%0A.html`,
      'content-security-policy': "default-src 'none'; sandbox",
      'x-content-type-options': 'nosniff',
    });
  });
});

describe('an upload', () => {
  test('is a plain POST, and a bad one is told why', async () => {
    const { url } = await start(copier, { allowedOrigins: ['https://app.example'] });
    const post = (query, headers) =>
      fetch(`${url}/files?${query}`, { method: 'POST', body: 'x', ...asCaller('alice', headers) });
    const done = await post('filename=a.csv', { 'content-type': 'text/csv', origin: 'https://app.example' });
    expect(await done.json()).toEqual({
      url: done.headers.get('location'),
      filename: 'a.csv',
      mediaType: 'text/csv',
    });
    expect(done.headers.get('access-control-allow-origin')).toBe('https://app.example');
    for (const [query, headers, cause] of [
      [`filename=${'x'.repeat(256)}`, {}, '255 characters'],
      ['mediaType=a%0Ab', {}, 'expected a media type'],
      ['', { 'content-type': 'multipart/form-data; boundary=x' }, 'not a form'],
      ['', { 'content-encoding': 'gzip' }, 'Content-Encoding'],
      ['', { origin: 'https://other.example' }, 'allowedOrigins'],
    ])
      expect((await (await post(query, headers)).json()).error.message).toContain(cause);
  });

  test.each([
    ['declares too many bytes', 2 ** 40, 413],
    ['goes silent', 10, 400],
  ])('that %s is refused', async (_what, length, status) => {
    const { files, stored } = await inFolder();
    const { url } = await start(copier, { files, limits: { stalledReaderMs: 100 } });
    const post = request(`${url}/files`, {
      method: 'POST',
      ...asCaller('alice', { 'content-length': length }),
    });
    post.on('error', () => {}).write('x');
    const [response] = await once(post, 'response');
    post.destroy();
    expect([response.statusCode, await stored()]).toEqual([status, []]);
  });

  test('to an agent that takes none becomes a raw part, while that fits', async () => {
    const client = await clientOf(await start(copier, { files: { uploads: false } }));
    const part = await client.upload(new Uint8Array([0, 255]), { filename: 'a.bin' });
    expect(part).toEqual({ raw: 'AP8=', filename: 'a.bin' });
    expect(stateOf((await client.send([part])).task)).toBe('COMPLETED');
    await expect(client.upload(bytes(9 * MIB))).rejects.toThrow('The agent takes no uploads');
  });
});

describe('a handler under a path', () => {
  async function mounted() {
    const options = { basePath: '/desk', store: ':memory:', auth: { tokens: TOKENS }, logLevel: 'silent' };
    const handler = await createHandler(agentWith(copier), options);
    onTestFinished(() => handler.close());
    const { url } = await listenOnLoopback(express().use(express.json()).use('/desk', handler.listener));
    return { url: `${url}/desk`, handler };
  }

  test.each(['listener', 'fetch'])('passes files through its %s', async (way) => {
    const { url, handler } = await mounted();
    const direct = way === 'fetch' && { fetch: (...given) => handler.fetch(new Request(...given)) };
    const client = await clientOf({ url }, 'alice', direct);
    const body = ReadableStream.from(['{ "a":', ' 1 }']);
    const result = fileIn(
      (await client.send([await client.upload(body, { mediaType: 'application/json' })])).task,
    );
    expect(result.url.startsWith(`${url}/files/`)).toBe(true);
    expect(await textIn(await client.download(result))).toBe('{ "a": 1 }');
  });

  test('refuses a body that the application has parsed', async () => {
    const headers = asCaller('alice', { 'content-type': 'application/json' });
    const response = await fetch(`${(await mounted()).url}/files`, {
      method: 'POST',
      body: '{ }',
      ...headers,
    });
    expect((await response.json()).error.message).toContain('has parsed the body');
  });
});
