import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, tempFolder } from '../../../test/support/folders.ts';

function descriptorsOf(folder) {
  const args = ['build', folder, '--as-file-descriptor-set', '--exclude-source-info', '-o', '-'];
  return execFileSync(join(ROOT, 'node_modules/.bin/buf'), args).toString('base64');
}

/** A copy without the lines that end in `// 1.1`, and the definitions that follow that comment. */
function withoutPreview(folder) {
  const copy = tempFolder();
  cpSync(folder, copy, { recursive: true });
  for (const name of readdirSync(copy, { recursive: true }).filter((one) => one.endsWith('.proto'))) {
    const text = readFileSync(join(copy, name), 'utf8');
    writeFileSync(join(copy, name), text.replace(/^\/\/ 1\.1\n[\s\S]*?^}$|^.+ \/\/ 1\.1$/gm, ''));
  }
  return copy;
}

test('the descriptors are those of proto/; `npm run generate` writes them', async () => {
  const folder = join(ROOT, 'proto');
  const code = `// Generated from proto/ by \`npm run generate\`.
export const DESCRIPTORS: string =
  '${descriptorsOf(folder)}';

export const DESCRIPTORS_WITHOUT_PREVIEW: string =
  '${descriptorsOf(withoutPreview(folder))}';
`;
  await expect(code).toMatchFileSnapshot('descriptors.generated.ts');
});
