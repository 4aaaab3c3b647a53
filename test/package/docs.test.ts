import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { readConfigFile } from '../../src/server/options/config-file.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch, tasukiServe } from '../support/processes.ts';

// Compiling the samples is slow on a busy machine.
vi.setConfig({ testTimeout: 90_000 });

const PAGES = ['.', 'docs', 'examples'].flatMap((folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name)),
);
const textOf = (page) => readFileSync(join(ROOT, page), 'utf8');

/** The code blocks in one language, by a file name that tells where each is from. */
function samples(language) {
  return Object.fromEntries(
    PAGES.flatMap((page) =>
      [...textOf(page).matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\``, 'gm'))].map(
        ([, code], index) => [`${page.replace('/', '-')}-${index}.${language}`, code],
      ),
    ),
  );
}

function projectWith(files) {
  const folder = tempFolder({ 'package.json': '{"type":"module"}', ...files });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/tasuki'));
  for (const scope of ['@types', '@a2a-js', '@ai-sdk', '@langchain', '@openai', 'ai', 'langchain', 'zod'])
    symlinkSync(join(ROOT, 'node_modules', scope), join(folder, 'node_modules', scope));
  return folder;
}

test('every TypeScript sample and example type-checks, and types are inferred as they should be', async () => {
  const compilerOptions = {
    strict: true,
    module: 'nodenext',
    types: ['node'],
    noEmit: true,
    skipLibCheck: true,
    allowImportingTsExtensions: true,
  };
  const tsconfig = JSON.stringify({
    compilerOptions,
    include: ['.', join(ROOT, 'examples'), join(ROOT, 'test/package/types')],
  });
  const cwd = projectWith({ ...samples('ts'), 'tsconfig.json': tsconfig });
  expect(await launch(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd }).ended).toMatchObject({
    stdout: '',
    code: 0,
  });
});

test("the README's client books a flight with the README's agent", async () => {
  const { 'README.md-0.ts': agent, 'README.md-1.ts': client } = samples('ts');
  const cwd = projectWith({ 'agent.ts': agent });
  const { url } = await tasukiServe(['agent.ts'], { cwd });
  const env = { TASUKI_BEARER: readFileSync(join(cwd, '.tasuki/token'), 'utf8') };
  const input = client.replace('http://127.0.0.1:4100', url);
  const { stdout } = await launch(process.execPath, ['--input-type=module'], { cwd, env, input }).ended;
  expect(stdout).toMatch(/^From where to where\?[\s\S]*TASK_STATE_COMPLETED/);
});

test.each(Object.entries(samples('yaml')))('%s is a valid configuration', (name, yaml) => {
  const env = new Proxy(
    {},
    { get: (_env, variable) => (variable === 'PORT' ? undefined : String(variable).padEnd(43, 'x')) },
  );
  expect(() => readConfigFile(join(tempFolder({ [name]: yaml }), name), env)).not.toThrow();
});

test.each(PAGES)('the links in %s lead somewhere', (page) => {
  const slug = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const broken = [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(
    ([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(ROOT, target))) return true;
      return (
        anchor && ![...textOf(target).matchAll(/^#+ (.*)$/gm)].some(([, heading]) => slug(heading) === anchor)
      );
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});
