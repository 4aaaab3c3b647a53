import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { cardWith, listed, mockServer, taskIn } from '../support/mock-agent.ts';
import { tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';

const client = { clientId: 'billing-1', clientSecret: 'p@ss w:rd+' };
const OPENID = '/acme/.well-known/openid-configuration';
const granted = { access_token: TOKENS.bob, token_type: 'Bearer', expires_in: 0 };
const refuse = (response, status, error, headers) =>
  response.writeHead(status, headers).end(JSON.stringify({ error }));

async function provider({ at = OPENID, metadata = {}, token = () => granted } = {}) {
  const asked = [];
  const server = await mockServer(({ path, headers, body }, response) => {
    if (path === at) return { issuer, token_endpoint: `${server.url}/token`, ...metadata };
    if (path !== '/token') return response.writeHead(404).end();
    const basic = headers.authorization && atob(headers.authorization.slice(6));
    asked.push({ basic, ...Object.fromEntries(new URLSearchParams(body)) });
    return token(asked.at(-1), response);
  });
  const issuer = `${server.url}/acme`;
  return { issuer, tokenUrl: `${server.url}/token`, asked };
}

async function agentFor(oauth) {
  const { url } = await mockServer(() => taskIn('WORKING'));
  return connect(cardWith([listed(url, 'HTTP+JSON')]), { oauth: { ...client, ...oauth } });
}

const grant = { grant_type: 'client_credentials' };
const inHeader = { ...grant, basic: 'billing-1:p%40ss%20w%3Ard%2B' };
const inBody = { ...grant, client_id: client.clientId, client_secret: client.clientSecret };

test.each([
  ['at the address of RFC 8414', { at: '/.well-known/oauth-authorization-server/acme' }, inHeader],
  [
    'that takes secrets only in the body',
    { metadata: { token_endpoint_auth_methods_supported: ['private_key_jwt', 'client_secret_post'] } },
    inBody,
  ],
  ['that gives no token type', { token: () => ({ access_token: 'x' }) }, inHeader],
])('a provider %s gives a token at the first request', async (_name, setup, expected) => {
  const { issuer, asked } = await provider(setup);
  await (await agentFor({ issuer })).getTask('t');
  expect(asked).toEqual([expected]);
});

test('a secret that is refused in the header goes in the body from then on', async () => {
  const { tokenUrl, asked } = await provider({
    token: ({ basic }, response) => (basic ? refuse(response, 401, 'invalid_client') : granted),
  });
  const agent = await agentFor({ tokenUrl });
  await agent.getTask('t');
  await agent.getTask('t');
  expect(asked).toEqual([inHeader, inBody, inBody]);
});

test('metadata of another issuer gets no secret', async () => {
  const other = await provider();
  const { issuer, asked } = await provider({ metadata: { issuer: other.issuer } });
  await expect((await agentFor({ issuer })).getTask('t')).rejects.toMatchObject({
    reason: 'UNTRUSTED_ORIGIN',
    message: expect.stringContaining(other.issuer),
  });
  expect(asked).toEqual([]);
});

test.each([
  [
    (_asked, response) => refuse(response, 429, 'slow_down', { 'retry-after': '7' }),
    { reason: 'UNAVAILABLE', retryAfterSeconds: 7 },
  ],
  [
    (_asked, response) => refuse(response, 400, 'invalid_scope'),
    { reason: 'UNAUTHENTICATED', message: expect.stringContaining('invalid_scope') },
  ],
  [() => ({ ...granted, token_type: 'DPoP' }), { message: expect.stringContaining('"DPoP"') }],
])('an answer with no usable token is explained (%#)', async (token, expected) => {
  const { issuer, asked } = await provider({ token });
  await expect((await agentFor({ issuer })).getTask('t')).rejects.toMatchObject(expected);
  expect(asked).toHaveLength(1);
});

test.each(['BearerToken', 'JWT'])('a token of the type %s is a bearer token', async (token_type) => {
  const { issuer } = await provider({ token: () => ({ ...granted, token_type }) });
  expect((await (await agentFor({ issuer })).getTask('t')).id).toBe('t');
});

test('the gateway and the command line say what the token is for', async () => {
  const { issuer, tokenUrl, asked } = await provider({ token: () => ({ ...granted, expires_in: 600 }) });
  const { url } = await start((task) => task.caller.id);
  const target = { audience: 'desk', resource: 'urn:desk' };
  const oauth = { ...client, issuer, scopes: ['a', 'b'], ...target };
  const gateway = await start(undefined, { agents: { far: { url, oauth } } });
  await (await connect(`${gateway.url}/agents/far`, { bearer: TOKENS.alice })).send('x');
  const { stdout } = await tasuki([
    ...['send', url, 'x', '--oauth-client', `${client.clientId}:${client.clientSecret}`],
    ...['--oauth-token-url', tokenUrl, '--oauth-scope', 'a', '--oauth-scope', 'b'],
    ...['--oauth-audience', 'desk', '--oauth-resource', 'urn:desk'],
  ]);
  expect(stdout).toContain('bob');
  expect(asked).toEqual(Array(2).fill({ ...inHeader, scope: 'a b', ...target }));
});
