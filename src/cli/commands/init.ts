import { copyFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { asUsage, UsageError } from '../exit.ts';
import { print, shellWord } from '../output.ts';

const PACKAGE = fileURLToPath(new URL('../../..', import.meta.url));
const TEMPLATE = join(PACKAGE, 'template');

/** What each template imports. It gets the versions that Tasuki is tested with. */
const FRAMEWORKS: Record<string, string[]> = {
  ai: ['ai', '@ai-sdk/openai-compatible', 'zod'],
  langgraph: ['langchain', '@langchain/core', '@langchain/langgraph', '@langchain/openai', 'zod'],
  'openai-agents': ['@openai/agents', 'zod'],
};

/** Tasuki is on no registry, so the project depends on the copy that is running. */
function manifestFor(folder: string, imports: string[]): string {
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(PACKAGE, 'package.json'), 'utf8'));
  const versions = imports.map((name) => [name, devDependencies[name] ?? dependencies[name]]);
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
    dependencies: { ...Object.fromEntries(versions), tasuki: `file:${resolve(PACKAGE)}` },
    devDependencies: { '@types/node': devDependencies['@types/node'], jiti: dependencies.jiti },
  };
  return `${JSON.stringify(manifest, null, 2)}\n`;
}

export async function initCommand(folder: string, template: string): Promise<void> {
  const imports = FRAMEWORKS[template];
  const copied = {
    'agent.test.ts': join(imports ? 'model' : template, 'agent.test.ts'),
    'agent.ts': join(template, 'agent.ts'),
    'tsconfig.json': 'tsconfig.json',
  };
  const written = {
    'package.json': manifestFor(folder, imports ?? []),
    // Through a link, Tasuki would load its own copy of the framework and not the project's.
    ...(imports && { '.npmrc': 'install-links=true\n' }),
  };
  const taken = Object.keys({ ...copied, ...written }).filter((name) => existsSync(join(folder, name)));
  if (taken.length > 0)
    throw new UsageError(
      `${resolve(folder)} already has ${taken.join(', ')}. Name a new folder: tasuki init my-agent`,
    );
  await asUsage(() => mkdirSync(folder, { recursive: true }));
  for (const [name, from] of Object.entries(copied)) copyFileSync(join(TEMPLATE, from), join(folder, name));
  for (const [name, text] of Object.entries(written)) writeFileSync(join(folder, name), text);
  if (!existsSync(join(folder, '.gitignore')))
    writeFileSync(join(folder, '.gitignore'), 'node_modules/\n.tasuki/\n');
  const steps = [
    ...(folder === '.' ? [] : [`cd ${shellWord(folder)}`]),
    'npm install',
    'npm test',
    imports
      ? 'LLM_URL=<an OpenAI-compatible API> LLM_MODEL=<model> LLM_API_KEY=<key> npm run dev'
      : 'npm run dev',
  ];
  print(`Made an agent in ${resolve(folder)}. Next:\n${steps.map((step) => `  ${step}\n`).join('')}`);
}
