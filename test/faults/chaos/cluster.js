import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, openSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { freePort } from '../../support/postgres.js';

const ROOT = join(import.meta.dirname, '../../..');

export const LEASE_MS = 1000;

const FENCE_CHECKS = {
  'store/postgres/functions/write-heads.js': ' OR t.fence <> w.fence',
  'store/sqlite/write-tasks.js': ' || task.fence !== (write.fence ?? task.fence)',
};

/** A copy of the build whose writes check no fence. */
export function buildWithoutFencing(folder) {
  for (const name of ['dist', 'package.json'])
    cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  for (const [name, check] of Object.entries(FENCE_CHECKS)) {
    const code = readFileSync(join(folder, 'dist', name), 'utf8');
    if (!code.includes(check)) throw new Error(`${name} no longer has the fence check that is to be removed`);
    writeFileSync(join(folder, 'dist', name), code.replace(check, ''));
  }
  return folder;
}

/** A TCP relay whose connections can be cut. */
async function relayTo(port) {
  const sockets = new Set();
  const server = createServer((near) => {
    const far = connect(port, '127.0.0.1');
    for (const [one, other] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(one);
      one
        .setNoDelay()
        .on('error', () => {})
        .on('close', () => sockets.delete(one) && other.destroy())
        .pipe(other);
    }
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { port: server.address().port, cut: () => [...sockets].map((socket) => socket.destroy()) };
}

/** One `tasuki serve`, which keeps its port from one life to the next. */
export async function startReplica({ folder, store, build = ROOT }) {
  const port = await freePort();
  const relay = store.startsWith('postgres:') ? await relayTo(new URL(store).port) : undefined;
  const config = join(folder, `${port}.json`);
  const options = {
    port,
    store: relay ? store.replace(/:\d+\//, `:${relay.port}/`) : store,
    auth: { tokens: { load: 'load' } },
    leaseMs: LEASE_MS,
    grpc: false,
    drainMs: 200,
    push: { allow: ['127.0.0.1'], timeoutMs: 2000 },
    logLevel: 'warn',
  };
  writeFileSync(config, JSON.stringify(options));
  const log = openSync(join(folder, `${port}.log`), 'a');
  let child;
  let exited;
  const replica = {
    url: `http://127.0.0.1:${port}`,
    version: '1',
    cutDatabase: relay?.cut,
    signal: (name) => child.kill(name),
    get alive() {
      return child.exitCode === null && child.signalCode === null;
    },
    async start() {
      const args = [
        join(build, 'dist/cli/main.js'),
        'serve',
        join(import.meta.dirname, 'agent.js'),
        '--config',
        config,
      ];
      const env = { ...process.env, AGENT_VERSION: replica.version };
      child = spawn(process.execPath, args, { cwd: folder, env, stdio: ['ignore', 'pipe', log] });
      exited = once(child, 'exit');
      await Promise.race([
        once(child.stdout, 'data'),
        exited.then(() => Promise.reject(new Error(`A replica did not start; see ${folder}`))),
      ]);
    },
    kill: (signal = 'SIGKILL') => child.kill(signal) && exited,
  };
  await replica.start();
  return replica;
}
