/** Serves the page and the flight desk at two origins. */
import { context } from 'esbuild';
import { serve } from 'tasuki';
import flightDesk from '../flight-desk/agent.ts';

const bundler = await context({
  absWorkingDir: import.meta.dirname,
  entryPoints: ['index.html', 'page.ts'],
  loader: { '.html': 'copy' },
  bundle: true,
  format: 'esm',
  outdir: 'site',
  write: false,
});
const { port } = await bundler.serve({ host: '127.0.0.1', port: Number(process.env.PAGE_PORT ?? 3000) });
const pageOrigin = `http://127.0.0.1:${port}`;

const desk = await serve(flightDesk, {
  port: Number(process.env.PORT ?? 4100),
  // CORS: a page at any other origin is refused, even if it has the token.
  allowedOrigins: [pageOrigin],
});
console.log(`Open ${pageOrigin}. The agent is at ${desk.url}, and its token is in .tasuki/token`);

for (const signal of ['SIGINT', 'SIGTERM'])
  process.once(signal, () => Promise.all([desk.close(), bundler.dispose()]));
