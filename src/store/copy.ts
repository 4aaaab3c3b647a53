import { escaped, unescaped } from './escape.ts';
import { openPool } from './postgres/pool.ts';
import { openExisting } from './sqlite/open.ts';

const BATCH_BYTES = 4 * 1024 * 1024;

/** Each table, and how to read it with the columns that it has in PostgreSQL. */
const TABLES = {
  tasks: 'SELECT * FROM tasks',
  events: 'SELECT key >> 32 AS task, key & 4294967295 AS seq, kind, body FROM events',
  sends: 'SELECT * FROM sends',
  memos: 'SELECT rowid AS rank, * FROM memos',
  signals: 'SELECT * FROM signals',
  conversation_values: 'SELECT * FROM conversation_values',
  usage: 'SELECT * FROM usage',
  leases: 'SELECT * FROM leases',
  webhooks: 'SELECT * FROM webhooks',
  files: 'SELECT * FROM files',
  file_refs: 'SELECT * FROM file_refs',
  task_counts: 'SELECT 0 AS shard, * FROM task_counts',
};

const SEQUENCES = { tasks: 'pk', memos: 'rank', webhooks: 'serial' };

async function* batchesOf(rows: Iterable<object> | AsyncIterable<object>): AsyncGenerator<string> {
  let batch = '';
  for await (const row of rows) {
    batch += `,${JSON.stringify(row)}`;
    if (batch.length < BATCH_BYTES) continue;
    yield `[${batch.slice(1)}]`;
    batch = '';
  }
  if (batch) yield `[${batch.slice(1)}]`;
}

async function* resealed(rows: Iterable<{ config: string }>, reseal: (config: string) => Promise<string>) {
  for (const row of rows) yield { ...row, config: escaped(await reseal(unescaped(row.config))) };
}

/**
 * Copies a SQLite store, as it is at one moment, into an empty PostgreSQL one: all of it or nothing.
 * Gives the number of tasks. `reseal` gives what is to be stored for a webhook's `config`.
 */
export async function copyToPostgres(
  path: string,
  url: string,
  settings: Record<string, string>,
  reseal = async (config: string) => config,
): Promise<number> {
  const source = openExisting(path);
  const target = await openPool(url).catch((error) => {
    source.close();
    throw error;
  });
  try {
    source.exec('BEGIN');
    return await target.transaction(async (query) => {
      await query('LOCK TABLE tasuki_tasks');
      if ((await query('SELECT 1 FROM tasuki_tasks LIMIT 1')).length > 0)
        throw new Error('The PostgreSQL store already has tasks');
      if ((await query('SELECT 1 FROM tasuki_files LIMIT 1')).length > 0)
        throw new Error('The PostgreSQL store already has files');
      await query('DELETE FROM tasuki_task_counts');
      await query("DELETE FROM tasuki_settings WHERE name LIKE 'files.%'");
      for (const [name, select] of Object.entries(TABLES)) {
        const insert = `INSERT INTO tasuki_${name} SELECT * FROM json_populate_recordset(NULL::tasuki_${name}, $1)`;
        const statement = source.prepare<{ config: string }>(select);
        // Node 20's driver frees a statement that is garbage collected, even while its rows are being read.
        const rows = Object.assign(statement.iterate(), { statement });
        for await (const batch of batchesOf(name === 'webhooks' ? resealed(rows, reseal) : rows))
          await query(insert, [batch]);
      }
      for (const [name, column] of Object.entries(SEQUENCES)) {
        await query(
          `SELECT setval(pg_get_serial_sequence('tasuki_${name}', '${column}'), max(${column})) FROM tasuki_${name}`,
        );
      }
      const ofFiles = source
        .prepare<{ name: string; value: string }>("SELECT * FROM settings WHERE name LIKE 'files.%'")
        .all()
        .map(({ name, value }) => [name, value]);
      for (const setting of [...ofFiles, ...Object.entries(settings)]) {
        await query(
          'INSERT INTO tasuki_settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2',
          setting,
        );
      }
      return source.prepare<{ count: number }>('SELECT count(*) AS count FROM tasks').get()?.count ?? 0;
    });
  } finally {
    source.close();
    await target.close();
  }
}
