import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { inject } from 'vitest';
import { tempFolder } from './folders.ts';
import { sql } from './postgres.js';

export const POSTGRES = inject('postgres');

export async function newDatabase() {
  const name = `test_${randomBytes(6).toString('hex')}`;
  await sql(POSTGRES, `CREATE DATABASE ${name}`);
  return POSTGRES.replace(/\w+$/, name);
}

/** `create` gives the `store` option for a new, empty store. */
export const STORES = [
  { name: 'SQLite', create: async () => join(tempFolder(), 'tasks.db') },
  ...(POSTGRES ? [{ name: 'PostgreSQL', create: newDatabase }] : []),
];
