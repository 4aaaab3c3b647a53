import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';
import { overHttp } from './clients.ts';

const RECORDER = {
  'register.mjs': "import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);",
  'hooks.mjs': `import { appendFileSync } from 'node:fs';
    export const load = (url, context, next) => (appendFileSync('loaded', url + ' '), next(url, context));`,
};

test('a server loads the MCP SDK and the checker only when they are used', async () => {
  const cwd = tempFolder(RECORDER);
  const env = { NODE_OPTIONS: '--import ./register.mjs' };
  const server = await tasukiServe([join(ROOT, 'test/fixtures/agent.js')], { cwd, env });
  const token = readFileSync(join(cwd, '.tasuki/token'), 'utf8').trim();
  const loaded = () =>
    ['@modelcontextprotocol/', '/dist/check/'].map((path) =>
      readFileSync(join(cwd, 'loaded'), 'utf8').includes(path),
    );
  expect(loaded()).toEqual([false, false]);

  await overHttp(server, { token });
  expect(loaded()).toEqual([true, false]);

  await fetch(`${server.url}/console/api/check`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ agent: 'Fixture', readOnly: true }),
  });
  expect(loaded()).toEqual([true, true]);
});
