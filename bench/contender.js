import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** Starts a server in a process and a folder of its own. Its log goes to a file there. */
export async function startContender(name) {
  // Not the system's temporary folder, which may be memory, where an fsync is free.
  const folder = mkdtempSync(join(import.meta.dirname, '.run-'));
  const child = fork(join(import.meta.dirname, 'contenders', `${name}.js`), {
    cwd: folder,
    stdio: ['ignore', 'inherit', openSync(join(folder, 'log'), 'w'), 'ipc'],
  });
  const exited = once(child, 'exit');
  const answer = () =>
    Promise.race([
      once(child, 'message').then(([message]) => message),
      exited.then(() => Promise.reject(new Error(`${name} ended; see ${folder}/log`))),
    ]);
  return {
    name,
    ...(await answer()),
    usage() {
      child.send('usage');
      return answer();
    },
    async stop() {
      child.kill();
      await exited;
      rmSync(folder, { recursive: true });
    },
  };
}
