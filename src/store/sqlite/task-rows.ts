import type { TaskState } from '../../protocol/types.ts';
import { escaped, unescaped } from '../escape.ts';
import { positionOf, type TaskRow } from '../rows.ts';
import type { Scope } from '../task-store.ts';
import type { Database } from './driver.ts';

export function prepareFindTask(db: Database) {
  const select = db.prepare<TaskRow>(
    'SELECT *, (SELECT attempts > 0 FROM leases WHERE task = pk) AS running FROM tasks WHERE id = ?',
  );
  return (taskId: string) => select.get(escaped(taskId));
}

export function prepareFindSend(db: Database) {
  const select = db.prepare<{ id: string }>(
    'SELECT id FROM sends JOIN tasks ON tasks.pk = sends.task WHERE key = ?',
  );
  return (escapedKey: string) => {
    const row = select.get(escapedKey);
    return row && unescaped(row.id);
  };
}

export function preparePositions(db: Database) {
  const select = db.prepare<TaskRow>(
    'SELECT id, seq, fence, signals FROM tasks WHERE id IN (SELECT value FROM json_each(?))',
  );
  return (taskIds: string[]) => select.all(JSON.stringify(taskIds.map(escaped))).map(positionOf);
}

export function prepareCountTasks(db: Database) {
  const select = db.prepare<{ count: number | null }>(
    'SELECT sum(count) AS count FROM task_counts WHERE agent = ? AND owner = ? AND state IN (SELECT value FROM json_each(?))',
  );
  return ({ agent, owner }: Scope, states: TaskState[]) =>
    select.get(escaped(agent), escaped(owner), JSON.stringify(states))?.count ?? 0;
}
