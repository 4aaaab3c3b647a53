import type { StreamResponse, Task } from '../../protocol/types.ts';
import { escaped, unescaped } from '../escape.ts';
import { foldBodies, type TaskRow } from '../rows.ts';
import type { Memo, TaskView } from '../task-store.ts';
import type { Database } from './driver.ts';

type EventRow = { body: string };

/** Folds only the events that a view needs, and no further than the row's own `seq`. */
export function prepareFoldTask(db: Database) {
  const withArtifacts = db.prepare<EventRow>(
    `SELECT body FROM events
     WHERE key BETWEEN (?1 << 32) AND ((?1 << 32) | ?2) AND (kind != 'status' OR key = ((?1 << 32) | ?3))
     ORDER BY key`,
  );
  const withoutArtifacts = db.prepare<EventRow>(
    `SELECT body FROM events WHERE key IN (
       SELECT (?1 << 32) | 1
       UNION SELECT (?1 << 32) | ?3
       UNION SELECT key FROM (
         SELECT key FROM events INDEXED BY events_in_history
         WHERE kind = 'history' AND key BETWEEN (?1 << 32) AND ((?1 << 32) | ?2)
         ORDER BY key DESC LIMIT CAST(?4 AS INTEGER)))
     ORDER BY key`,
  );

  return (row: TaskRow, view: TaskView): { task: Task; bytes: number } => {
    const rows = view.artifacts
      ? withArtifacts.all(row.pk, row.seq, row.status_seq)
      : withoutArtifacts.all(row.pk, row.seq, row.status_seq, view.historyLength ?? -1);
    return foldBodies(
      rows.map(({ body }) => body),
      view,
    );
  };
}

export function prepareReadEvents(db: Database) {
  const select = db.prepare<EventRow>(
    `SELECT body FROM tasks JOIN events ON key > ((pk << 32) | ?2) AND key <= ((pk << 32) | seq)
     WHERE id = ?1 ORDER BY key`,
  );
  return (taskId: string, afterSeq: number, maxBytes: number): StreamResponse[] => {
    const events: StreamResponse[] = [];
    let bytes = 0;
    for (const { body } of select.iterate(escaped(taskId), afterSeq)) {
      events.push(JSON.parse(body));
      bytes += body.length;
      if (bytes >= maxBytes) break;
    }
    return events;
  };
}

export function prepareReadMemos(db: Database) {
  const select = db.prepare<{ name: string; value: string }>(
    'SELECT name, value FROM tasks JOIN memos ON memos.task = pk WHERE id = ? ORDER BY memos.rowid',
  );
  return (taskId: string) =>
    select.all(escaped(taskId)).map(({ name, value }): Memo => [unescaped(name), JSON.parse(value)]);
}
