import { Worker, type WorkerOptions } from 'node:worker_threads';

/** Starts the module `name` that lies beside the one at `besideUrl`. Node 20 cannot run TypeScript, so jiti loads the source. */
export function startWorker(besideUrl: string, name: string, workerData: unknown): Worker {
  // Two copies of SQLite in one process would break each other's locks, so a flag that picks the driver is passed on.
  const options: WorkerOptions = {
    workerData,
    // These threads keep little. Node 24 would let each grow by up to 192 MB before it collects.
    resourceLimits: { maxYoungGenerationSizeMb: 6 },
    execArgv: process.execArgv.filter((flag) => flag.endsWith('experimental-sqlite')),
  };
  if (!besideUrl.endsWith('.ts')) return new Worker(new URL(`${name}.js`, besideUrl), options);
  const here = JSON.stringify(besideUrl);
  const script = `require('node:module').createRequire(${here})('jiti').createJiti(${here}).import('./${name}.ts')`;
  return new Worker(script, { ...options, eval: true });
}
