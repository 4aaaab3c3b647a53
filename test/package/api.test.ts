/** The released interface. `npm run generate` rewrites api/, and what a diff removes or changes there is a break. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { expect, test } from 'vitest';
import { tempFolder } from '../support/folders.ts';

const ROOT = join(import.meta.dirname, '../..');
const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const entries = Object.entries(manifest.exports)
  .map(([subpath, file]) => [subpath, file.default ?? file])
  .filter(([, file]) => file.endsWith('.js'));

/** What the report marks as having no doc comment: exports, their members, and the members of these other interfaces. */
const MAIN_INTERFACES = /^interface (Controls|Conversation|Limits|SharedOptions)\b/m;
function undocumentedIn(declarations) {
  return declarations
    .split(/^(?=\/\/ @public)/m)
    .filter((declaration) => /^export /m.test(declaration) || MAIN_INTERFACES.test(declaration))
    .flatMap((declaration) => [...declaration.matchAll(/\(undocumented\)\n *(.*)/g)].map(([, line]) => line));
}

test.each(entries)(
  'the types of %s are documented, and as reported',
  { timeout: 120_000 },
  async (subpath, file) => {
    const name = join('tasuki', subpath).replace('/', '-');
    const folder = await tempFolder();
    const config = ExtractorConfig.prepare({
      configObjectFullPath: undefined,
      packageJsonFullPath: join(ROOT, 'package.json'),
      configObject: {
        projectFolder: ROOT,
        mainEntryPointFilePath: join(ROOT, file.replace(/js$/, 'd.ts')),
        newlineKind: 'lf',
        compiler: {
          overrideTsconfig: {
            compilerOptions: {
              target: 'es2023',
              module: 'nodenext',
              types: ['node'],
              strict: true,
              skipLibCheck: true,
            },
            files: [file.replace(/js$/, 'd.ts')],
          },
        },
        apiReport: {
          enabled: true,
          reportFileName: name,
          reportFolder: folder,
          reportTempFolder: folder,
          includeForgottenExports: true,
        },
      },
    });
    Extractor.invoke(config, {
      localBuild: true,
      messageCallback: (message) => Object.assign(message, { handled: true }),
    });
    const [, declarations] = /```ts\n(.*)```/s.exec(readFileSync(join(folder, `${name}.api.md`), 'utf8'));
    expect(undocumentedIn(declarations)).toEqual([]);
    const bare = declarations.replace(/^ *\/\/.*\n/gm, '').trim();
    // The extractor shows a class the same whether it is exported as a value or only as a type.
    const values = Object.keys(await import(join(ROOT, file)))
      .sort()
      .join(', ');
    await expect(`// Values: ${values}\n\n${bare}\n`).toMatchFileSnapshot(join(ROOT, 'api', `${name}.txt`));
  },
);

/** Each command with its arguments and flags, as its help lists them. */
function outline(command = []) {
  const help = execFileSync(process.execPath, [join(ROOT, manifest.bin.tasuki), ...command, '--help'], {
    encoding: 'utf8',
  });
  const flags = [...help.matchAll(/^ {2}(-\S.*?)(?: {2}|$)/gm)].map(([, flag]) => `  ${flag}`);
  const names = [...(help.split('Commands:')[1]?.split('\n\n')[0] ?? '').matchAll(/^ {2}([a-z][\w-]*)/gm)];
  const below = names.flatMap(([, name]) => (name === 'help' ? [] : outline([...command, name])));
  return [
    help.split('\n')[0].replace('Usage: ', ''),
    ...flags.filter((flag) => !flag.includes('--help')),
    ...below,
  ];
}

test('the commands and flags are as reported', { timeout: 120_000 }, async () => {
  await expect(`${outline().join('\n')}\n`).toMatchFileSnapshot(join(ROOT, 'api', 'command-line.txt'));
});
