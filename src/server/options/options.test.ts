import { expect, test } from 'vitest';
import { configJsonSchema } from './json-schema.ts';
import { readOptions, serveSchema } from './options.ts';

test('the published JSON Schema is current; `npm run generate` writes it', async () => {
  await expect(`${JSON.stringify(configJsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    '../../../schema/tasuki.schema.json',
  );
});

test('the defaults are loopback, a file, and recovery within 15 s', () => {
  expect(readOptions(serveSchema, {})).toMatchObject({
    host: '127.0.0.1',
    port: 4100,
    store: '.tasuki/tasuki.db',
    leaseMs: 10_000,
  });
});

test.each([
  [{ limits: { part: 1 } }, 'limits: unknown key "part"'],
  [{ auth: { token: { a: 'b' } } }, 'auth: unknown key "token"'],
  [{ auth: {} }, 'auth: needs a way to authenticate'],
  [{ auth: false }, 'auth: expected "none"'],
  [{ auth: { tokens: { alice: undefined } } }, 'auth.tokens.alice: is required'],
  [{ auth: { tokens: { alice: '' } } }, 'auth.tokens.alice: must be printable'],
  [{ auth: { tokens: { alice: 'same', bob: 'same' } } }, 'auth.tokens.bob: has the same secret as "alice"'],
  [{ auth: { jwt: { issuer: 'i', jwksUrl: 'https://i.example' } } }, 'auth.jwt.audience: is required'],
  [{ publicUrl: 'agents.example.com' }, 'publicUrl: expected an http'],
  [{ port: 70_000 }, 'port: expected a whole number from 0 to 65535'],
])('%j is refused: %s', (options, words) => {
  expect(() => readOptions(serveSchema, options)).toThrow(words);
});
