import { isTerminal } from '../../protocol/task-state.ts';
import type { EncodedAppend, EncodedCreate } from '../encode-write.ts';
import { unescaped } from '../escape.ts';
import { type continuationOf, MAX_PACKED_LENGTH } from '../packed-events.ts';
import { stateOf } from '../rows.ts';
import type { WriteResult } from '../task-store.ts';
import { prepareWriteConversationValue } from './conversations.ts';
import type { Database } from './driver.ts';
import { prepareOutbox } from './outbox.ts';
import type { TaskCounts } from './task-counts.ts';
import { prepareFindSend } from './task-rows.ts';

/** A stream's chunks come in many writes. They go on the end of one row, which SQLite changes in place. */
export type Continuing = { continuation?: ReturnType<typeof continuationOf> };

/** `create` and `append`, each to be run inside a transaction. */
export function prepareTaskWrites(db: Database, counts: TaskCounts) {
  const findSend = prepareFindSend(db);
  const writeConversationValue = prepareWriteConversationValue(db);
  const outbox = prepareOutbox(db);
  const selectTask = db.prepare<{
    pk: number;
    agent: string;
    owner: string;
    state: string;
    seq: number;
    fence: number;
    last_write: string | null;
    signals: number;
    question: string | null;
    cleanup: string | null;
    bytes: number;
  }>(
    'SELECT pk, agent, owner, state, seq, fence, last_write, signals, question, cleanup, bytes FROM tasks WHERE id = ?',
  );
  const insertTask = db.prepare(
    `INSERT INTO tasks (id, agent, owner, context_id, skill, state, status_at, status_seq, seq, bytes, fence)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1)`,
  );
  const ADVANCE =
    'UPDATE tasks SET seq = ?, fence = ?, last_write = ?, signals = ?, question = ?, cleanup = ?, bytes = ?';
  const advance = db.prepare(`${ADVANCE} WHERE pk = ?`);
  const advanceWithStatus = db.prepare(`${ADVANCE}, state = ?, status_at = ?, status_seq = ? WHERE pk = ?`);
  const insertEvent = db.prepare('INSERT INTO events VALUES ((? << 32) | ?, ?, ?)');
  const extendLastRow = db.prepare(
    `UPDATE events SET body = body || ?3 WHERE key = (SELECT max(key) FROM events WHERE key <= (?1 << 32) | 4294967295)
     AND octet_length(body) + length(?3) <= ${MAX_PACKED_LENGTH} AND substr(body, 1, length(?2)) = ?2`,
  );
  const insertSend = db.prepare('INSERT INTO sends VALUES (?, ?)');
  const putMemo = db.prepare(
    'INSERT INTO memos VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value',
  );
  const memoSize = db.prepare<{ bytes: number }>(
    'SELECT octet_length(value) AS bytes FROM memos WHERE task = ? AND name = ?',
  );
  const putLease = db.prepare('INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?, NULL)');
  const wake = db.prepare(
    'UPDATE leases SET expires_at = min(expires_at, ?) WHERE task = ? AND attempts = 0 AND on_hold = 0',
  );
  const insertSignal = db.prepare('INSERT INTO signals VALUES (?, ?, ?, ?, ?, ?, ?)');
  const findSignal = db.prepare('SELECT 1 FROM signals WHERE task = ? AND key = ?');
  const referToFile = db.prepare(
    `INSERT OR IGNORE INTO file_refs SELECT pk, files.id FROM tasks, files
     WHERE pk = ? AND files.id = ? AND files.owner = tasks.owner AND files.state = 'ready'`,
  );
  const deleteLease = db.prepare('DELETE FROM leases WHERE task = ?');

  function duplicateOf({ sendKey }: EncodedCreate | EncodedAppend): WriteResult | undefined {
    const taskId = sendKey === undefined ? undefined : findSend(sendKey);
    return taskId === undefined ? undefined : { outcome: 'duplicate', taskId };
  }

  function insertDetails(pk: number, seq: number, write: (EncodedCreate | EncodedAppend) & Continuing): void {
    const { events, sendKey, lease, webhook, continuation } = write;
    if (webhook) outbox.register(pk, webhook, seq);
    const isExtended = continuation && extendLastRow.run(pk, ...continuation).changes > 0;
    for (const [kind, body, offset] of isExtended ? events.slice(1) : events)
      insertEvent.run(pk, seq + offset, kind, body);
    if (sendKey !== undefined) insertSend.run(sendKey, pk);
    for (const id of write.files ?? []) referToFile.run(pk, id);
    if (!lease) return;
    const [ttlMs, attempts, input, onHold] = lease;
    putLease.run(pk, Date.now() + ttlMs, attempts, input ?? null, onHold);
  }

  function create(task: EncodedCreate): WriteResult {
    const {
      id,
      agent,
      owner,
      contextId,
      skill = null,
      state,
      at = null,
      statusOffset = null,
      added: seq,
    } = task;
    if (task.bytes > (task.maxBytes ?? task.bytes)) return { outcome: 'full' };
    const { lastInsertRowid } = insertTask.run(
      id,
      agent,
      owner,
      contextId,
      skill,
      String(state),
      at,
      statusOffset,
      seq,
      task.bytes,
    );
    counts.add(task, String(state), 1);
    insertDetails(lastInsertRowid, 0, task);
    return { outcome: 'committed', seq, fence: 1, owed: task.webhook && outbox.markDue(lastInsertRowid) };
  }

  function append(write: EncodedAppend & Continuing): WriteResult {
    const { id, added, state, at = null, statusOffset = 0, lease, endsTurn, signal } = write;
    const task = selectTask.get(id);
    if (task && task.last_write === write.writeId) return { outcome: 'duplicate', taskId: unescaped(id) };
    if (task && signal?.key !== undefined && findSignal.get(task.pk, signal.key))
      return { outcome: 'conflict' };
    if (!task || task.fence !== (write.fence ?? task.fence)) return { outcome: 'refused' };
    const wasFinished = isTerminal(stateOf(task.state));
    if (wasFinished && (task.cleanup === null || added > 0 || signal)) return { outcome: 'refused' };
    if (task.signals > (write.seenSignals ?? task.signals) || task.seq !== (write.ifSeq ?? task.seq))
      return { outcome: 'conflict' };
    let bytes = task.bytes + write.bytes;
    for (const [name] of write.memos ?? []) bytes -= memoSize.get(task.pk, name)?.bytes ?? 0;
    if (!wasFinished && bytes > Math.max(write.maxBytes ?? bytes, task.bytes)) return { outcome: 'full' };
    if (write.conversation && !writeConversationValue(task.pk, write.conversation))
      return { outcome: 'conflict' };

    const seq = task.seq + added;
    const fence = task.fence + (endsTurn || lease ? 1 : 0);
    const signals = task.signals + (signal ? 1 : 0);
    const { question = signal?.key === task.question ? null : task.question, cleanup = task.cleanup } = write;
    const progress = [seq, fence, write.writeId ?? task.last_write, signals, question, cleanup, bytes];
    if (state === undefined) advance.run(...progress, task.pk);
    else {
      advanceWithStatus.run(...progress, String(state), at, task.seq + statusOffset, task.pk);
      counts.add(task, task.state, -1);
      counts.add(task, String(state), 1);
    }
    insertDetails(task.pk, task.seq, write);
    for (const [name, value] of write.memos ?? []) putMemo.run(task.pk, name, value);
    if (signal) {
      const { name, key = null, value = null, messageOffset } = signal;
      insertSignal.run(
        task.pk,
        signals,
        name,
        key,
        value,
        messageOffset ? task.seq + messageOffset : null,
        signal.at,
      );
    }
    if (state !== undefined && isTerminal(state) && cleanup !== null)
      putLease.run(task.pk, Date.now(), 0, cleanup, 0);
    else if (endsTurn || (wasFinished && cleanup === null)) deleteLease.run(task.pk);
    else if (write.wakes) wake.run(Date.now(), task.pk);
    return {
      outcome: 'committed',
      seq,
      fence,
      owed: added > 0 ? outbox.markDue(task.pk) : undefined,
    };
  }

  return {
    create: (task: EncodedCreate) => duplicateOf(task) ?? create(task),
    append: (write: EncodedAppend & Continuing) => duplicateOf(write) ?? append(write),
  };
}
