import { newerFormatError } from '../format.ts';
import { taskLog } from './migrations/001-task-log.ts';
import { conversations } from './migrations/003-conversations.ts';
import { files } from './migrations/003-files.ts';
import { primaryKeys } from './migrations/003-primary-keys.ts';
import { signals } from './migrations/003-signals.ts';
import { taskSize } from './migrations/003-task-size.ts';
import { usage } from './migrations/003-usage.ts';
import { webhookBatches } from './migrations/003-webhook-batches.ts';
import type { Query } from './query.ts';

/** A database's format is the number of migrations applied to it. Format 2 has the same tables as format 1. */
const MIGRATIONS = [
  taskLog,
  '',
  signals + conversations + usage + files + primaryKeys + webhookBatches + taskSize,
];

/** "TSKI". */
const LOCK = 0x54534b49;

/** Changes nothing. Gives 0 for a database with no store, and throws for one that this release cannot read. */
export async function formatVersion(query: Query): Promise<number> {
  const [{ encoding = '', known = false } = {}] = await query<{ encoding: string; known: boolean }>(
    "SELECT current_setting('server_encoding') AS encoding, to_regclass('tasuki_format') IS NOT NULL AS known",
  );
  if (encoding !== 'UTF8') throw new Error(`its encoding is ${encoding}, and must be UTF8`);
  const [{ version = 0 } = {}] = known
    ? await query<{ version: number }>('SELECT version FROM tasuki_format')
    : [];
  if (version > MIGRATIONS.length) throw newerFormatError(version, MIGRATIONS.length);
  return version;
}

/** Format 2 ignored the URL's `schema`. An empty store there would hide the tasks that it kept elsewhere. */
async function createSchema(query: Query, schema: string): Promise<void> {
  await query('SET LOCAL search_path TO DEFAULT');
  const readable = await query("SELECT WHERE has_table_privilege(to_regclass('tasuki_format'), 'SELECT')");
  if (readable.length > 0 && (await query('SELECT FROM tasuki_format WHERE version < 3')).length > 0)
    throw new Error(
      `an earlier release has a store outside the schema ${schema}. Open it once with no schema in the URL, to keep using it or to upgrade it`,
    );
  await query(`SET LOCAL search_path = "${schema}"`);
  // IF NOT EXISTS needs the right to create schemas, even if this one exists.
  if ((await query('SELECT FROM pg_namespace WHERE nspname = $1', [schema])).length === 0)
    await query(`CREATE SCHEMA "${schema}"`);
}

/** Runs in a transaction, and holds a lock until it ends, so replicas that start together migrate one at a time. */
export async function migrate(query: Query, schema: string | undefined): Promise<void> {
  await query(`SET LOCAL idle_in_transaction_session_timeout = 5000; SELECT pg_advisory_xact_lock(${LOCK})`);
  const version = await formatVersion(query);
  if (version === MIGRATIONS.length) return;
  if (version === 0 && schema) await createSchema(query, schema);
  if (version === 0) await query('CREATE TABLE IF NOT EXISTS tasuki_format AS SELECT 0 AS version');
  for (const migration of MIGRATIONS.slice(version)) await query(migration);
  await query(`UPDATE tasuki_format SET version = ${MIGRATIONS.length}`);
}
