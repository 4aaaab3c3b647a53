import type { Log } from '../support/log.ts';
import type { ReadOnlyStore } from './read-only.ts';
import type { SqliteOptions } from './sqlite/open.ts';
import type { TaskStore } from './task-store.ts';

export function isPostgresUrl(store: string): boolean {
  return /^postgres(ql)?:\/\//.test(store);
}

/** `store` is a PostgreSQL URL, the path of a SQLite file, or `:memory:`. Only the driver in use is loaded. */
export async function openStore(store: string, sqlite?: SqliteOptions, log?: Log): Promise<TaskStore> {
  if (isPostgresUrl(store))
    return (await import('./postgres/postgres-store.ts')).openPostgresStore(store, log);
  return (await import('./sqlite/sqlite-store.ts')).openSqliteStore(store, sqlite);
}

export async function openReadOnly(store: string): Promise<ReadOnlyStore> {
  if (isPostgresUrl(store)) return (await import('./postgres/read-only.ts')).openPostgresReadOnly(store);
  return (await import('./sqlite/read-only.ts')).openSqliteReadOnly(store);
}
