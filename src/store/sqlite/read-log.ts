import type { StreamResponse, Task } from '../../protocol/types.ts';
import { escaped, unescaped } from '../escape.ts';
import { foldBodies, type SignalRow, signalOf, type TaskRow } from '../rows.ts';
import type { Memo, TaskStore, TaskView } from '../task-store.ts';
import type { Database } from './driver.ts';

type EventRow = { body: string };

const RECENT_HISTORY = `SELECT key FROM events INDEXED BY events_in_history
  WHERE kind = 'history' AND key BETWEEN (?1 << 32) AND ((?1 << 32) | ?2) ORDER BY key DESC LIMIT CAST(?4 AS INTEGER)`;

/** Folds only the events that a view needs, and no further than the row's own `seq`. */
export function prepareFoldTask(db: Database) {
  const withArtifacts = db.prepare<EventRow>(
    `SELECT body FROM events
     WHERE key BETWEEN (?1 << 32) AND ((?1 << 32) | ?2) AND (kind != 'status' OR key = ((?1 << 32) | ?3))
     ORDER BY key`,
  );
  // A later snapshot may hold the task's metadata, so it is read even if its messages are not needed.
  const withArtifactsAndRecentHistory = db.prepare<EventRow>(
    `SELECT body FROM events
     WHERE key BETWEEN (?1 << 32) AND ((?1 << 32) | ?2) AND (kind = 'artifact' OR key = ((?1 << 32) | ?3) OR kind = 'history' AND (
       substr(body, 1, 7) = '{"task"' OR key >= (SELECT min(key) FROM (${RECENT_HISTORY}))))
     ORDER BY key`,
  );
  const withoutArtifacts = db.prepare<EventRow>(
    `SELECT body FROM events WHERE key IN (
       SELECT (?1 << 32) | 1
       UNION SELECT (?1 << 32) | ?3
       UNION SELECT key FROM (${RECENT_HISTORY}))
     ORDER BY key`,
  );

  return (row: TaskRow, view: TaskView): { task: Task; bytes: number } => {
    const limited = view.artifacts ? withArtifactsAndRecentHistory : withoutArtifacts;
    const rows =
      view.artifacts && view.historyLength === undefined
        ? withArtifacts.all(row.pk, row.seq, row.status_seq)
        : limited.all(row.pk, row.seq, row.status_seq, view.historyLength ?? -1);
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
  const MEMOS = 'SELECT name, value FROM tasks JOIN memos ON memos.task = pk WHERE id = ?';
  const selectAll = db.prepare<{ name: string; value: string }>(`${MEMOS} ORDER BY memos.rowid`);
  const selectOne = db.prepare<{ name: string; value: string }>(`${MEMOS} AND name = ?`);
  return (taskId: string, only?: string) =>
    (only === undefined ? selectAll.all(escaped(taskId)) : selectOne.all(escaped(taskId), escaped(only))).map(
      ({ name, value }): Memo => [unescaped(name), JSON.parse(value)],
    );
}

export function prepareSignalReads(db: Database): Pick<TaskStore, 'signals' | 'countSignals'> {
  const OF_TASK = 'FROM signals WHERE task = (SELECT pk FROM tasks WHERE id = ?)';
  const select = db.prepare<SignalRow>(
    `SELECT *, (SELECT body FROM events WHERE events.key = (task << 32) | message_seq) AS body
     ${OF_TASK} AND number > ? ORDER BY number`,
  );
  const count = db.prepare<{ count: number }>(`SELECT count(*) AS count ${OF_TASK} AND name = ?`);
  return {
    signals: async (taskId, after) => select.all(escaped(taskId), after).map(signalOf),
    countSignals: async (taskId, name) => count.get(escaped(taskId), escaped(name))?.count ?? 0,
  };
}
