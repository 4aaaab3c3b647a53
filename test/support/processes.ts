import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT } from './folders.ts';

const CLI = join(ROOT, 'dist/cli/main.js');

/** Starts a process that ends with the test at the latest, or when `atEnd` calls what it is given. */
export function launch(command, args, { env, input = '', atEnd = onTestFinished, ...options } = {}) {
  const child = spawn(command, args, { ...options, env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  // With `null`, the test writes to `stdin` itself.
  if (input !== null) child.stdin.end(input);
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  const kill = (signal) => {
    // A detached process leads a group of its own, so its children get the signal too.
    if (options.detached && child.exitCode === null && child.signalCode === null)
      process.kill(-child.pid, signal);
    else child.kill(signal);
    return ended;
  };
  atEnd(() => kill('SIGKILL'));

  const printed = (pattern) =>
    new Promise((resolve, reject) => {
      const look = () => pattern.test(output.stdout) && resolve(pattern.exec(output.stdout));
      child.stdout.on('data', look);
      look();
      ended.then(() =>
        reject(new Error(`${command} ended before it printed ${pattern}:\n${output.stdout}${output.stderr}`)),
      );
    });
  return { pid: child.pid, stdin: child.stdin, output, ended, kill, printed };
}

export function tasuki(args, options) {
  return launch(process.execPath, [CLI, ...args], options).ended;
}

export async function tasukiServe(args, { cli = CLI, ...options }) {
  const server = launch(process.execPath, [cli, 'serve', '--port', '0', ...args], options);
  const [, url] = await server.printed(/listening at (\S+)\n[\s\S]*Try: .*\n/);
  return { ...server, url };
}
