import { join } from 'node:path';
import { build } from 'esbuild';
import { ROOT, writeLicences } from './licences.js';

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
  entryPoints: [
    'src/console/page/main.tsx',
    'src/console/page/styles/main.css',
    'src/console/page/index.html',
  ],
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

writeLicences(metafile, OUT);
