import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { DatabaseTaskStore } from '@a2a-js/sdk/server/database';
import { Kysely, PostgresDialect, SqliteDialect } from 'kysely';
import pg from 'pg';

function schemaFor(dialect) {
  const tool = join(import.meta.dirname, '../node_modules/@a2a-js/sdk/dist/cli/a2a_db.js');
  const args = [tool, 'upgrade', '--store', 'tasks', '--sql', '--dialect', dialect];
  return execFileSync(process.execPath, args, { encoding: 'utf8' });
}

async function sqlite() {
  const { default: Database } = await import(process.env.SQLITE_DRIVER);
  const database = new Database('tasks.db');
  database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
  // As Tasuki tunes its own.
  database.exec('PRAGMA wal_autocheckpoint = 8000; PRAGMA cache_size = -4000');
  database.exec(schemaFor('sqlite'));
  return new SqliteDialect({ database });
}

async function postgres(connectionString) {
  const pool = new pg.Pool({ connectionString });
  await pool.query(schemaFor('postgres'));
  return new PostgresDialect({ pool });
}

/** The official SDK's database store, with the schema that its own tool gives. */
export async function openStore(where) {
  const dialect = await (where === 'sqlite' ? sqlite() : postgres(where));
  return new DatabaseTaskStore(new Kysely({ dialect }));
}
