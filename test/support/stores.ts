import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { expect, inject } from 'vitest';
import { tempFolder } from './folders.ts';
import { folderWith, freePort, sql, unprivileged } from './postgres.js';
import { launch } from './processes.ts';

export const POSTGRES = inject('postgres');

export async function newDatabase() {
  const name = `test_${randomBytes(6).toString('hex')}`;
  await sql(POSTGRES, `CREATE DATABASE ${name}`);
  return POSTGRES.replace(/\w+$/, name);
}

/** The URL of the same database through a PgBouncer that lasts as long as the test. */
export async function behindPgBouncer(url, mode) {
  const [direct, port] = [new URL(url).port, await freePort()];
  const settings = `listen_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users\npool_mode = ${mode}\ndefault_pool_size = ${mode === 'session' ? 20 : 3}`;
  const folder = tempFolder({
    users: '"tasuki" ""',
    'bouncer.ini': `[databases]\n* = host=127.0.0.1 port=${direct}\n[pgbouncer]\n${settings}\n`,
  });
  const bouncer = launch(join(folderWith('pgbouncer'), 'pgbouncer'), ['bouncer.ini'], unprivileged(folder));
  await expect.poll(() => bouncer.output.stderr).toContain('process up');
  return url.replace(`:${direct}/`, `:${port}/`);
}

/** `create` gives the `store` option for a new, empty store. */
export const STORES = [
  { name: 'SQLite', create: async () => join(tempFolder(), 'tasks.db') },
  ...(POSTGRES ? [{ name: 'PostgreSQL', create: newDatabase }] : []),
];
