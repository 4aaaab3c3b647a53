import { parseOwner } from '../../protocol/service.ts';
import { escaped } from '../escape.ts';
import { headOf, type TaskRow, TERMINAL_STATES } from '../rows.ts';
import type { TaskStore } from '../task-store.ts';
import { DELETE_TASKS } from './functions/delete-tasks.ts';
import { HAS_UNFINISHED_RETRY } from './functions/has-unfinished-retry.ts';
import { UPDATE_COUNTS } from './functions/update-counts.ts';
import type { Query } from './query.ts';

/** Selects up to `$1` tasks. It reads only the ranges of the index that `tasuki_task_counts` shows to have tasks. */
function selectTasks(ranges: string, tasks = 'true'): string {
  return `SELECT t.* FROM (
      SELECT agent, owner, state FROM tasuki_task_counts WHERE ${ranges} GROUP BY 1, 2, 3 HAVING sum(count) > 0) AS used,
    LATERAL (SELECT * FROM tasuki_tasks
      WHERE (agent, owner, state) = (used.agent, used.owner, used.state) AND ${tasks} ORDER BY status_at LIMIT $1) AS t
    LIMIT $1`;
}

const OF_CALLER = "(owner = $2 OR starts_with(owner, $2 || ':'))";
const NO_PENDING_DELIVERY =
  'cleanup IS NULL AND NOT EXISTS (SELECT FROM tasuki_webhooks WHERE task = pk AND due_at IS NOT NULL)';
const NO_UNFINISHED_RETRY = `(state <> 'TASK_STATE_FAILED' OR NOT ${HAS_UNFINISHED_RETRY.name}(id))`;

export function housekeeping(
  query: Query,
): Pick<TaskStore, 'idleSince' | 'deleteFinished' | 'discard' | 'erase' | 'initSetting' | 'putSetting'> {
  async function remove(select: string, values: unknown[]): Promise<number> {
    return (
      (
        await query<{ count: number }>(
          `SELECT ${DELETE_TASKS.name}(ARRAY(SELECT pk FROM (${select}) AS t)) AS count`,
          values,
        )
      )[0]?.count ?? 0
    );
  }
  return {
    idleSince: async ({ agents, states, before, limit }) =>
      (
        await query<TaskRow>(selectTasks('state = ANY ($2) AND agent = ANY ($4)', 'status_at < $3'), [
          limit,
          states,
          before,
          agents.map(escaped),
        ])
      ).map(headOf),
    deleteFinished: ({ agents, before, limit }) =>
      remove(
        selectTasks(
          'state = ANY ($2) AND agent = ANY ($4)',
          `status_at < $3 AND ${NO_PENDING_DELIVERY} AND ${NO_UNFINISHED_RETRY}`,
        ),
        [limit, TERMINAL_STATES, before, agents.map(escaped)],
      ),
    discard: async (taskId) =>
      void (await remove('SELECT pk FROM tasuki_tasks WHERE id = $1', [escaped(taskId)])),
    async erase(owner, limit) {
      const count = await remove(selectTasks(OF_CALLER), [limit, escaped(owner)]);
      await query(
        `DELETE FROM tasuki_usage WHERE caller = $1 AND ${OF_CALLER}`,
        [parseOwner(owner).caller, owner].map(escaped),
      );
      // The shards are added up as they are deleted, so a task that was created meanwhile is still counted.
      await query(
        `WITH gone AS (DELETE FROM tasuki_task_counts WHERE ${OF_CALLER.replaceAll('$2', '$1')} RETURNING *)
         SELECT ${UPDATE_COUNTS.name}(jsonb_agg(jsonb_build_array(agent, owner, state, count))) FROM gone`,
        [escaped(owner)],
      );
      return count;
    },
    async putSetting(name, value) {
      const sql = 'INSERT INTO tasuki_settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2';
      await query(sql, [name, value]);
    },
    async initSetting(name, value) {
      const sql =
        'INSERT INTO tasuki_settings AS old VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = old.value RETURNING value';
      return (await query<{ value: string }>(sql, [name, value]))[0]?.value as string;
    },
  };
}
