import { expect, test } from 'vitest';
import { CURRENT_DIALECT } from '../dialect.ts';
import { readCard } from '../read-card.ts';
import { readResult } from '../read-result.ts';
import { JSON_DIALECT } from '../v0_3/json-dialect.ts';
import { readPeerCard } from './repair-card.ts';
import { repairResult } from './repair-result.ts';

const read = (fields, dialect = CURRENT_DIALECT) =>
  readResult(
    'GetTask',
    repairResult('GetTask', { id: 't', status: { state: 'completed' }, ...fields }, dialect),
  );
const partsRead = (part, dialect) =>
  read({ artifacts: [{ artifactId: 'a', parts: [part] }] }, dialect).artifacts[0].parts;

test.each([
  ['2026-03-04T05:06:07.123456', '2026-03-04T05:06:07.123Z'],
  ['2026-03-04 05:06:07+0200', '2026-03-04T03:06:07.000Z'],
  ['2026-03-04T05:06:07+00:00Z', '2026-03-04T05:06:07.000Z'],
  ['tomorrow', undefined],
  [1772600767, undefined],
])('the timestamp %s becomes %s', (timestamp, expected) => {
  expect(read({ status: { state: 3, timestamp } }).status).toEqual({
    state: 'TASK_STATE_COMPLETED',
    timestamp: expected,
  });
});

test.each([
  [{ kind: 'file', file: { bytes: 'AP8Q', name: 'a.bin' } }, [{ raw: 'AP8Q', filename: 'a.bin' }]],
  [{ file: { fileWithUri: 'u', mimeType: 'a/b' } }, [{ url: 'u', mediaType: 'a/b' }]],
  [{ raw: 'AP8Q', media_type: 'a/b', text: '', data: null }, [{ raw: 'AP8Q', mediaType: 'a/b' }]],
  [{ data: { data: 1 } }, [{ data: { data: 1 } }]],
  [{ data: null }, [{ data: null }]],
  [{ text: '' }, [{ text: '' }]],
  ['tea', [{ text: 'tea' }]],
  [{ kind: 'text' }, []],
])('the part %j is read in either version', (part, expected) => {
  expect([partsRead(part, CURRENT_DIALECT), partsRead(part, JSON_DIALECT)]).toEqual([expected, expected]);
});

test.each([
  [{ status: { state: 'done' } }, 'status.state'],
  [{ artifacts: [{ parts: [{ kind: 'video', video: 'v' }] }] }, 'artifacts[0].parts[0]'],
  [{ artifacts: [{ parts: [{ text: 'a', raw: 'AA==' }] }] }, 'artifacts[0].parts[0]'],
  [{ artifacts: [{ artifactId: 'a', text: 'Red fox' }] }, 'artifacts[0].parts'],
  [{ status: { state: 'completed', message: { text: 'Red fox' } } }, 'status.message'],
  [{ history: [{ role: 'agent', parts: [{ raw: '!' }] }] }, 'history[0].parts[0]'],
])("%j has no clear meaning, and the error names the agent's field", (fields, path) => {
  expect(() => read(fields)).toThrow(`The agent's answer to GetTask is not valid: ${path}`);
});

test('a flawed history does not cost the artifacts, and a message with no id gets the same one each time', () => {
  const fields = {
    artifacts: [{ parts: [{ text: 'a' }] }],
    history: [{ parts: [{ raw: '!' }] }, { role: 'user', parts: ['b'] }],
  };
  expect(read(fields)).toMatchObject({
    artifacts: [{ parts: [{ text: 'a' }] }],
    history: [{ role: 'ROLE_USER' }],
  });
  expect(read(fields)).toEqual(read(fields));
});

const url = 'https://a.example/rpc';
const bearer = { securitySchemes: { Bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } } } };

test.each([
  [
    { preferredTransport: 'REST' },
    { supportedInterfaces: [{ protocolBinding: 'HTTP+JSON', protocolVersion: '0.3' }] },
  ],
  [
    { supportedInterfaces: [{}, { url, protocolBinding: 'json-rpc', protocolVersion: 1 }] },
    { supportedInterfaces: [{ protocolBinding: 'JSONRPC', protocolVersion: '1.0' }] },
  ],
  [
    { capabilities: ['streaming', 'push_notifications', 'search'] },
    { capabilities: { streaming: true, pushNotifications: true } },
  ],
  [
    { capabilities: { streaming: 'True', pushNotifications: 'false' } },
    { capabilities: { streaming: true, pushNotifications: false } },
  ],
  [
    { skills: [{ name: 'Book', tags: 'trips', examples: [{}] }, 'Pay'] },
    { skills: [{ id: 'Book', tags: ['trips'] }, { id: 'Pay' }] },
  ],
  [
    { provider: 'Acme', version: 2, iconUrl: {} },
    { provider: { organization: 'Acme' }, version: '2' },
  ],
  [
    { authentication: { schemes: ['Bearer'] } },
    { ...bearer, securityRequirements: [{ schemes: { Bearer: { list: [] } } }] },
  ],
  [
    { authentication: { schemes: ['apiKey'], apiKeyHeader: 'X-Key' } },
    { securitySchemes: { apiKey: { apiKeySecurityScheme: { location: 'header', name: 'X-Key' } } } },
  ],
  [
    { securitySchemes: { k: { type: 'apiKey' } }, security: { k: [] } },
    { securitySchemes: { k: {} }, securityRequirements: [{ schemes: { k: { list: [] } } }] },
  ],
])('a card with %j is read', (fields, expected) => {
  expect(readPeerCard({ name: 'Hand-made', url, ...fields })).toMatchObject(expected);
});

test('a sound card is read as the strict reader reads it, and one with no address or a garbled requirement is refused', () => {
  const skills = [{ id: 's', name: 'S', description: 'd', tags: ['t'], security: [{ Bearer: ['read'] }] }];
  const capabilities = {
    streaming: false,
    extensions: [{ uri: 'urn:x', required: false, params: { a: 1 } }],
  };
  const card = {
    name: 'Sound',
    url,
    skills,
    capabilities,
    supportsAuthenticatedExtendedCard: true,
    ...bearer,
  };
  expect(readPeerCard(card)).toEqual(readCard(card));
  expect(() => readPeerCard({ name: 'Nowhere' })).toThrow('supportedInterfaces: is required');
  expect(() => readPeerCard({ ...card, security: 'yes' })).toThrow('securityRequirements');
});
