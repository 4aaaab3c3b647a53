import { join } from 'node:path';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { describe, expect, test } from 'vitest';
import { readConfigFile } from '../../src/server/options/config-file.ts';
import { callsOn, userMessage } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { mockServer } from '../support/mock-agent.ts';
import { start, TOKENS } from '../support/servers.ts';
import { rest } from '../support/wire.ts';

const { publicKey, privateKey } = await generateKeyPair('ES256');
const jwk = await exportJWK(publicKey);
const issuer = 'https://login.example';

const tokenWith = (claims) =>
  new SignJWT({ iss: issuer, aud: 'desk', sub: 'ada', exp: Date.now() / 1000 + 60, ...claims })
    .setProtectedHeader({ alg: 'ES256' })
    .sign(privateKey);

const scopesOfCaller = ({ caller }) => ({ scopes: caller.scopes });

function startWith(jwt, options) {
  const jwksFile = join(tempFolder({ 'keys.json': JSON.stringify({ keys: [jwk] }) }), 'keys.json');
  const auth = { tokens: TOKENS, jwt: { issuer, audience: 'desk', jwksFile, ...jwt } };
  return start(scopesOfCaller, { auth, ...options });
}

const sendWith = (server, token) =>
  rest(server, '/message:send', {
    body: { message: userMessage('x') },
    headers: { authorization: token && `Bearer ${token}` },
  });

/** The caller's scopes, or the HTTP status of its refusal. */
async function outcome(server, claims) {
  const { status, json } = await sendWith(server, await tokenWith(claims));
  return status === 200 ? json.task.artifacts[0].parts[0].data.scopes : status;
}

const rights = {
  scope: 'a b',
  roles: ['admin', 'a'],
  realm_access: { roles: ['realm'] },
  resource_access: { 'my.app': { roles: ['app'] } },
  'https://desk.example/roles': ['named'],
};
const scopeClaims = ['scope', 'roles', 'realm_access.roles', 'resource_access.my.app.roles'];

test.each([
  [{}, rights, ['a', 'b']],
  [{ scopeClaims }, rights, ['a', 'b', 'admin', 'realm', 'app']],
  [{ scopeClaims: ['https://desk.example/roles', 'realm_access', 'constructor.name'] }, rights, ['named']],
  [{}, { aud: undefined, client_id: 'desk' }, 401],
  [{ audienceClaim: 'client_id' }, { aud: undefined, client_id: 'desk' }, []],
  [{ audienceClaim: 'client_id' }, { client_id: 'other' }, 401],
  [{ audienceClaim: 'client_id' }, {}, 401],
  [{ audience: ['other', 'desk'] }, { aud: ['desk', 'more'] }, []],
])('with %j, a token with %j gives %j', async (options, claims, expected) => {
  expect(await outcome(await startWith(options), claims)).toEqual(expected);
});

test("Entra's issuer takes only the allowed tenants, each under its own name", async () => {
  const { url, requests } = await mockServer(({ path }) => ({
    issuer: `${url}/${path.split('/')[1]}/v2.0`,
    jwks_uri: `${url}/keys`,
    keys: [jwk],
  }));
  const oidc = { issuer: `${url}/{tenantid}/v2.0`, audience: 'desk', allowedTenants: ['north', 'south'] };
  const server = await start(scopesOfCaller, { auth: { oidc } });
  const from = (tenant, tid = tenant) => ({ iss: `${url}/${tenant}/v2.0`, tid });
  const tokens = [from('north'), from('south'), from('west'), from('north', 'west'), from('{tenantid}')];
  expect(await Promise.all(tokens.map((claims) => outcome(server, claims)))).toEqual([[], [], 401, 401, 401]);
  expect(requests.map(({ path }) => path).join()).not.toContain('west');
  const headers = { authorization: `Bearer ${await tokenWith(from('north'))}` };
  expect((await rest(server, '/tasks', { headers })).json.totalSize).toBe(1);
});

test.each([
  [{ issuer: `${issuer}/{tenantid}` }, 'allowedTenants and an issuer with {tenantid} go together'],
  [{ allowedTenants: ['north'] }, 'go together'],
  [{ jwksUrl: `${issuer}/keys` }, 'needs either jwksUrl or jwksFile'],
  [{ jwksFile: undefined }, 'needs either jwksUrl or jwksFile'],
  [{ jwksFile: 'package.json' }, 'Cannot use the key set package.json'],
])('%j is refused at the start', async (options, words) => {
  await expect(startWith(options)).rejects.toThrow(words);
});

test('a key file is found beside the configuration', async () => {
  const folder = tempFolder({
    'key.json': JSON.stringify(jwk),
    'tasuki.yaml': `auth: { jwt: { issuer: "${issuer}", audience: desk, jwksFile: key.json } }`,
  });
  const { auth } = readConfigFile(join(folder, 'tasuki.yaml'));
  expect(await outcome(await start(scopesOfCaller, { auth }), { scp: 'a' })).toEqual(['a']);
});

test.each([
  ['iss', `${issuer}/`, issuer],
  ['aud', 'api://desk', 'desk'],
])('the log has both spellings of %s, and the caller is told neither', async (claim, found, expected) => {
  const server = await startWith();
  const token = await tokenWith({ [claim]: found });
  const { status, json } = await sendWith(server, token);
  expect([status, JSON.stringify(json).includes(expected)]).toEqual([401, false]);
  expect(server.logs.flatMap(({ mismatches = [] }) => mismatches)).toEqual([
    { claim, found, expected: [expected] },
  ]);
  expect(JSON.stringify(server.logs)).not.toContain(token);
});

describe('past the limit of failed authentications', () => {
  async function exhausted() {
    const server = await startWith({}, { limits: { authFailuresPerMinute: 2 } });
    for (const guess of ['one', 'two']) expect((await sendWith(server, guess)).status).toBe(401);
    return server;
  }

  test('wrong credentials get 429 on every route, also after a reload', async () => {
    const server = await exhausted();
    await server.reload({ auth: { tokens: TOKENS } });
    const headers = { authorization: 'Bearer three', 'x-forwarded-for': '203.0.113.9' };
    for (const path of ['/a2a/rest/tasks', '/agents', '/mcp']) {
      const answer = await fetch(server.url + path, { headers });
      expect([answer.status, Number(answer.headers.get('retry-after')) > 0]).toEqual([429, true]);
    }
    const overGrpc = await callsOn(server, { binding: 'GRPC', version: '1.0' }, { bearer: 'four' });
    await expect(overGrpc.task('x')).rejects.toMatchObject({ reason: 'RESOURCE_EXHAUSTED' });
  });

  test('others at the address get in, or are told to sign in', async () => {
    const server = await exhausted();
    const tokens = [TOKENS.bob, await tokenWith(), await tokenWith({ exp: 1 }), undefined];
    const answers = await Promise.all(tokens.map((token) => sendWith(server, token)));
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 401, 401]);
  });
});
