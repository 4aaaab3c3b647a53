import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { asUsage, UsageError } from '../exit.ts';
import { print, shellWord } from '../output.ts';

const PACKAGE = fileURLToPath(new URL('../../..', import.meta.url));
const TEMPLATE = join(PACKAGE, 'template');

/** Tasuki is on no registry, so the project depends on the copy that is running. */
function manifestFor(folder: string): string {
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(PACKAGE, 'package.json'), 'utf8'));
  const manifest = {
    name:
      basename(resolve(folder))
        .toLowerCase()
        .replace(/[^a-z\d]+/g, '-')
        .replace(/^-|-$/g, '') || 'agent',
    private: true,
    type: 'module',
    scripts: {
      start: 'tasuki serve agent.ts',
      dev: 'tasuki serve agent.ts --watch',
      test: 'jiti agent.test.ts',
    },
    dependencies: { tasuki: `file:${resolve(PACKAGE)}` },
    devDependencies: { '@types/node': devDependencies['@types/node'], jiti: dependencies.jiti },
  };
  return `${JSON.stringify(manifest, null, 2)}\n`;
}

export async function initCommand(folder: string): Promise<void> {
  const copied = readdirSync(TEMPLATE);
  const taken = [...copied, 'package.json'].filter((name) => existsSync(join(folder, name)));
  if (taken.length > 0)
    throw new UsageError(
      `${resolve(folder)} already has ${taken.join(', ')}. Name a new folder: tasuki init my-agent`,
    );
  await asUsage(() => mkdirSync(folder, { recursive: true }));
  for (const name of copied) copyFileSync(join(TEMPLATE, name), join(folder, name));
  writeFileSync(join(folder, 'package.json'), manifestFor(folder));
  if (!existsSync(join(folder, '.gitignore')))
    writeFileSync(join(folder, '.gitignore'), 'node_modules/\n.tasuki/\n');
  const steps = [
    ...(folder === '.' ? [] : [`cd ${shellWord(folder)}`]),
    'npm install',
    'npm test',
    'npm run dev',
  ];
  print(`Made an agent in ${resolve(folder)}. Next:\n${steps.map((step) => `  ${step}\n`).join('')}`);
}
