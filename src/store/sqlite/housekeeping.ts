import { setTimeout as sleep } from 'node:timers/promises';
import { parseOwner } from '../../protocol/service.ts';
import { escaped } from '../escape.ts';
import { headOf, type TaskRow, TERMINAL_STATES } from '../rows.ts';
import { RETRY_KEY_PREFIX, type TaskStore } from '../task-store.ts';
import type { Database } from './driver.ts';

/** `task_counts` lists each agent, owner and state that has tasks, so only those ranges of the index are read. */
const BY_STATE = 'FROM task_counts AS counts CROSS JOIN tasks USING (agent, owner, state) WHERE count > 0';
const IN_STATES_BEFORE =
  'counts.agent IN (SELECT value FROM json_each(?)) AND counts.state IN (SELECT value FROM json_each(?)) AND status_at < ?';
const LIMIT = 'LIMIT CAST(? AS INTEGER)';
const NO_UNFINISHED_RETRY = `(tasks.state <> 'TASK_STATE_FAILED' OR NOT EXISTS (
  WITH RECURSIVE attempts (id, state) AS (
    SELECT tasks.id, tasks.state
    UNION ALL SELECT retry.id, retry.state FROM attempts
      CROSS JOIN sends ON key = '${RETRY_KEY_PREFIX}' || attempts.id CROSS JOIN tasks AS retry ON retry.pk = sends.task)
  SELECT 1 FROM attempts WHERE state NOT IN (${TERMINAL_STATES.map((state) => `'${state}'`)})))`;

type Finished = Parameters<TaskStore['deleteFinished']>[0];

export function prepareIdleSince(db: Database): TaskStore['idleSince'] {
  const select = db.prepare<TaskRow>(`SELECT tasks.* ${BY_STATE} AND ${IN_STATES_BEFORE} ${LIMIT}`);
  return async ({ agents, states, before, limit }) =>
    select.all(JSON.stringify(agents.map(escaped)), JSON.stringify(states), before, limit).map(headOf);
}

const TRUNCATE_TIMEOUT_MS = 10_000;

/** SQLite answers "busy", and does not throw, if another connection is at a checkpoint or holds an old snapshot. */
export async function truncateWal(db: Database): Promise<void> {
  const checkpoint = db.prepare<{ busy: number }>('PRAGMA wal_checkpoint(TRUNCATE)');
  for (const deadline = performance.now() + TRUNCATE_TIMEOUT_MS; checkpoint.get()?.busy; await sleep(50)) {
    if (performance.now() > deadline)
      throw new Error('The tasks are deleted but not yet overwritten, since the store is busy. Erase again');
  }
}

export function prepareHousekeepingWrites(db: Database) {
  const selectFinished = db.prepare<{ pk: number }>(
    `SELECT pk ${BY_STATE} AND ${IN_STATES_BEFORE} AND ${NO_UNFINISHED_RETRY}
       AND cleanup IS NULL AND NOT EXISTS (SELECT 1 FROM webhooks WHERE task = pk AND due_at IS NOT NULL) ${LIMIT}`,
  );
  const OF_CALLER = "(owner = ?1 OR substr(owner, 1, length(?1) + 1) = ?1 || ':')";
  const selectOwned = db.prepare<{ pk: number }>(
    `SELECT pk ${BY_STATE} AND ${OF_CALLER.replaceAll('owner', 'counts.owner')} LIMIT CAST(?2 AS INTEGER)`,
  );
  const selectOne = db.prepare<{ pk: number }>('SELECT pk FROM tasks WHERE id = ?');
  const deleteCounts = db.prepare(`DELETE FROM task_counts WHERE count = 0 AND ${OF_CALLER}`);
  const deleteUsage = db.prepare(`DELETE FROM usage WHERE caller = ?2 AND ${OF_CALLER}`);
  const deletions = [
    'DELETE FROM events WHERE key BETWEEN (?1 << 32) AND ((?1 << 32) | 4294967295)',
    ...['sends', 'memos', 'signals', 'leases', 'webhooks'].map(
      (table) => `DELETE FROM ${table} WHERE task = ?`,
    ),
    'DELETE FROM tasks WHERE pk = ?',
  ].map((sql) => db.prepare(sql));
  const initSetting = db.prepare<{ value: string }>(
    'INSERT INTO settings VALUES (?, ?) ON CONFLICT DO UPDATE SET value = value RETURNING value',
  );
  const putSetting = db.prepare('INSERT OR REPLACE INTO settings VALUES (?, ?)');

  function remove(rows: { pk: number }[]): number {
    for (const { pk } of rows) for (const deletion of deletions) deletion.run(pk);
    return rows.length;
  }

  return {
    deleteFinished: ({ agents, before, limit }: Finished) =>
      remove(
        selectFinished.all(
          JSON.stringify(agents.map(escaped)),
          JSON.stringify(TERMINAL_STATES),
          before,
          limit,
        ),
      ),
    discard: (taskId: string) => void remove(selectOne.all(escaped(taskId))),
    erase(owner: string, limit: number): number {
      const removed = remove(selectOwned.all(escaped(owner), limit));
      deleteCounts.run(escaped(owner));
      deleteUsage.run(escaped(owner), escaped(parseOwner(owner).caller));
      return removed;
    },
    putSetting: (name: string, value: string) => void putSetting.run(name, value),
    initSetting: (name: string, value: string) => initSetting.all(name, value)[0]?.value as string,
  };
}
