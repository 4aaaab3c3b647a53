import { SMALL_TASK_BYTES } from '../../protocol/large-task.ts';
import type { Task } from '../../protocol/types.ts';
import { escaped, unescaped } from '../escape.ts';
import type { LogReads } from '../log-pages.ts';
import { eventsAfter, eventsNumbered, type StoredRow } from '../packed-events.ts';
import { foldBodies, MAX_FOLDED_EVENTS, type SignalRow, signalOf, type TaskRow } from '../rows.ts';
import type { Memo, TaskStore, TaskView } from '../task-store.ts';
import type { Database } from './driver.ts';

type EventRow = { body: string };

const RECENT_HISTORY = `SELECT key FROM events INDEXED BY events_in_history
  WHERE kind = 'history' AND key BETWEEN (?1 << 32) AND ((?1 << 32) | ?2) ORDER BY key DESC LIMIT CAST(?4 AS INTEGER)`;

const UP_TO_SEQ = 'key BETWEEN (?1 << 32) AND ((?1 << 32) | ?2)';
const WITH_ARTIFACTS = `${UP_TO_SEQ} AND (kind != 'status' OR key = ((?1 << 32) | ?3))`;
// A later snapshot may hold the task's metadata, so it is read even if its messages are not needed.
const WITH_ARTIFACTS_AND_RECENT_HISTORY = `${UP_TO_SEQ} AND (kind = 'artifact' OR key = ((?1 << 32) | ?3) OR kind = 'history' AND (
  octet_length(body) > ${SMALL_TASK_BYTES} OR substr(body, 1, 7) = '{"task"' OR key >= (SELECT min(key) FROM (${RECENT_HISTORY}))))`;
const WITHOUT_ARTIFACTS = `key IN (SELECT (?1 << 32) | 1 UNION SELECT (?1 << 32) | ?3 UNION SELECT key FROM (${RECENT_HISTORY}))`;

/** Measures the events that a view needs, no further than the row's own `seq`. `fold` gives nothing for a large task, or one with a timeline. */
export function prepareMeasureTask(db: Database) {
  const prepare = (wanted: string) => ({
    size: db.prepare<{ bytes: number }>(
      `SELECT sum(octet_length(body)) AS bytes FROM events WHERE ${wanted}`,
    ),
    bodies: db.prepare<EventRow>(`SELECT body FROM events WHERE ${wanted} ORDER BY key`),
  });
  const whole = prepare(WITH_ARTIFACTS);
  const recent = prepare(WITH_ARTIFACTS_AND_RECENT_HISTORY);
  const withoutArtifacts = prepare(WITHOUT_ARTIFACTS);

  return (row: TaskRow, view: TaskView): { bytes: number; fold(): Task | undefined } => {
    const isWhole = view.artifacts && view.historyLength === undefined;
    const { size, bodies } = isWhole ? whole : view.artifacts ? recent : withoutArtifacts;
    const values = [row.pk, row.seq, row.status_seq];
    if (!isWhole) values.push(view.historyLength ?? -1);
    const isLong = view.artifacts && row.seq > MAX_FOLDED_EVENTS;
    const bytes = isLong ? Number.POSITIVE_INFINITY : (size.get(...values)?.bytes ?? 0);
    const read = () => bodies.all(...values).map(({ body }) => body);
    return {
      bytes,
      fold: () => (bytes > SMALL_TASK_BYTES || view.timeline ? undefined : foldBodies(read(), view)),
    };
  };
}

export function prepareLogReads(db: Database): LogReads {
  const ROWS = 'SELECT key & 4294967295 AS seq, body FROM tasks JOIN events';
  /** The key of the row that holds the event `?2`, or else of the task's last row. */
  const HOLDER = '(SELECT max(key) FROM events WHERE key BETWEEN (pk << 32) AND ((pk << 32) | ?2))';
  const from = db.prepare<StoredRow>(
    `${ROWS} ON key BETWEEN ${HOLDER} AND ((pk << 32) | tasks.seq) WHERE id = ?1 AND tasks.seq >= ?2 ORDER BY key`,
  );
  const at = db.prepare<StoredRow>(`${ROWS} ON key = ${HOLDER} WHERE id = ?1`);
  return {
    events: async (taskId, afterSeq, maxBytes) =>
      eventsAfter(from.iterate(escaped(taskId), afterSeq + 1), afterSeq, maxBytes),
    eventsAt: async (taskId, seqs, maxBytes) =>
      eventsNumbered(seqs, maxBytes, (seq) => at.get(escaped(taskId), seq)),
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
