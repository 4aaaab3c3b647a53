import type { ClaimedTurn, Lease, TaskStore } from '../task-store.ts';
import { type Database, escaped } from './driver.ts';
import { headOf, type TaskRow } from './task-rows.ts';

type Claim = Parameters<TaskStore['claimExpired']>[0];

const HELD = 'task = (SELECT pk FROM tasks WHERE id = ? AND fence = ?)';

/** All but `expired` are to be run inside a transaction. */
export function prepareLeases(db: Database) {
  const extend = db.prepare(`UPDATE leases SET until = ? WHERE ${HELD}`);
  const lapse = db.prepare(`UPDATE leases SET until = 0, attempts = attempts - 1 WHERE ${HELD}`);
  // CROSS JOIN keeps the few leases as the outer loop, whatever the planner thinks of `tasks`.
  const selectExpired = db.prepare<TaskRow & { attempts: number; input: string | null }>(
    `SELECT tasks.*, attempts, input FROM leases CROSS JOIN tasks ON pk = task
     WHERE until <= ? AND agent = ? AND id NOT IN (SELECT value FROM json_each(?))
     ORDER BY task LIMIT CAST(? AS INTEGER)`,
  );
  const takeLease = db.prepare('UPDATE leases SET until = ?, attempts = attempts + 1 WHERE task = ?');
  const moveFence = db.prepare('UPDATE tasks SET fence = fence + 1 WHERE pk = ?');

  const expired = ({ agent, except, limit }: Claim) =>
    selectExpired.all(Date.now(), escaped(agent), JSON.stringify(except.map(escaped)), limit);

  return {
    expired,
    renew: (leases: Lease[], ttlMs: number): Lease[] =>
      leases.filter(
        ({ taskId, fence }) => extend.run(Date.now() + ttlMs, escaped(taskId), fence).changes === 0,
      ),
    surrender({ taskId, fence }: Lease): void {
      lapse.run(escaped(taskId), fence);
    },
    claim: (claim: Claim): ClaimedTurn[] =>
      expired(claim).map((row) => {
        takeLease.run(Date.now() + claim.ttlMs, row.pk);
        moveFence.run(row.pk);
        return {
          head: { ...headOf(row), fence: row.fence + 1 },
          attempts: row.attempts + 1,
          input: row.input === null ? undefined : JSON.parse(row.input),
        };
      }),
  };
}
