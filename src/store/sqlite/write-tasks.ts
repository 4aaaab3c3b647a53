import { historyEntryOf } from '../../protocol/task-fold.ts';
import { isSettled, isTerminal, statusOf } from '../../protocol/task-state.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import type { NewTask, TaskWrite, WriteResult } from '../task-store.ts';
import { type Database, escaped } from './driver.ts';
import { prepareOutbox } from './outbox.ts';
import { prepareFindSend, stateOf } from './task-rows.ts';

function kindOf(event: StreamResponse): string {
  if (event.artifactUpdate) return 'artifact';
  return event.task || historyEntryOf(event) ? 'history' : 'status';
}

/** The last status among events that follow `seq`. */
function lastStatus(events: StreamResponse[], seq: number) {
  for (let index = events.length - 1; index >= 0; index--) {
    const status = statusOf(events[index] as StreamResponse);
    if (!status) continue;
    const at = status.timestamp ? Date.parse(status.timestamp) : Date.now();
    return { state: status.state, at, seq: seq + index + 1 };
  }
  return undefined;
}

/** `create` and `append`, each to be run inside a transaction. */
export function prepareWrites(db: Database) {
  const findSend = prepareFindSend(db);
  const outbox = prepareOutbox(db);
  const selectTask = db.prepare<{ pk: number; state: string; seq: number; fence: number }>(
    'SELECT pk, state, seq, fence FROM tasks WHERE id = ?',
  );
  const insertTask = db.prepare(
    `INSERT INTO tasks (id, agent, owner, context_id, skill, state, status_at, status_seq, seq, fence)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1)`,
  );
  const advance = db.prepare('UPDATE tasks SET seq = ?, fence = ? WHERE pk = ?');
  const advanceWithStatus = db.prepare(
    'UPDATE tasks SET seq = ?, fence = ?, state = ?, status_at = ?, status_seq = ? WHERE pk = ?',
  );
  const insertEvent = db.prepare('INSERT INTO events VALUES ((? << 32) | ?, ?, ?)');
  const insertSend = db.prepare('INSERT INTO sends VALUES (?, ?)');
  const putMemo = db.prepare(
    'INSERT INTO memos VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value',
  );
  const putLease = db.prepare('INSERT OR REPLACE INTO leases VALUES (?, ?, 1, ?)');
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
    if (lease) putLease.run(pk, Date.now() + lease.ttlMs, JSON.stringify(lease.input) ?? null);
  }

  function create(task: NewTask): WriteResult {
    const status = lastStatus(task.events, 0);
    if (!status || !task.events[0]?.task) throw new Error('A task must begin with its snapshot');
    const { lastInsertRowid } = insertTask.run(
      escaped(task.id),
      escaped(task.agent),
      escaped(task.owner),
      escaped(task.contextId),
      task.skill === undefined ? null : escaped(task.skill),
      String(status.state),
      status.at,
      status.seq,
      task.events.length,
    );
    insertDetails(lastInsertRowid, 0, task);
    const owed = task.webhook && outbox.markDue(lastInsertRowid);
    return { outcome: 'committed', seq: task.events.length, fence: 1, owed };
  }

  function append(write: TaskWrite): WriteResult {
    const task = selectTask.get(escaped(write.taskId));
    if (!task || isTerminal(stateOf(task.state)) || task.fence !== (write.fence ?? task.fence)) {
      return { outcome: 'refused' };
    }
    const status = lastStatus(write.events, task.seq);
    const endsTurn = status !== undefined && isSettled(status.state);
    const seq = task.seq + write.events.length;
    const fence = task.fence + (endsTurn || write.lease ? 1 : 0);

    if (status) advanceWithStatus.run(seq, fence, String(status.state), status.at, status.seq, task.pk);
    else advance.run(seq, fence, task.pk);
    insertDetails(task.pk, task.seq, write);
    for (const [name, value] of write.memos ?? []) putMemo.run(task.pk, escaped(name), JSON.stringify(value));
    if (endsTurn) deleteLease.run(task.pk);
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
