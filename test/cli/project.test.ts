import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch, tasuki, tasukiServe } from '../support/processes.ts';
import { closedUrl } from '../support/servers.ts';
import { http } from '../support/wire.ts';

test('init makes a project that installs, type-checks and passes its test, and overwrites nothing', {
  timeout: 120_000,
}, async () => {
  const cwd = join(tempFolder(), 'Tea room');
  expect((await tasuki(['init', cwd])).code).toBe(0);
  const inProject = (command, ...args) => launch(command, args, { cwd }).ended;
  // npm 10 builds a linked package in spite of --ignore-scripts, which would rewrite what other tests are running.
  const noScripts = ['--ignore-scripts', '--script-shell', 'true'];
  expect(await inProject('npm', 'install', '--prefer-offline', '--no-audit', ...noScripts)).toMatchObject({
    code: 0,
  });
  expect(await inProject(join(ROOT, 'node_modules/.bin/tsc'))).toMatchObject({ code: 0 });
  expect(await inProject('npm', 'test')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('pass 1'),
  });
  expect(await tasuki(['init'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('already has agent'),
  });
});

test('serve --watch starts again when an imported file changes, and outlives a mistake', async () => {
  const agent = `import { name } from './name.ts'; export default { name, description: 'd', version: '1', run: () => 'ok' };`;
  const cwd = tempFolder({ 'agent.ts': agent, 'name.ts': 'export const name = "First";' });
  const url = await closedUrl();
  const server = await tasukiServe(['agent.ts', '--watch', '--port', new URL(url).port], { cwd });
  onTestFinished(() => server.kill('SIGTERM'));
  const file = join(cwd, 'name.ts');
  const first = readFileSync(file, 'utf8');
  writeFileSync(file, 'export const = ;');
  await expect.poll(() => server.output.stderr).toContain('The server has stopped');
  writeFileSync(file, first.replace('First', 'Second'));
  await server.printed(/Second is listening/);
  expect((await http(`${url}/.well-known/agent-card.json`)).json.name).toBe('Second');
});
