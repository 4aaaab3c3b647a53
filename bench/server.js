import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve as resolvePath } from 'node:path';
import { cpuMicros, peakResidentBytes, residentBytes } from './usage.js';

const CLI = join(import.meta.dirname, '../dist/cli/main.js');
const PROBE = ['--expose-gc', '--import', import.meta.resolve('./probe.js')];

/**
 * Starts a server in a process and a folder of its own, with its `files` and its log there. It is up once its output
 * matches `ready`, whose groups give its `origin` and any `token`. `atEnd` is handed the function that removes it.
 */
export async function startServer({ command, args = [], env, files = {}, isNode, ready }, atEnd) {
  // Not the system's temporary folder, which may be memory, where an fsync is free.
  const folder = mkdtempSync(join(import.meta.dirname, '.run-'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const log = openSync(join(folder, 'log'), 'w');
  const child = spawn(command, isNode ? [...PROBE, ...args] : args, {
    cwd: folder,
    env: { ...process.env, NODE_ENV: 'production', ...env },
    stdio: ['ignore', 'pipe', log, isNode ? 'ipc' : 'ignore'],
  });
  closeSync(log);
  const exited = once(child, 'exit');
  atEnd(async () => {
    child.kill('SIGKILL');
    await exited.catch(() => {});
    rmSync(folder, { recursive: true });
  });

  const unlessEnded = async (promise) => {
    const outcome = await Promise.race([promise, exited.then(() => undefined)]);
    if (outcome) return outcome;
    throw new Error(`The server ended:\n${readFileSync(join(folder, 'log'), 'utf8').slice(-2000)}`);
  };
  const announced = new Promise((resolve) => {
    let output = '';
    child.stdout.on('data', (text) => {
      output += text;
      const match = output.match(ready ?? /listening at (?<origin>\S+)\n/);
      if (match) resolve(match.groups);
    });
  });
  const { origin, token } = await unlessEnded(announced);

  return {
    origin,
    folder,
    stop: () => child.kill('SIGTERM') && exited,
    headers: token ? { authorization: `Bearer ${token}` } : {},
    cpuMicros: () => cpuMicros(child.pid),
    residentBytes: () => residentBytes(child.pid),
    peakResidentBytes: () => peakResidentBytes(child.pid),
    /** Runs one of the probe's commands. Other languages have no probe, and give `undefined`. */
    async probe(...message) {
      if (!isNode) return undefined;
      child.send(message);
      return (await unlessEnded(once(child, 'message')))[0].result;
    },
  };
}

/** Runs `tasuki serve` with an agent's source and a configuration, for as long as `work` takes. */
export async function withTasuki({ cli = CLI, agent, config }, work) {
  const args = [resolvePath(cli), 'serve', 'agent.mjs', '--config', 'tasuki.json'];
  const files = {
    'agent.mjs': agent,
    'tasuki.json': JSON.stringify({ port: 0, logLevel: 'error', ...config }),
  };
  let remove;
  try {
    const server = await startServer({ command: process.execPath, args, files }, (end) => (remove = end));
    return await work(server).finally(server.stop);
  } finally {
    await remove?.();
  }
}
