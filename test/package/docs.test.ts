import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { readConfigFile } from '../../src/server/options/config-file.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch } from '../support/processes.ts';

// Compiling the samples is slow on a busy machine.
vi.setConfig({ testTimeout: 90_000 });

const PAGES = ['.', 'docs', 'examples'].flatMap((folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name)),
);
const textOf = (page) => readFileSync(join(ROOT, page), 'utf8');

/** The code blocks in one language, by file name. A block may give its name after the language, or is named after its page. */
function samples(language, pages = PAGES) {
  const block = new RegExp(`^\`\`\`${language}(?: (\\S+))?\\n([^]*?)^\`\`\``, 'gm');
  return Object.fromEntries(
    pages.flatMap((page) =>
      [...textOf(page).matchAll(block)].map(([, name, code], index) => [
        name ?? `${page.replaceAll('/', '-')}-${index}.${language}`,
        code,
      ]),
    ),
  );
}

function projectWith(files) {
  const folder = tempFolder({ 'package.json': '{"type":"module"}', ...files });
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(ROOT, join(folder, 'node_modules/tasuki'));
  for (const scope of [
    '@types',
    '@a2a-js',
    '@ai-sdk',
    '@langchain',
    '@openai',
    'ai',
    'express',
    'langchain',
    'zod',
  ])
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
  const cwd = projectWith({
    ...samples('ts'),
    'names.d.ts': textOf('test/package/sample-names.d.ts'),
    'tsconfig.json': tsconfig,
  });
  expect(await launch(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd }).ended).toMatchObject({
    stdout: '',
    code: 0,
  });
});

test("the tutorial's agent passes the tutorial's test", async () => {
  const cwd = projectWith(samples('ts', ['docs/tutorial.md']));
  const jiti = join(ROOT, 'node_modules/.bin/jiti');
  const { code, stdout } = await launch(jiti, ['agent.test.ts'], { cwd, env: { PAY_MS: '0' } }).ended;
  expect(stdout.match(/^\[\w+\] \w+/gm)).toEqual([
    '[model] lookUp',
    '[model] refund',
    '[pay] A1',
    '[pay] A1',
    '[model] answer',
  ]);
  expect(code).toBe(0);
});

/** Any other variable in a sample is a secret. */
const VARIABLES = { PORT: undefined, PUBLIC_URL: 'https://agents.example.com' };

test.each(Object.entries(samples('yaml')))('%s is a valid configuration', (name, yaml) => {
  const env = new Proxy(
    {},
    {
      get: (_env, variable) =>
        variable in VARIABLES ? VARIABLES[variable] : String(variable).padEnd(43, 'x'),
    },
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

test('the index links to every page', () => {
  const index = textOf('docs/README.md');
  const pages = PAGES.filter((page) => dirname(page) === 'docs').map((page) => basename(page));
  expect(pages.filter((page) => !index.includes(`](${page}`))).toEqual(['README.md']);
});
