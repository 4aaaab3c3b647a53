import { escaped } from '../escape.ts';
import { fileReads } from '../file-store.ts';
import { type ReadOnlyStore, SIGNALS_FORMAT } from '../read-only.ts';
import { fileSql } from './files.ts';
import { formatVersion } from './migrate.ts';
import { overview } from './overview.ts';
import { openPool } from './pool.ts';
import { taskReads } from './read-tasks.ts';
import { usageStore } from './usage.ts';

/** It needs no right but SELECT. */
export async function openPostgresReadOnly(url: string): Promise<ReadOnlyStore> {
  let format = 0;
  const { query, close } = await openPool(url, async (query) => {
    format = await formatVersion(query);
    if (format === 0) throw new Error('that database has no Tasuki store');
  });
  const reads = taskReads(query);
  return {
    ...reads,
    files: fileReads(fileSql(query).read),
    overview: (filter) => overview(query, filter),
    signals: format < SIGNALS_FORMAT ? async () => [] : reads.signals,
    usageTotals: format < SIGNALS_FORMAT ? async () => [] : usageStore(query).totals,
    async turnInput({ id }) {
      const sql = 'SELECT input FROM tasuki_leases JOIN tasuki_tasks ON pk = task WHERE id = $1';
      const [row] = await query<{ input: string | null }>(sql, [escaped(id)]);
      return JSON.parse(row?.input ?? 'null');
    },
    close,
  };
}
