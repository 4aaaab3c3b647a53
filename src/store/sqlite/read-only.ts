import { escaped } from '../escape.ts';
import { fileReads } from '../file-store.ts';
import { type ReadOnlyStore, SIGNALS_FORMAT } from '../read-only.ts';
import { prepareReadConversationList } from './conversations.ts';
import { prepareFileSql } from './files.ts';
import { formatVersion } from './migrate.ts';
import { openUnchanged } from './open.ts';
import { prepareSignalReads } from './read-log.ts';
import { prepareTaskReads } from './read-tasks.ts';
import { usageTotals } from './usage.ts';

export function openSqliteReadOnly(path: string): ReadOnlyStore {
  const db = openUnchanged(path);
  db.exec('PRAGMA query_only = ON');
  const selectInput = db.prepare<{ input: string | null }>(
    'SELECT input FROM leases JOIN tasks ON pk = task WHERE id = ?',
  );
  const isEarlier = formatVersion(db) < SIGNALS_FORMAT;
  const fileSql = prepareFileSql(db);
  return {
    files: fileReads(async (sql, values) => fileSql(sql, values)),
    ...prepareTaskReads(db),
    usageTotals: isEarlier ? async () => [] : usageTotals(db),
    conversationList: isEarlier ? async () => [] : prepareReadConversationList(db),
    signals: isEarlier ? async () => [] : prepareSignalReads(db).signals,
    turnInput: async ({ id }) => JSON.parse(selectInput.get(escaped(id))?.input ?? 'null'),
    close: async () => db.close(),
  };
}
