import { newerFormat } from '../format.ts';
import { taskLog } from './migrations/001-task-log.ts';
import { writes } from './migrations/002-writes.ts';

/** A database's format version is the number of these that it has had. A released one never changes. */
const MIGRATIONS = [taskLog, writes];

/** "TSKI". */
const LOCK = 0x54534b49;

/** To be run in a transaction. Replicas that start together take turns, and all but the first find nothing to do. */
export async function migrate(query: <Row>(sql: string) => Promise<Row[]>): Promise<void> {
  await query(`SET LOCAL idle_in_transaction_session_timeout = 5000; SELECT pg_advisory_xact_lock(${LOCK})`);
  const [{ encoding = '', known = false } = {}] = await query<{ encoding: string; known: boolean }>(
    "SELECT current_setting('server_encoding') AS encoding, to_regclass('tasuki_format') IS NOT NULL AS known",
  );
  if (encoding !== 'UTF8') throw new Error(`its encoding is ${encoding}, and must be UTF8`);
  if (!known) await query('CREATE TABLE tasuki_format AS SELECT 0 AS version');
  const [{ version = 0 } = {}] = await query<{ version: number }>('SELECT version FROM tasuki_format');
  if (version > MIGRATIONS.length) throw newerFormat(version, MIGRATIONS.length);
  if (version === MIGRATIONS.length) return;
  for (const migration of MIGRATIONS.slice(version)) await query(migration);
  await query(`UPDATE tasuki_format SET version = ${MIGRATIONS.length}`);
}
