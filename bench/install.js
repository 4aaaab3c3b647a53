/** Installs what a contender needs beyond the root package, when it is first needed. */
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const here = (...path) => join(import.meta.dirname, ...path);
const interop = (...path) => here('../test/interop', ...path);

const run = (command, args, cwd) => execFileSync(command, args, { cwd, stdio: ['ignore', 2, 2] });

export function installPackages() {
  // The copy is made last, so it marks an installation that is complete and current.
  const [lock, copy] = [here('package-lock.json'), here('node_modules/installed-lock.json')];
  if (existsSync(copy) && readFileSync(copy).equals(readFileSync(lock))) return;
  run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'], here());
  copyFileSync(lock, copy);
}

/** Gives the driver's name. better-sqlite3 13 comes built but needs Node 22, so Node 20 compiles version 12. */
export function installSqliteDriver(node) {
  installPackages();
  if (node.major >= 22) return 'better-sqlite3';
  const folder = here('node_modules/better-sqlite3-12');
  if (!existsSync(join(folder, 'build/Release/better_sqlite3.node'))) {
    console.error('Compiling better-sqlite3 12, once. It takes a few minutes.');
    run('npm', ['run', 'build-release', '--', '--silent', `--nodedir=${join(node.path, '../..')}`], folder);
  }
  return 'better-sqlite3-12';
}

/** Gives the interpreter that has the SDK. */
export function installPython() {
  const folder = interop('.installed/python-1');
  if (!existsSync(join(folder, 'requirements.txt'))) run(interop('install-peers.sh'), []);
  return join(folder, 'bin/python');
}

/** Gives the program. */
export function buildGo() {
  const program = here('.built/official-go');
  run('go', ['build', '-buildvcs=false', '-o', program, here('contenders/official.go')], interop('peers/go'));
  return program;
}
