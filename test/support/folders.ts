import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export const ROOT = join(import.meta.dirname, '../..');

/** A folder outside the checkout that lasts as long as the test, with these files in it. */
export function tempFolder(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'tasuki-'));
  // It may hold a project's node_modules.
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }), 180_000);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}
