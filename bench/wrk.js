import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { check } from './calls.js';

/** Blocking sends from `wrk`, which leaves more of the machine to the server than a load in Node does. */
export async function sendWithWrk(server, { connections, seconds }) {
  const headers = { 'content-type': 'application/json', 'a2a-version': '1.0', ...server.headers };
  const before = [server.cpuMicros(), server.backendCpuMicros?.()];
  const { stdout } = await promisify(execFile)('wrk', [
    ...['--threads', '1', '--connections', String(connections), '--duration', String(Math.ceil(seconds))],
    ...Object.entries(headers).flatMap(([name, value]) => ['--header', `${name}: ${value}`]),
    ...[
      '--timeout',
      '10',
      '--script',
      join(import.meta.dirname, 'send.lua'),
      `${server.origin}/a2a/jsonrpc`,
      '--',
      randomUUID(),
    ],
  ]);
  const { checked, micros, p50, p99, wrong } = JSON.parse(stdout.trim().split('\n').at(-1));
  check(wrong === 0 && checked > 0, 'only completed tasks', stdout);
  const cpuMicros = (server.cpuMicros() - before[0]) / checked;
  return {
    checked,
    perSecond: (checked / micros) * 1e6,
    p50,
    p99,
    cpuMicros,
    ...(server.backendCpuMicros && { backendCpuMicros: (server.backendCpuMicros() - before[1]) / checked }),
    residentBytes: server.residentBytes(),
  };
}
