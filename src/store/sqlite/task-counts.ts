import type { Scope } from '../task-store.ts';
import type { Database } from './driver.ts';

export type TaskCounts = ReturnType<typeof prepareTaskCounts>;

/** The first migration counts with triggers. Beside the writer's sums, they would count each task twice. */
export function dropCountTriggers(db: Database): void {
  db.exec('DROP TRIGGER IF EXISTS count_new_task; DROP TRIGGER IF EXISTS count_changed_task');
}

/** Sums a transaction's changes to `task_counts`, so that each row is written once. A trigger counts deletions. */
export function prepareTaskCounts(db: Database) {
  const upsert = db.prepare(
    'INSERT INTO task_counts VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count',
  );
  const changes = new Map<string, [agent: string, owner: string, state: string, difference: number]>();
  return {
    /** The names are escaped, and so hold no line feed. */
    add({ agent, owner }: Scope, state: string, difference: number): void {
      const key = `${agent}\n${owner}\n${state}`;
      const change = changes.get(key);
      if (change) change[3] += difference;
      else changes.set(key, [agent, owner, state, difference]);
    },
    write(): void {
      for (const change of changes.values()) if (change[3] !== 0) upsert.run(...change);
      changes.clear();
    },
    /** For a transaction that was rolled back. */
    forget: () => changes.clear(),
  };
}
