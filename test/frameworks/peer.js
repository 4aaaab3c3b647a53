/** Installs a framework into a folder of its own, and runs its peer. */
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { FRAMEWORKS, OFFLINE } from './frameworks.js';
import { CHUNKS } from './model.js';

const PEERS = join(import.meta.dirname, 'peers');
const INSTALLED = process.env.FRAMEWORKS_DIR ?? join(tmpdir(), 'tasuki-frameworks');
const TIME_LIMIT_MS = 180_000;

const run = (command, ...args) => execFileSync(command, args, { stdio: ['ignore', 2, 2] });

/** Gives the command that runs the peer. */
export function install(name) {
  const { pypi, npm } = FRAMEWORKS[name];
  const folder = join(INSTALLED, name);
  const [mark, wanted] = [join(folder, 'installed.txt'), (pypi ?? npm).join('\n')];
  const python = join(folder, 'bin/python');
  if (!existsSync(mark) || readFileSync(mark, 'utf8') !== wanted) {
    mkdirSync(folder, { recursive: true });
    if (npm) run('npm', 'install', '--prefix', folder, '--ignore-scripts', '--no-audit', '--no-fund', ...npm);
    else {
      if (!existsSync(python)) run('python3', '-m', 'venv', folder);
      if (spawnSync('uv', ['--version']).status === 0)
        run('uv', 'pip', 'install', '-q', '-p', python, ...pypi);
      else run(python, '-m', 'pip', 'install', '-q', '--disable-pip-version-check', ...pypi);
    }
    writeFileSync(mark, wanted);
  }
  if (pypi) return [python, join(PEERS, `${name}_peer.py`)];
  copyFileSync(join(PEERS, `${name}-peer.mjs`), join(folder, 'peer.mjs'));
  return [process.execPath, join(folder, 'peer.mjs')];
}

/** A peer inherits no variable and no home folder, so it can find no key of the user's. */
function start([command, ...args], modelUrl) {
  const home = mkdtempSync(join(tmpdir(), 'tasuki-peer-'));
  const env = {
    ...OFFLINE,
    HOME: home,
    PYTHONPATH: `${join(PEERS, 'guard')}:${PEERS}`,
    PYTHONPYCACHEPREFIX: join(INSTALLED, 'pycache'),
    CHUNKS: JSON.stringify(CHUNKS),
    MODEL_URL: modelUrl,
  };
  const child = spawn(command, args, {
    env,
    cwd: home,
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: TIME_LIMIT_MS * 2,
  });
  const peer = { child, output: '' };
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (peer.output += text));
  peer.ended = once(child, 'close').then(() => {
    rmSync(home, { recursive: true, force: true });
    if (process.env.VERBOSE) console.error(peer.output);
    const refused = peer.output.match(/^REFUSED .*/m);
    if (refused) throw new Error(`A switch is missing from OFFLINE: ${refused}`);
  });
  return peer;
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

export async function servePeer(command, modelUrl) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const peer = start([...command, 'serve', String(port)], modelUrl);
  const close = () => {
    peer.child.kill('SIGKILL');
    return peer.ended;
  };
  const deadline = Date.now() + TIME_LIMIT_MS;
  while (
    !(await fetch(url).then(
      (response) => response.arrayBuffer(),
      () => false,
    ))
  ) {
    if (peer.child.exitCode !== null || Date.now() > deadline) {
      await close();
      throw new Error(`The peer did not start:\n${peer.output}`);
    }
    await sleep(250);
  }
  return { url, close };
}

/** Gives the text that each of the framework's clients read at `url`, or its error. */
export async function callFromPeer(command, modelUrl, url) {
  const peer = start([...command, 'call', url], modelUrl);
  await peer.ended;
  const [, result] = /^RESULT (.*)/m.exec(peer.output) ?? [];
  if (!result) throw new Error(`The peer's client failed:\n${peer.output}`);
  return JSON.parse(result);
}
