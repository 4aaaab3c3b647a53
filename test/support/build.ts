import { execSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '../..');
const INPUT_FOLDERS = ['src', 'bundle'];
const INPUT_FILES = ['package.json', 'tsconfig.json', 'node_modules/.package-lock.json'];
const LAST_OUTPUT = 'dist/client/bundled.js';

const changedAt = (path) => statSync(join(ROOT, path), { throwIfNoEntry: false })?.ctimeMs ?? 0;
const pathsIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true }).map((path) => join(folder, path));

/** Tests that start a process run the built package. It is built again if an input has changed since. */
export function setup() {
  const inputs = [...INPUT_FILES, ...INPUT_FOLDERS, ...INPUT_FOLDERS.flatMap(pathsIn)];
  if (Math.max(...inputs.map(changedAt)) >= changedAt(LAST_OUTPUT))
    execSync('npm run --silent build', { stdio: 'inherit' });
}
