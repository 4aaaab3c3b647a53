import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch } from '../support/processes.ts';

export const example = (path) => join(ROOT, 'examples', path);

export const tokenIn = (cwd) => readFileSync(join(cwd, '.tasuki/token'), 'utf8').trim();

/** As `npx jiti examples/<path>` does, but on free ports and in a folder of its own. */
export function runExample(path, env = {}) {
  const cwd = tempFolder();
  // An example may have children, such as esbuild's server, that would outlive it.
  const options = { cwd, detached: true, env: { PORT: '0', PAGE_PORT: '0', ...env } };
  return { ...launch(join(ROOT, 'node_modules/.bin/jiti'), [example(path)], options), cwd };
}
