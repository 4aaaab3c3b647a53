import { expect, test } from 'vitest';
import { parseCard, readCard } from './read-card.ts';

const supportedInterfaces = [
  { url: 'https://a.example/rpc', protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
];
const card = { name: 'Bücherei', supportedInterfaces };

test.each([
  { securityRequirements: [{ schemes: { o: { list: ['read'] }, k: {} } }] },
  { securityRequirements: [{ schemes: { o: ['read'], k: null } }] },
  { security_requirements: [{ o: ['read'], k: [] }] },
  { security: [{ o: ['read'], k: [] }] },
])('%j is read on the card and on a skill', (shape) => {
  const read = readCard({ ...card, ...shape, skills: [{ id: 's', ...shape }] });
  const expected = [{ schemes: { o: { list: ['read'] }, k: { list: [] } } }];
  expect([read.securityRequirements, read.skills[0].securityRequirements]).toEqual([expected, expected]);
});

test("a scheme is read in the JS SDK's in-memory form", () => {
  const clientCredentials = { tokenUrl: 'https://a.example/token', scopes: {} };
  const flows = { flow: { $case: 'clientCredentials', value: clientCredentials } };
  const securitySchemes = { o: { scheme: { $case: 'oauth2SecurityScheme', value: { flows } } } };
  expect(readCard({ ...card, securitySchemes }).securitySchemes).toEqual({
    o: { oauth2SecurityScheme: { flows: { clientCredentials } } },
  });
});

test('a standard binding is known in any case', () => {
  const loose = [{ ...supportedInterfaces[0], protocolBinding: ' jsonrpc ', protocolVersion: '1.0.1' }];
  expect(readCard({ ...card, supportedInterfaces: loose }).supportedInterfaces).toEqual(supportedInterfaces);
});

test('a 0.3 card is read as 1.0', () => {
  expect(
    readCard({
      name: 'Old',
      protocolVersion: '0.3.0',
      url: 'https://a.example/rpc',
      additionalInterfaces: [
        { url: 'https://a.example/rpc', transport: 'JSONRPC' },
        { url: 'https://a.example', transport: 'HTTP+JSON' },
      ],
      supportsAuthenticatedExtendedCard: true,
      securitySchemes: { k: { type: 'apiKey', in: 'query', name: 'key' } },
    }),
  ).toMatchObject({
    supportedInterfaces: [
      { ...supportedInterfaces[0], protocolVersion: '0.3' },
      { protocolBinding: 'HTTP+JSON', protocolVersion: '0.3' },
    ],
    capabilities: { extendedAgentCard: true },
    securitySchemes: { k: { apiKeySecurityScheme: { location: 'query', name: 'key' } } },
  });
});

test.each([
  ['<html>', 'is not usable JSON'],
  ['['.repeat(100), 'nested more than 64 deep'],
  ['{"name":"x"}', 'supportedInterfaces: is required'],
  [
    JSON.stringify({ ...card, skills: [{ id: 's', tags: 'a' }] }),
    'skills[0].tags: expected a list of strings',
  ],
])('%s is refused: %s', (json, words) => {
  expect(() => parseCard(json)).toThrow(words);
});
