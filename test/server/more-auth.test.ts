import { exportJWK, generateKeyPair } from 'jose';
import Provider from 'oidc-provider';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { callsOn, INTERFACES } from '../support/calls.ts';
import { authority } from '../support/certificates.ts';
import { cardWith, listed, mockServer, taskIn } from '../support/mock-agent.ts';
import { listenOnLoopback, start, TOKENS } from '../support/servers.ts';

const whoAmI = ({ caller: { id, scheme, scopes } }) => ({ id, scheme, scopes });
const seenAs = async (server, via, credentials) =>
  (await (await callsOn(server, via, credentials)).task('x')).artifacts[0].parts[0].data;
const refused = { reason: 'UNAUTHENTICATED' };

describe.each(INTERFACES.filter(({ version }) => version === '1.0'))('over $binding', (via) => {
  test('HTTP Basic', async () => {
    const server = await start(whoAmI, { auth: { basic: { jürgen: 'pass: wört', bob: 'other' } } });
    expect(
      await seenAs(server, via, { basic: { username: 'jürgen', password: 'pass: wört' } }),
    ).toMatchObject({ id: 'jürgen', scheme: 'basic' });
    await expect(
      seenAs(server, via, { basic: { username: 'bob', password: 'pass: wört' } }),
    ).rejects.toMatchObject(refused);
  });

  test('a custom verifier names the caller, refuses, or cannot tell', async () => {
    const verify = async ({ header }) =>
      ({ good: { id: 'dana', scopes: ['a'] }, broken: { id: 5 } })[header('X-Session')];
    const server = await start(whoAmI, {
      auth: {
        custom: {
          securityScheme: { apiKeySecurityScheme: { location: 'header', name: 'X-Session' } },
          verify,
        },
      },
    });
    expect(await seenAs(server, via, { apiKey: 'good' })).toEqual({
      id: 'dana',
      scheme: 'custom',
      scopes: ['a'],
    });
    await expect(seenAs(server, via, { apiKey: 'bad' })).rejects.toMatchObject(refused);
    await expect(seenAs(server, via, { apiKey: 'broken' })).rejects.toMatchObject({ reason: 'UNAVAILABLE' });
  });

  test('TLS, with a client certificate or a token', async () => {
    const [{ ca, caFile, tls, client }, stranger] = [await authority('Ours'), await authority('Theirs')];
    const listening = await start(whoAmI, {
      tls,
      auth: { tokens: TOKENS, mtls: { caFile, scopes: { erin: ['a'] } } },
    });
    expect(listening.url).toMatch(/^https:/);
    expect(await seenAs(listening, via, { tls: { ca, ...(await client('erin')) } })).toEqual({
      id: 'erin',
      scheme: 'mtls',
      scopes: ['a'],
    });
    expect(await seenAs(listening, via, { tls: { ca }, bearer: TOKENS.bob })).toMatchObject({ id: 'bob' });
    await expect(seenAs(listening, via, { tls: { ca } })).rejects.toMatchObject(refused);
    await expect(
      seenAs(listening, via, { tls: { ca, ...(await stranger.client('erin')) } }),
    ).rejects.toMatchObject(refused);
    await expect(seenAs(listening, via, { tls: { ca: stranger.ca } })).rejects.toMatchObject({
      reason: 'UNREACHABLE',
    });
  });
});

test('TLS files that cannot work are named at start', async () => {
  const { caFile, tls } = await authority('Ours');
  await expect(start(whoAmI, { auth: { mtls: { caFile } } })).rejects.toThrow('auth.mtls needs tls');
  await expect(start(whoAmI, { tls: { ...tls, keyFile: caFile } })).rejects.toThrow(
    'are not a PEM certificate and its key',
  );
});

