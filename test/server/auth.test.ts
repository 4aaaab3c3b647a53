import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { request } from 'undici';
import { describe, expect, test } from 'vitest';
import { userMessage } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { closedUrl, listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { HEADERS, rest, rpc } from '../support/wire.ts';

const whoAmI = ({ caller }) => ({ id: caller.id, scheme: caller.scheme, scopes: caller.scopes });
const sendAs = (server, token) =>
  rest(server, '/message:send', {
    body: { message: userMessage('x') },
    headers: { authorization: `Bearer ${token}` },
  });
const callerIn = ({ json }) => json.task.artifacts[0].parts[0].data;

test('no credentials give 401 with a challenge on every binding', async () => {
  const server = await start(whoAmI);
  const headers = { authorization: undefined };
  for (const answer of [
    await rpc(server, 'ListTasks', {}, headers),
    await rest(server, '/tasks', { headers }),
  ]) {
    expect([answer.status, answer.headers.get('www-authenticate')]).toEqual([401, 'Bearer realm="a2a"']);
  }
});

test('with nothing configured, a token is generated once and kept private', async () => {
  const folder = tempFolder();
  const options = { auth: undefined, store: join(folder, 'tasuki.db') };
  const first = await start(whoAmI, options);
  await first.close();
  const second = await start(whoAmI, options);
  expect(second.token).toBe(first.token);
  expect(readFileSync(join(folder, 'tasuki.db.token'), 'utf8').trim()).toBe(first.token);
  expect(['tasuki.db.token', 'tasuki.db'].map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual([
    0o600, 0o600,
  ]);
  expect(callerIn(await sendAs(second, first.token)).id).toBe('owner');
  expect((await sendAs(second, TOKENS.alice)).status).toBe(401);
  expect(JSON.stringify([first.logs, second.logs])).not.toMatch(new RegExp(`${first.token}|${TOKENS.alice}`));
});

describe('JWT', () => {
  async function issuerNamed(issuer) {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
    const { url } = await listenOnLoopback((_request, response) => response.end(keys));
    const claims = { iss: issuer, aud: 'desk', sub: 'alice', exp: Math.floor(Date.now() / 1000) + 60 };
    return {
      claims,
      options: { issuer, audience: 'desk', jwksUrl: url },
      sign: (changes, key = privateKey, alg = 'ES256') =>
        new SignJWT({ ...claims, ...changes }).setProtectedHeader({ alg }).sign(key),
    };
  }

  test('a good token names the caller and its scopes, and namesakes from two issuers are strangers', async () => {
    const [one, two] = [await issuerNamed('https://one.example'), await issuerNamed('https://two.example')];
    const server = await start(whoAmI, { auth: { jwt: [one.options, two.options] } });
    const answer = await sendAs(server, await one.sign({ scope: 'read write' }));
    expect(callerIn(answer)).toEqual({ id: 'alice', scheme: 'jwt', scopes: ['read', 'write'] });
    const get = async (issuer) =>
      (
        await rest(server, `/tasks/${answer.json.task.id}`, {
          headers: { authorization: `Bearer ${await issuer.sign()}` },
        })
      ).status;
    expect([await get(one), await get(two)]).toEqual([200, 404]);
  });

  test('every kind of bad token gives 401', async () => {
    const { options, sign, claims } = await issuerNamed('https://one.example');
    const server = await start(whoAmI, { auth: { jwt: options } });
    const tokens = {
      expired: await sign({ exp: 1 }),
      endless: await sign({ exp: undefined }),
      early: await sign({ nbf: claims.exp }),
      audience: await sign({ aud: 'other' }),
      issuer: await sign({ iss: 'https://other.example' }),
      nameless: await sign({ sub: undefined }),
      forged: await sign({}, (await generateKeyPair('ES256')).privateKey),
      symmetric: await sign({}, new Uint8Array(32), 'HS256'),
      unsigned: new UnsecuredJWT(claims).encode(),
      junk: 'a.b.c',
    };
    for (const [kind, token] of Object.entries(tokens))
      expect([kind, (await sendAs(server, token)).status]).toEqual([kind, 401]);
  });

  test('keys that cannot be fetched give 503', async () => {
    const { options, sign } = await issuerNamed('https://one.example');
    const server = await start(whoAmI, { auth: { jwt: { ...options, jwksUrl: await closedUrl() } } });
    expect((await sendAs(server, await sign())).status).toBe(503);
  });
});

describe('auth: none', () => {
  async function statusWith({ url }, headers) {
    const { statusCode, body } = await request(`${url}/a2a/rest/tasks`, {
      headers: { ...HEADERS, ...headers },
    });
    await body.dump();
    return statusCode;
  }

  test('a web page cannot drive a local agent, across sites or by rebinding a name', async () => {
    const server = await start(whoAmI, { auth: 'none' });
    expect(await statusWith(server, {})).toBe(200);
    expect(await statusWith(server, { origin: server.url })).toBe(200);
    for (const headers of [
      { origin: 'https://page.example' },
      { origin: 'null' },
      { origin: 'http://localhost:1' },
      { host: 'page.example' },
      { host: '127.0.0.1.page.example' },
    ]) {
      expect([headers, await statusWith(server, headers)]).toEqual([headers, 403]);
    }
  });

  test('an allowed origin gets its preflight and its answer', async () => {
    const origin = 'https://app.example';
    const server = await start(whoAmI, { auth: 'none', allowedOrigins: [origin] });
    for (const [method, status] of [
      ['OPTIONS', 204],
      ['GET', 200],
    ]) {
      const answer = await rest(server, '/tasks', { method, headers: { origin } });
      expect([answer.status, answer.headers.get('access-control-allow-origin')]).toEqual([status, origin]);
    }
  });

  test('there is a warning only if others can reach the agent', async () => {
    const warnings = async (options) =>
      (await start(whoAmI, { auth: 'none', ...options })).logs.filter(({ level }) => level === 'warn');
    expect(await warnings({})).toEqual([]);
    expect(await warnings({ publicUrl: 'https://agents.example.com' })).toMatchObject([
      { msg: expect.stringContaining('auth is none') },
    ]);
  });
});
