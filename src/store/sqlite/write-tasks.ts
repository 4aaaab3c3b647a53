import { isSettled, isTerminal } from '../../protocol/task-state.ts';
import { escaped } from '../escape.ts';
import { countMessages, kindOf, lastStatus, stateOf } from '../rows.ts';
import type { NewTask, TaskWrite, WriteResult } from '../task-store.ts';
import type { Database } from './driver.ts';
import { prepareOutbox } from './outbox.ts';
import { prepareFindSend } from './task-rows.ts';

/** `create` and `append`, each to be run inside a transaction. */
export function prepareWrites(db: Database) {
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

  function duplicateOf({ sendKey }: NewTask | TaskWrite): WriteResult | undefined {
    const taskId = sendKey === undefined ? undefined : findSend(sendKey);
    return taskId === undefined ? undefined : { outcome: 'duplicate', taskId };
  }

  function insertDetails(
    pk: number,
    seq: number,
    { events, sendKey, lease, webhook }: NewTask | TaskWrite,
  ): void {
    if (webhook) outbox.register(pk, webhook, seq);
    for (const event of events) insertEvent.run(pk, ++seq, kindOf(event), JSON.stringify(event));
    if (sendKey !== undefined) insertSend.run(escaped(sendKey), pk);
    if (lease)
      putLease.run(
        pk,
        Date.now() + Math.ceil(lease.ttlMs),
        lease.deferred ? 0 : 1,
        JSON.stringify(lease.input) ?? null,
      );
  }

  function create(task: NewTask): WriteResult {
    const status = lastStatus(task.events);
    if (!status || !task.events[0]?.task) throw new Error('A task must begin with its snapshot');
    const { lastInsertRowid } = insertTask.run(
      escaped(task.id),
      escaped(task.agent),
      escaped(task.owner),
      escaped(task.contextId),
      task.skill === undefined ? null : escaped(task.skill),
      String(status.state),
      status.at,
      status.place,
      task.events.length,
    );
    insertDetails(lastInsertRowid, 0, task);
    const owed = task.webhook && outbox.markDue(lastInsertRowid);
    return { outcome: 'committed', seq: task.events.length, fence: 1, owed };
  }

  function append(write: TaskWrite): WriteResult {
    const task = selectTask.get(escaped(write.taskId));
    if (task && task.last_write === write.writeId) return { outcome: 'duplicate', taskId: write.taskId };
    if (!task || isTerminal(stateOf(task.state)) || task.fence !== (write.fence ?? task.fence)) {
      return { outcome: 'refused' };
    }
    const status = lastStatus(write.events);
    const endsTurn = status !== undefined && isSettled(status.state);
    const seq = task.seq + write.events.length;
    const fence = task.fence + (endsTurn || write.lease ? 1 : 0);

    const progress = [seq, fence, countMessages(write.events), write.writeId ?? task.last_write];
    if (status)
      advanceWithStatus.run(...progress, String(status.state), status.at, task.seq + status.place, task.pk);
    else advance.run(...progress, task.pk);
    insertDetails(task.pk, task.seq, write);
    for (const [name, value] of write.memos ?? []) putMemo.run(task.pk, escaped(name), JSON.stringify(value));
    if (endsTurn && !write.lease) deleteLease.run(task.pk);
    return {
      outcome: 'committed',
      seq,
      fence,
      owed: write.events.length > 0 ? outbox.markDue(task.pk) : undefined,
    };
  }

  return {
    create: (task: NewTask) => duplicateOf(task) ?? create(task),
    append: (write: TaskWrite) => duplicateOf(write) ?? append(write),
  };
}
