import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '..');

/** A bundle holds other people's code, so it goes with their licences. `metafile` is esbuild's. */
export function writeLicences(metafile, folder) {
  const packages = new Set(
    Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []),
  );
  const licences = [...packages].sort().flatMap((home) =>
    readdirSync(join(ROOT, home))
      .filter((name) => /^licen[cs]e/i.test(name))
      .map(
        (name) =>
          `# ${home.split('node_modules/').at(-1)}\n\n${readFileSync(join(ROOT, home, name), 'utf8')}`,
      ),
  );
  writeFileSync(join(folder, 'LICENSES.txt'), licences.join('\n\n'));
}