describe('with an OpenID Connect provider', () => {
  const audience = 'https://desk.example';
  const client = { clientId: 'billing', clientSecret: 'p@ss w:rd+' };

  async function provider(accessTokenTTL = 600) {
    const { url, server } = await listenOnLoopback();
    const { privateKey } = await generateKeyPair('RS256', { extractable: true });
    const oidc = new Provider(url, {
      clients: [
        {
          client_id: client.clientId,
          client_secret: client.clientSecret,
          grant_types: ['client_credentials'],
          redirect_uris: [],
          response_types: [],
        },
      ],
      jwks: { keys: [await exportJWK(privateKey)] },
      ttl: { ClientCredentials: accessTokenTTL },
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        resourceIndicators: {
          defaultResource: () => audience,
          getResourceServerInfo: () => ({ scope: 'book other', accessTokenFormat: 'jwt' }),
        },
      },
    });
    const issued = [];
    oidc.on('client_credentials.issued', (token) => issued.push(token));
    server.on('request', oidc.callback());
    return { issuer: url, issued };
  }

  const agent = { scopes: ['book'], run: whoAmI };

  test.each(INTERFACES)(
    'the client gets a token with the scopes that the card requires, over $binding $version',
    async (via) => {
      const { issuer } = await provider();
      const server = await start(agent, { auth: { oidc: { issuer, audience } } });
      expect(await seenAs(server, via, { oauth: { ...client, issuer } })).toEqual({
        id: 'billing',
        scheme: 'jwt',
        scopes: ['book'],
      });
      await expect(seenAs(server, via, { oauth: { ...client, issuer, scopes: ['other'] } })).rejects.toThrow(
        'lacks the scope: book',
      );
    },
  );

  test("the client asks for a skill's scope once it needs it", async () => {
    const { issuer } = await provider();
    const skills = [{ id: 'more', name: 'More', description: 'More.', scopes: ['other'], run: whoAmI }];
    const { url } = await start({ ...agent, skills }, { auth: { oidc: { issuer, audience } } });
    const desk = await connect(url, { oauth: { ...client, issuer } });
    const scopesWith = async (skill) =>
      (await desk.send('x', { skill })).task.artifacts[0].parts[0].data.scopes;
    expect([await scopesWith(undefined), await scopesWith('more')]).toEqual([['book'], ['book', 'other']]);
  });

  test('calls share a token, and get another before it expires', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => vi.useRealTimers());
    const { issuer, issued } = await provider(2);
    const { url } = await start(agent, {
      auth: { jwt: { issuer, audience, jwksUrl: `${issuer}/jwks`, tokenUrl: `${issuer}/token` } },
    });
    const desk = await connect(url, { oauth: client, trustedOrigins: [issuer] });
    await Promise.all([desk.send('a'), desk.send('b')]);
    expect(issued).toHaveLength(1);
    vi.setSystemTime(Date.now() + 1100);
    await desk.send('c');
    expect(issued).toHaveLength(2);
  });

  test('the secret does not go to a provider that only the card names, and a wrong one is explained', async () => {
    const { issuer, issued } = await provider();
    const { url } = await start(agent, { auth: { oidc: { issuer, audience } } });
    await expect((await connect(url, { oauth: client })).send('x')).rejects.toMatchObject({
      reason: 'UNTRUSTED_ORIGIN',
    });
    await expect(
      (await connect(url, { oauth: { ...client, issuer, clientSecret: 'wrong' } })).send('x'),
    ).rejects.toThrow('invalid_client');
    expect(issued).toEqual([]);
  });

  test('a token that is refused is replaced, once', async () => {
    const { issuer, issued } = await provider();
    const { url, requests } = await mockServer((_request, response) =>
      requests.length === 2 ? taskIn('WORKING') : response.writeHead(401).end(),
    );
    const desk = await connect(cardWith([listed(url, 'HTTP+JSON')]), { oauth: { ...client, issuer } });
    await desk.getTask('t');
    expect(issued).toHaveLength(2);
    await expect(desk.getTask('t')).rejects.toMatchObject(refused);
    expect(requests).toHaveLength(4);
  });
});

test.each([
  [[{ key: [] }, { bearer: [] }], ['x-key']],
  [[{ cert: [], key: [] }, { basic: [] }], ['authorization Basic']],
  [[{ bearer: [], key: [] }], ['authorization Bearer', 'x-key']],
])('for the requirements %j the client sends only %j', async (security, expected) => {
  const { url, requests } = await mockServer(() => taskIn('WORKING'));
  const securitySchemes = {
    key: { type: 'apiKey', in: 'header', name: 'X-Key' },
    bearer: { type: 'http', scheme: 'bearer' },
    basic: { type: 'http', scheme: 'Basic' },
    cert: { type: 'mutualTLS' },
  };
  const credentials = { bearer: 'b', apiKey: 'k', basic: { username: 'u', password: 'p' } };
  await (
    await connect(cardWith([listed(url, 'HTTP+JSON')], { securitySchemes, security }), credentials)
  ).getTask('t');
  const { authorization, 'x-key': key } = requests[0].headers;
  expect(
    [authorization && `authorization ${authorization.split(' ')[0]}`, key && 'x-key'].filter(Boolean),
  ).toEqual(expected);
});
