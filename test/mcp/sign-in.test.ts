import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { exportJWK, generateKeyPair } from 'jose';
import Provider from 'oidc-provider';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { NEW, OLD, overHttp } from './clients.ts';

const whoAmI = ({ caller }) => `${caller.id}: ${caller.scopes.toSorted().join(' ')}`;
const skill = (id, members) => ({ id, name: id, description: id, scopes: [id], run: whoAmI, ...members });
const desk = {
  scopes: ['book'],
  run: whoAmI,
  skills: [skill('refund')],
  extendedSkills: [skill('audit', { input: z.object({}) })],
};
const SCOPES = ['book', 'refund', 'audit'];

/** A real provider, which knows the host and at which Ada agrees to whatever it asks. */
async function provider(clientMetadata) {
  const { url, server } = await listenOnLoopback();
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const oidc = new Provider(url, {
    jwks: { keys: [await exportJWK(privateKey)] },
    clients: [{ client_id: 'host', ...clientMetadata }],
    ttl: { Interaction: 600, Grant: 600, Session: 600, AccessToken: 600 },
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    features: {
      devInteractions: { enabled: false },
      resourceIndicators: {
        getResourceServerInfo: () => ({
          scope: SCOPES.join(' '),
          audience: 'desk',
          accessTokenFormat: 'jwt',
        }),
      },
    },
  });
  const answer = oidc.callback();
  server.on('request', async (request, response) => {
    if (!request.url.startsWith('/interaction/')) return answer(request, response);
    const { params } = await oidc.interactionDetails(request, response);
    const grant = new oidc.Grant({ accountId: 'ada', clientId: params.client_id });
    grant.addResourceScope(params.resource, params.scope);
    const result = { login: { accountId: 'ada' }, consent: { grantId: await grant.save() } };
    await oidc.interactionFinished(request, response, result);
  });
  return url;
}

/** Follows redirects with cookies, as a browser does, and gives the query that the host gets back. */
async function browse(start, callback) {
  const cookies = new Map();
  for (let url = start; ; ) {
    if (url.href.startsWith(callback)) return url.searchParams;
    const cookie = [...cookies.values()].join('; ');
    const { headers } = await fetch(url, { redirect: 'manual', headers: { cookie } });
    for (const line of headers.getSetCookie()) cookies.set(line.split('=')[0], line.split(';')[0]);
    expect(headers.has('location')).toBe(true);
    url = new URL(headers.get('location'), url);
  }
}

/** What a host keeps for the official client. `consents` has the addresses that its user was sent to. */
function hostStorage(redirectUrl) {
  const storage = {
    redirectUrl,
    clientMetadata: {
      redirect_uris: [redirectUrl],
      grant_types: ['authorization_code'],
      token_endpoint_auth_method: 'none',
    },
    clientInformation: () => ({ client_id: 'host' }),
    consents: [],
    redirectToAuthorization: (url) => void storage.consents.push(url),
  };
  for (const name of ['tokens', 'codeVerifier', 'discoveryState']) {
    storage[name] = () => undefined;
    storage[`save${name[0].toUpperCase()}${name.slice(1)}`] = (value) => {
      storage[name] = () => value;
    };
  }
  return storage;
}

async function signingIn(revision = OLD) {
  const authProvider = hostStorage((await listenOnLoopback()).url);
  const issuer = await provider(authProvider.clientMetadata);
  const server = await start(desk, { auth: { oidc: { issuer, audience: 'desk' } } });
  const newTransport = () =>
    new StreamableHTTPClientTransport(new URL(`${server.url}/mcp`), { authProvider });
  const open = async (transport) => {
    const options = revision === NEW ? { versionNegotiation: { mode: { pin: NEW } } } : {};
    const client = new Client({ name: 'test', version: '1' }, options);
    onTestFinished(() => client.close());
    await client.connect(transport);
    return client;
  };
  const consent = async (transport) =>
    transport.finishAuth(await browse(authProvider.consents.at(-1), authProvider.redirectUrl));

  const first = newTransport();
  await expect(open(first)).rejects.toThrow('Unauthorized');
  await consent(first);
  const transport = newTransport();
  return { server, authProvider, client: await open(transport), consent: () => consent(transport) };
}

test.each([NEW, OLD])(
  'a %s host signs its user in, and again for a scope that it lacks',
  async (revision) => {
    const { server, authProvider, client, consent } = await signingIn(revision);
    expect(authProvider.consents[0].searchParams.get('resource')).toBe(`${server.url}/mcp`);
    const call = async (name, input) =>
      (await client.callTool({ name, arguments: input })).structuredContent.text;
    expect(await call('ask_test_agent', { message: 'x', skill: 'refund' })).toBe('ada: book refund');

    await expect(call('test_agent__audit', {})).rejects.toThrow();
    await consent();
    expect(await call('test_agent__audit', {})).toBe('ada: audit book refund');
    expect(authProvider.consents).toHaveLength(2);
  },
);

const post = ({ url }, headers, params = { name: 'ask_test_agent', arguments: { message: 'x' } }) =>
  fetch(`${url}/mcp`, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      ...headers,
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params }),
  });

test('a token that lacks a scope gets 403, with the scopes to ask for', async () => {
  const { server, authProvider } = await signingIn();
  const token = authProvider.tokens().access_token;
  const params = { name: 'ask_test_agent', arguments: { message: 'x', skill: 'audit' } };
  const { status, headers } = await post(server, { authorization: `Bearer ${token}` }, params);
  expect([status, headers.get('www-authenticate')]).toEqual([
    403,
    expect.stringMatching(/resource_metadata=".*", error="insufficient_scope", scope="book refund audit"$/),
  ]);

  const { issuers } = server.services.access.authenticator;
  const vault = await start(
    { scopes: ['vault'], run: whoAmI },
    { auth: { oidc: { issuer: issuers[0], audience: 'desk' } } },
  );
  expect((await post(vault, { authorization: `Bearer ${token}` })).status).toBe(403);
  await expect(overHttp(vault, { token, revision: OLD })).rejects.toThrow('vault');
});

test('the metadata has the public address, and is absent without a provider', async () => {
  const { url: issuer } = await listenOnLoopback();
  const publicUrl = 'https://agents.example/desk';
  const server = await start(desk, {
    publicUrl,
    auth: { apiKeys: { a: 'b' }, oidc: { issuer, audience: 'desk' } },
  });
  const path = '/.well-known/oauth-protected-resource/mcp';
  expect((await post(server, {})).headers.get('www-authenticate')).toBe(
    `Bearer realm="a2a", resource_metadata="${publicUrl}${path}", ApiKey realm="a2a", header="X-API-Key"`,
  );
  expect(await (await fetch(server.url + path)).json()).toEqual({
    resource: `${publicUrl}/mcp`,
    authorization_servers: [issuer],
    bearer_methods_supported: ['header'],
    scopes_supported: ['book', 'refund'],
  });
  expect((await fetch((await start(whoAmI)).url + path)).status).toBe(404);
});

test('a foreign page gets 403, even with a token', async () => {
  const server = await start(whoAmI, { allowedOrigins: ['https://app.example'] });
  const statusFrom = async (origin) =>
    (await post(server, { origin, authorization: `Bearer ${TOKENS.bob}` })).status;
  const origins = ['https://other.example', 'null', 'https://app.example', server.url];
  expect(await Promise.all(origins.map(statusFrom))).toEqual([403, 403, 200, 200]);
});
