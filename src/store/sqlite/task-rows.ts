import type { TaskState } from '../../protocol/types.ts';
import type { TaskHead } from '../task-store.ts';
import { type Database, escaped, unescaped } from './driver.ts';

export interface TaskRow {
  pk: number;
  id: string;
  agent: string;
  owner: string;
  context_id: string;
  skill: string | null;
  state: string;
  status_at: number;
  status_seq: number;
  seq: number;
  fence: number;
}

export function stateOf(stored: string): TaskState {
  return stored.startsWith('TASK_STATE_') ? (stored as TaskState) : Number(stored);
}

export function headOf(row: TaskRow): TaskHead {
  return {
    id: unescaped(row.id),
    agent: unescaped(row.agent),
    owner: unescaped(row.owner),
    contextId: unescaped(row.context_id),
    skill: row.skill === null ? undefined : unescaped(row.skill),
    state: stateOf(row.state),
    seq: row.seq,
    fence: row.fence,
  };
}

export function prepareFindTask(db: Database) {
  const select = db.prepare<TaskRow>('SELECT * FROM tasks WHERE id = ?');
  return (taskId: string) => select.get(escaped(taskId));
}

export function prepareFindSend(db: Database) {
  const select = db.prepare<{ id: string }>(
    'SELECT id FROM sends JOIN tasks ON tasks.pk = sends.task WHERE key = ?',
  );
  return (sendKey: string) => {
    const row = select.get(escaped(sendKey));
    return row && unescaped(row.id);
  };
}

export function preparePositions(db: Database) {
  const select = db.prepare<{ id: string; seq: number }>(
    'SELECT id, seq FROM tasks WHERE id IN (SELECT value FROM json_each(?))',
  );
  return (taskIds: string[]) =>
    new Map(select.all(JSON.stringify(taskIds.map(escaped))).map(({ id, seq }) => [unescaped(id), seq]));
}
