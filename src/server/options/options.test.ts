import { expect, test } from 'vitest';
import * as z from 'zod';
import { configFileSchema, readOptions, serveSchema } from './options.ts';

const REFERENCE = { type: 'string', pattern: '\\$\\{\\w+' } as const;

/** The JSON Schema of the configuration file. Any single value may be a `${NAME}` reference. */
function configJsonSchema(): object {
  const schema = z.toJSONSchema(configFileSchema, { io: 'input', target: 'draft-7' });
  return JSON.parse(JSON.stringify({ ...schema, title: 'Tasuki configuration' }), (_key, node) => {
    const isNarrow =
      ['integer', 'boolean'].includes(node?.type) || (node?.type === 'string' && (node.enum || node.format));
    if (!isNarrow) return node;
    const { description, default: fallback, ...value } = node;
    return { description, default: fallback, anyOf: [value, REFERENCE] };
  });
}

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
