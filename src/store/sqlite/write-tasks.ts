import { isTerminal } from '../../protocol/task-state.ts';
import type { EncodedAppend, EncodedCreate } from '../encode-write.ts';
import { unescaped } from '../escape.ts';
import { stateOf } from '../rows.ts';
import type { WriteResult } from '../task-store.ts';
import type { Database } from './driver.ts';
import { prepareOutbox } from './outbox.ts';
import { prepareFindSend } from './task-rows.ts';

/** `create` and `append`, each to be run inside a transaction. */
export function prepareTaskWrites(db: Database) {
  const findSend = prepareFindSend(db);
  const outbox = prepareOutbox(db);
  const selectTask = db.prepare<{
    pk: number;
    state: string;
    seq: number;
    fence: number;
    last_write: string | null;
  }>('SELECT pk, state, seq, fence, last_write FROM tasks WHERE id = ?');
  const insertTask = db.prepare(
    `INSERT INTO tasks (id, agent, owner, context_id, skill, state, status_at, status_seq, seq, fence)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1)`,
  );
  const ADVANCE = 'UPDATE tasks SET seq = ?, fence = ?, messages = messages + ?, last_write = ?';
  const advance = db.prepare(`${ADVANCE} WHERE pk = ?`);
  const advanceWithStatus = db.prepare(`${ADVANCE}, state = ?, status_at = ?, status_seq = ? WHERE pk = ?`);
  const insertEvent = db.prepare('INSERT INTO events VALUES ((? << 32) | ?, ?, ?)');
  const insertSend = db.prepare('INSERT INTO sends VALUES (?, ?)');
  const putMemo = db.prepare(
    'INSERT INTO memos VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value',
  );
  const putLease = db.prepare('INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?)');
  const deleteLease = db.prepare('DELETE FROM leases WHERE task = ?');

  function duplicateOf({ sendKey }: EncodedCreate | EncodedAppend): WriteResult | undefined {
    const taskId = sendKey === undefined ? undefined : findSend(sendKey);
    return taskId === undefined ? undefined : { outcome: 'duplicate', taskId };
  }

  function insertDetails(pk: number, seq: number, write: EncodedCreate | EncodedAppend): void {
    const { events, sendKey, lease, webhook } = write;
    if (webhook) outbox.register(pk, webhook, seq);
    for (const [kind, body] of events) insertEvent.run(pk, ++seq, kind, body);
    if (sendKey !== undefined) insertSend.run(sendKey, pk);
    if (!lease) return;
    const [ttlMs, attempts, input] = lease;
    putLease.run(pk, Date.now() + ttlMs, attempts, input ?? null);
  }

  function create(task: EncodedCreate): WriteResult {
    const { id, agent, owner, contextId, skill = null, state, at = null, statusOffset = null, events } = task;
    const seq = events.length;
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
    );
    insertDetails(lastInsertRowid, 0, task);
    return { outcome: 'committed', seq, fence: 1, owed: task.webhook && outbox.markDue(lastInsertRowid) };
  }

  function append(write: EncodedAppend): WriteResult {
    const { id, events, state, at = null, statusOffset = 0, lease, endsTurn } = write;
    const task = selectTask.get(id);
    if (task && task.last_write === write.writeId) return { outcome: 'duplicate', taskId: unescaped(id) };
    if (!task || isTerminal(stateOf(task.state)) || task.fence !== (write.fence ?? task.fence)) {
      return { outcome: 'refused' };
    }
    const seq = task.seq + events.length;
    const fence = task.fence + (endsTurn || lease ? 1 : 0);

    const progress = [seq, fence, write.messages, write.writeId ?? task.last_write];
    if (state === undefined) advance.run(...progress, task.pk);
    else advanceWithStatus.run(...progress, String(state), at, task.seq + statusOffset, task.pk);
    insertDetails(task.pk, task.seq, write);
    for (const [name, value] of write.memos ?? []) putMemo.run(task.pk, name, value);
    if (endsTurn) deleteLease.run(task.pk);
    return {
      outcome: 'committed',
      seq,
      fence,
      owed: events.length > 0 ? outbox.markDue(task.pk) : undefined,
    };
  }

  return {
    create: (task: EncodedCreate) => duplicateOf(task) ?? create(task),
    append: (write: EncodedAppend) => duplicateOf(write) ?? append(write),
  };
}
