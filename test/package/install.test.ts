import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch, tasukiServe } from '../support/processes.ts';

async function run(cwd, command, ...args) {
  const { code, stdout, stderr } = await launch(command, args, { cwd }).ended;
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

/** The working tree as a repository of its own, so that the test sees changes that are not committed. */
async function copyOfRepository() {
  const copy = tempFolder();
  const tracked = await run(ROOT, 'git', 'ls-files', '--cached', '--others', '--exclude-standard');
  // File by file, since other tests make and remove ignored folders meanwhile.
  for (const path of tracked.trim().split('\n')) {
    if (!path.startsWith('test/') && existsSync(join(ROOT, path))) cpSync(join(ROOT, path), join(copy, path));
  }
  await run(copy, 'git', 'init');
  await run(copy, 'git', 'add', '.');
  await run(copy, 'git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Copy');
  return copy;
}

/** Packs what the test run has built. `npm pack` in the checkout would build again, under the other tests' feet. */
async function tarball() {
  const folder = tempFolder();
  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const source = tempFolder({ 'package.json': JSON.stringify(manifest) });
  for (const name of manifest.files) cpSync(join(ROOT, name), join(source, name), { recursive: true });
  await run(source, 'npm', 'pack', '--pack-destination', folder);
  return join(folder, readdirSync(folder)[0]);
}

const AGENT = `
  import { defineAgent } from 'tasuki';
  import { A2AError } from 'tasuki/client';
  export default defineAgent({
    name: 'Installed', description: 'Runs from a package.', version: '1',
    reply({ text }) { if (text === 'lost') throw new A2AError('TASK_NOT_FOUND', 'Gone'); return undefined; },
    run: (task): string => task.text.toUpperCase(),
  });`;

const CALLER = `
  import { A2AError } from 'tasuki';
  import { connect, textOf } from 'tasuki/client';
  const agent = await connect(String(process.argv[2]), { bearer: process.argv[3] });
  const { task } = await agent.send('tea');
  const code = await agent.send('lost').catch((error) => error instanceof A2AError && error.code);
  console.log(textOf(task?.artifacts?.[0]), String(code));`;

test.each([
  ['a tarball, with no scripts', async () => [await tarball(), '--ignore-scripts']],
  ['a git URL', async () => [`git+${pathToFileURL(await copyOfRepository())}`]],
])(
  'installed from %s, it type-checks and serves a .ts agent',
  { timeout: 600_000 },
  async (_source, source) => {
    const cwd = tempFolder({ 'package.json': '{"type":"module"}', 'agent.ts': AGENT, 'caller.ts': CALLER });
    await run(cwd, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...(await source()));
    const types = ['--typeRoots', join(ROOT, 'node_modules/@types'), '--types', 'node'];
    await run(
      cwd,
      join(ROOT, 'node_modules/.bin/tsc'),
      '--strict',
      '--module',
      'nodenext',
      '--outDir',
      'out',
      ...types,
      'agent.ts',
      'caller.ts',
    );

    const { url } = await tasukiServe(['agent.ts'], { cwd, cli: join(cwd, 'node_modules/.bin/tasuki') });
    const token = readFileSync(join(cwd, '.tasuki/token'), 'utf8');
    expect(await run(cwd, process.execPath, 'out/caller.js', url, token)).toBe('TEA -32001\n');

    // The new project links to the installed copy, so npm runs `prepare` there, with no source and no compiler.
    await run(cwd, join(cwd, 'node_modules/.bin/tasuki'), 'init', 'made');
    await run(join(cwd, 'made'), 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund');
    await run(join(cwd, 'made'), 'npm', 'test');
  },
);
