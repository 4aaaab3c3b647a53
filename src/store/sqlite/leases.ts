import { escaped } from '../escape.ts';
import { claimedTurnOf, dueTurnsOf, type LeasedRow } from '../rows.ts';
import type { ClaimedTurn, DueTurns, Lease, TaskStore } from '../task-store.ts';
import type { Database } from './driver.ts';

type Claim = Parameters<TaskStore['claimExpired']>[0];

const HELD = 'task = (SELECT pk FROM tasks WHERE id = ? AND fence = ?)';

/** All but `expired` and the counts are to be run inside a transaction. */
export function prepareLeases(db: Database) {
  const extend = db.prepare(`UPDATE leases SET expires_at = ? WHERE ${HELD}`);
  const expire = db.prepare(
    `UPDATE leases SET expires_at = 0, started_at = 0, attempts = attempts - 1 WHERE ${HELD}`,
  );
  // CROSS JOIN keeps the few leases as the outer loop, whatever the planner thinks of `tasks`.
  const selectExpired = db.prepare<LeasedRow>(
    `SELECT tasks.*, attempts, input, on_hold, expires_at - started_at - ? AS previous_ms, expires_at - ? AS renewed_at
     FROM leases CROSS JOIN tasks ON pk = task
     WHERE (attempts = 0) = CAST(? AS INTEGER) AND expires_at <= ? AND agent = ? AND id NOT IN (SELECT value FROM json_each(?))
       AND owner = coalesce(?, owner) AND attempts = coalesce(?, attempts)
     ORDER BY expires_at, task LIMIT CAST(? AS INTEGER)`,
  );
  const selectDue = db.prepare<DueTurns>(
    `SELECT agent, owner, attempts, count(*) AS count FROM (
       SELECT task, attempts, expires_at FROM leases WHERE (attempts = 0) = 1 AND expires_at <= ?1
       UNION ALL SELECT task, attempts, expires_at FROM leases WHERE (attempts = 0) = 0 AND expires_at <= ?1)
     CROSS JOIN tasks ON pk = task GROUP BY 1, 2, 3 ORDER BY min(expires_at)`,
  );
  const forgive = db.prepare(`UPDATE leases SET attempts = attempts - 1 WHERE attempts > 1 AND ${HELD}`);
  const countOnHold = db.prepare<{ count: number }>(
    'SELECT count(*) AS count FROM leases CROSS JOIN tasks ON pk = task WHERE on_hold = 1 AND agent = ?',
  );
  const wakeOnHold = db.prepare(
    'UPDATE leases SET expires_at = ? WHERE on_hold = 1 AND attempts = 0 AND (SELECT agent FROM tasks WHERE pk = task) = ?',
  );
  const takeLease = db.prepare(
    'UPDATE leases SET started_at = ?, expires_at = ?, attempts = attempts + 1 WHERE task = ?',
  );
  const incrementFence = db.prepare('UPDATE tasks SET fence = fence + 1 WHERE pk = ?');

  const expired = ({ agent, begun, except, limit, ttlMs, owner, attempts }: Claim) =>
    selectExpired.all(
      ...[ttlMs, ttlMs, begun ? 0 : 1, Date.now(), escaped(agent), JSON.stringify(except.map(escaped))],
      ...[owner === undefined ? null : escaped(owner), attempts ?? null, limit],
    );

  return {
    expired,
    dueTurns: () => selectDue.all(Date.now()).map(dueTurnsOf),
    forgiveAttempt: ({ taskId, fence }: Lease) => void forgive.run(escaped(taskId), fence),
    countOnHold: (agent: string) => countOnHold.get(escaped(agent))?.count ?? 0,
    wakeOnHold: (agent: string) => void wakeOnHold.run(Date.now(), escaped(agent)),
    renew: (leases: Lease[], ttlMs: number): Lease[] =>
      leases.filter(
        ({ taskId, fence }) => extend.run(Date.now() + ttlMs, escaped(taskId), fence).changes === 0,
      ),
    surrender({ taskId, fence }: Lease): void {
      expire.run(escaped(taskId), fence);
    },
    claim: (claim: Claim): ClaimedTurn[] =>
      expired(claim).map((row) => {
        takeLease.run(Date.now(), Date.now() + claim.ttlMs, row.pk);
        incrementFence.run(row.pk);
        return claimedTurnOf(row);
      }),
  };
}
