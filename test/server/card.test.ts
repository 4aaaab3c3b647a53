import { expect, test } from 'vitest';
import { start, TOKENS } from '../support/servers.ts';
import { http } from '../support/wire.ts';

const cardOf = ({ url }, options = {}) =>
  http(`${url}/.well-known/agent-card.json`, {
    ...options,
    headers: { authorization: undefined, ...options.headers },
  });

test('the card is public, and comes from the definition, the listeners and the verifiers', async () => {
  const skill = { id: 'book', name: 'Book', description: 'Books.', tags: ['travel'] };
  const server = await start(
    {
      skills: [{ ...skill, run: () => 'ok' }],
      extendedSkills: [{ ...skill, id: 'secret', run: () => 'ok' }],
    },
    { auth: { tokens: TOKENS, apiKeys: { carol: 'key' } } },
  );
  expect((await cardOf(server)).json).toEqual({
    name: 'Test agent',
    description: 'Does as the test says.',
    version: '1.0.0',
    supportedInterfaces: ['1.0', '0.3'].flatMap((protocolVersion) => [
      { url: `${server.url}/a2a/jsonrpc`, protocolBinding: 'JSONRPC', protocolVersion },
      { url: `${server.url}/a2a/rest`, protocolBinding: 'HTTP+JSON', protocolVersion },
      { url: new URL(server.url).host, protocolBinding: 'GRPC', protocolVersion },
    ]),
    capabilities: {
      streaming: true,
      pushNotifications: true,
      extendedAgentCard: true,
      extensions: ['schemas', 'files'].map((name) =>
        expect.objectContaining({ uri: `urn:tasuki:extension:${name}:v1` }),
      ),
    },
    securitySchemes: {
      bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } },
      apiKey: { apiKeySecurityScheme: { location: 'header', name: 'X-API-Key' } },
    },
    securityRequirements: [{ schemes: { bearer: { list: [] } } }, { schemes: { apiKey: { list: [] } } }],
    defaultInputModes: ['text/plain', 'application/json'],
    defaultOutputModes: ['text/plain', 'application/json'],
    skills: [skill],
  });
});

test('without authentication it declares no scheme and no extended card', async () => {
  const { json } = await cardOf(await start(() => 'ok', { auth: 'none' }));
  expect([json.securitySchemes, json.securityRequirements, json.capabilities.extendedAgentCard]).toEqual([
    undefined,
    undefined,
    false,
  ]);
});

test('it can be cached and revalidated', async () => {
  const server = await start(() => 'ok');
  const { headers } = await cardOf(server);
  const statusWith = async (conditions) => (await cardOf(server, { headers: conditions })).status;
  expect(headers.get('cache-control')).toBe('public, max-age=300');
  expect(await statusWith({ 'if-none-match': headers.get('etag') })).toBe(304);
  expect(await statusWith({ 'if-modified-since': headers.get('last-modified') })).toBe(304);
  expect(await statusWith({ 'if-none-match': '"other"' })).toBe(200);
  const head = await cardOf(server, { method: 'HEAD' });
  expect([head.status, head.headers.get('etag')]).toEqual([200, headers.get('etag')]);
});

test('publicUrl sets its addresses, and a forwarded header does not', async () => {
  const headers = { 'x-forwarded-host': 'forged.example' };
  const firstUrl = async (server) => (await cardOf(server, { headers })).json.supportedInterfaces[0].url;
  expect(await firstUrl(await start(() => 'ok', { publicUrl: 'https://agents.example.com/desk/' }))).toBe(
    'https://agents.example.com/desk/a2a/jsonrpc',
  );
  expect(await firstUrl(await start(() => 'ok'))).toMatch(/^http:\/\/127\.0\.0\.1:/);
});
