import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const ROOT = join(import.meta.dirname, '..');
const OUT = join(ROOT, 'dist/console/files');

/** What the `browser` map of package.json does for the built client, done for its source. */
const browserPlatform = {
  name: 'browser-platform',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\/platform\.ts$/ }, () => ({
      path: join(ROOT, 'src/client/platform.browser.ts'),
    })),
};

const { metafile } = await build({
  absWorkingDir: ROOT,
  entryPoints: ['console/main.tsx', 'console/styles/main.css', 'console/index.html'],
  entryNames: '[name]',
  outdir: OUT,
  loader: { '.html': 'copy' },
  plugins: [browserPlatform],
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  metafile: true,
  logLevel: 'warning',
});

// The bundle holds other people's code, so it goes with their licences.
const packages = new Set(
  Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []),
);
const licences = [...packages].sort().flatMap((folder) =>
  readdirSync(join(ROOT, folder))
    .filter((name) => /^licen[cs]e/i.test(name))
    .map(
      (name) =>
        `# ${folder.split('node_modules/').at(-1)}\n\n${readFileSync(join(ROOT, folder, name), 'utf8')}`,
    ),
);
writeFileSync(join(OUT, 'LICENSES.txt'), licences.join('\n\n'));
