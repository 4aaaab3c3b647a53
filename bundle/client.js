/** Joins the built client's 200 modules into the one that Node imports, since loading them is most of its start-up. */
import { join, posix } from 'node:path';
import { build } from 'esbuild';
import { ROOT, writeLicences } from './licences.js';

const DIST = join(ROOT, 'dist');

/** The server must have the same `A2AError`. The others load what is seldom needed, or hold the connections. */
const LEFT_OUT = ['protocol/errors.js', 'protocol/signing/verify-card.js', 'client/platform.js'];

const leaveOut = {
  name: 'leave-out',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      const file = LEFT_OUT.find((one) => join(DIST, one) === join(resolveDir, path));
      return file && { path: posix.join('..', file), external: true };
    }),
};

const { metafile } = await build({
  absWorkingDir: ROOT,
  entryPoints: ['dist/client/index.js'],
  outfile: 'dist/client/bundled.js',
  plugins: [leaveOut],
  // Each is one file already.
  external: ['lru-cache', 'eventsource-parser'],
  bundle: true,
  format: 'esm',
  platform: 'node',
  conditions: ['module'],
  metafile: true,
  logLevel: 'warning',
});

writeLicences(metafile, join(DIST, 'client'));
