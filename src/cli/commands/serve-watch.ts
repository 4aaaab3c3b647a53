import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename, dirname, relative, resolve } from 'node:path';
import { watch } from 'chokidar';
import { UsageError } from '../exit.ts';
import { remark } from '../output.ts';

const SOURCE = /\.([cm]?[jt]sx?|json|ya?ml)$/;
const DEBOUNCE_MS = 100;

/** Serves in a child process, since a module that has been loaded cannot be unloaded. */
export async function watchCommand(file: string | undefined, { config }: { config?: string }): Promise<void> {
  const folders = [file, config].flatMap((path) => (path === undefined ? [] : dirname(resolve(path))));
  if (folders.length === 0) throw new UsageError('Name the file of the agent: tasuki serve agent.ts --watch');
  const args = [...process.execArgv, ...process.argv.slice(1).filter((arg) => arg !== '--watch')];
  let server: { child: ChildProcess; ended: Promise<unknown> };
  const start = () => {
    const child = spawn(process.execPath, args, { stdio: 'inherit' });
    const ended = once(child, 'exit').then(
      () => child.killed || remark('The server has stopped. It starts again at the next change.'),
    );
    server = { child, ended };
  };
  const stop = () => {
    server.child.kill('SIGTERM');
    return server.ended;
  };

  const isSkipped = (path: string) => !folders.includes(path) && /^(\.|node_modules$)/.test(basename(path));
  const watcher = watch(folders, {
    ignoreInitial: true,
    ignored: (path, stats) => isSkipped(path) || (stats?.isFile() === true && !SOURCE.test(path)),
  });
  await new Promise<void>((ready) =>
    watcher.on('ready', ready).on('error', (error) => remark(`Cannot watch a file: ${error}`)),
  );
  start();

  let last: Promise<unknown> = Promise.resolve();
  let debounce: NodeJS.Timeout | undefined;
  watcher.on('all', (_event, path) => {
    if (!SOURCE.test(path)) return;
    clearTimeout(debounce);
    debounce = setTimeout(() => {
      remark(`${relative('.', path)} has changed. Starting again.`);
      last = last.then(stop).then(start);
    }, DEBOUNCE_MS);
  });
  for (const signal of ['SIGINT', 'SIGTERM'])
    process.once(signal, () => last.then(stop).then(() => process.exit()));
}
