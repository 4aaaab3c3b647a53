import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../../test/support/folders.ts';

test('the descriptors are those of proto/; `npm run generate` writes them', async () => {
  const args = ['build', 'proto', '--as-file-descriptor-set', '--exclude-source-info', '-o', '-'];
  const descriptors = execFileSync(join(ROOT, 'node_modules/.bin/buf'), args, { cwd: ROOT }).toString(
    'base64',
  );
  const code = `// Generated from proto/ by \`npm run generate\`.\nexport const DESCRIPTORS: string =\n  '${descriptors}';\n`;
  await expect(code).toMatchFileSnapshot('descriptors.generated.ts');
});
