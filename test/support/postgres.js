import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';

const DEBIAN = '/usr/lib/postgresql';

/** The folder that has a program, on the path or where Debian keeps it. */
export function folderWith(program) {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : [];
  return [...process.env.PATH.split(delimiter), ...debian, '/usr/sbin'].find((folder) =>
    existsSync(join(folder, program)),
  );
}

/**
 * A port at which nothing listens. A connection to it stays open for as long as this process lives, so the system
 * gives the port to no server that asks for any port. A server that names it can still have it.
 */
export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  const near = connect(port, '127.0.0.1');
  const [[far]] = await Promise.all([once(server, 'connection'), once(near, 'connect')]);
  for (const socket of [near, far]) socket.unref();
  server.close();
  return port;
}

/** PostgreSQL and PgBouncer refuse to run as root. */
export function unprivileged(folder) {
  if (process.getuid() !== 0) return { cwd: folder };
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
  chownSync(folder, uid, gid);
  return { cwd: folder, uid, gid };
}

/** A new PostgreSQL cluster on loopback. `standbyOf` is the URL of a cluster to follow, and `files` go in its data folder. */
export async function startPostgres({ fsync = true, settings = [], standbyOf, files = {} } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'tasuki-postgres-'));
  const user = unprivileged(folder);
  const port = await freePort();
  const run = (program, ...args) =>
    promisify(execFile)(join(folderWith(program), program), ['-D', 'data', ...args], user);
  const options = `-p ${port} -h 127.0.0.1 -k '' -c max_connections=300 ${[`fsync=${fsync}`, ...settings].map((setting) => `-c ${setting}`).join(' ')}`;
  const start = () => run('pg_ctl', '-w', '-l', 'log', '-o', options, 'start');
  const crash = () => run('pg_ctl', '-w', '-m', 'immediate', 'stop');
  if (standbyOf) await run('pg_basebackup', '-d', standbyOf, '-R', '-c', 'fast', '--no-sync');
  else await run('initdb', '-U', 'tasuki', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync');
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(folder, 'data', name), content, { mode: 0o600 });
    if (user.uid) chownSync(join(folder, 'data', name), user.uid, user.gid);
  }
  await start();
  return {
    url: `postgres://tasuki@127.0.0.1:${port}/postgres`,
    start,
    crash,
    promote: () => run('pg_ctl', '-w', 'promote'),
    remove: () =>
      crash()
        .catch(() => {})
        .then(() => rmSync(folder, { recursive: true })),
  };
}

export async function sql(url, text, values) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}
