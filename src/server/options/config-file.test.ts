// biome-ignore-all lint/suspicious/noTemplateCurlyInString: they are the file's own references
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { tempFolder } from '../../../test/support/folders.ts';
import { readConfigFile } from './config-file.ts';

const fileWith = (content) => join(tempFolder({ 'tasuki.yaml': content }), 'tasuki.yaml');
const read = (content, env = {}) => readConfigFile(fileWith(content), env);

test.each([
  ['YAML', 'port: 8080\nversions: [1.0]\nauth:\n  tokens: { alice: 007 }\n'],
  [
    'YAML from Windows',
    '\ufeffport: "8080"\r\nversions: 1.0\r\npublicUrl:\r\nauth:\r\n  tokens:\r\n    alice: 007 \r\n',
  ],
  [
    'JSON with tabs',
    '{\n\t"$schema": "x",\n\t"port": 8080,\n\t"versions": ["1.0"],\n\t"auth": {"tokens": {"alice": "007"}}\n}',
  ],
  ['YAML with CR endings', 'port: 8080\rversions: [1.0]\rauth:\r  tokens: { alice: 007 }\r'],
  ['references', 'port: ${PORT:-8080}\nversions: ["1.0"]\nauth:\n  tokens:\n    alice: ${TOKEN}'],
])('%s gives the same options', (_form, content) => {
  expect(read(content, { TOKEN: '007\n' })).toMatchObject({
    port: 8080,
    versions: ['1.0'],
    auth: { tokens: { alice: { secret: '007' } } },
  });
});

test('a variable adds no structure, and $${ is no reference', () => {
  expect(read('host: ${HOST}', { HOST: 'a\nauth: none' })).not.toHaveProperty('auth');
  expect(read('host: $${HOST}').host).toBe('${HOST}');
});

test('a path is relative to the file', () => {
  const file = fileWith('store: data/tasks.db');
  expect(readConfigFile(file).store).toBe(join(dirname(file), 'data/tasks.db'));
});

test.each([
  ['port: 1\nhost: ${NOPE}', 'line 2: the environment variable NOPE is not set'],
  ['port: 1\nport: 2', 'line 2: Map keys must be unique'],
  ['auth:\n  tokens: { alice: ${TOKEN} }', 'put a reference in quotes'],
  ['auth:\n  tokens:\n    bob: b\n    alice:\n', 'auth.tokens.alice'],
  ['- port', 'expected object'],
  [Buffer.from('port: 1', 'utf16le').fill(0xff, 0, 1), 'utf-8'],
])('%j is refused: %s', (content, words) => {
  expect(() => read(content)).toThrow(words);
});

test('a syntax error shows no secret', () => {
  expect(() => read('auth:\n  tokens:\n    alice: "hunter2\n')).toThrow(/^(?!.*hunter2).*line \d/s);
});
