import { escaped, unescaped } from '../escape.ts';
import { claimedTurnOf, dueTurnsOf, type LeasedRow } from '../rows.ts';
import type { DueTurns, Lease, TaskStore } from '../task-store.ts';
import type { Query } from './query.ts';

/** Locks the tasks whose fence is still the one given. */
const HELD = `WITH held AS MATERIALIZED (
  SELECT pk, id, fence FROM tasuki_tasks JOIN unnest($1::text[], $2::int[]) AS given (id, fence) USING (id, fence)
  ORDER BY id FOR UPDATE OF tasuki_tasks)`;

/** Expiry is judged by when the claim arrived, because a stall that delayed the claim also delayed the renewals. */
const SENT_AT = '(extract(epoch FROM transaction_timestamp()) * 1000)::bigint';

/** Every time here is the database's, so replicas' clocks need not agree. */
export function leaseOperations(
  query: Query,
): Pick<
  TaskStore,
  'renew' | 'claimExpired' | 'surrender' | 'forgiveAttempt' | 'dueTurns' | 'countOnHold' | 'wakeOnHold'
> {
  const columns = (leases: Lease[]) => [
    leases.map(({ taskId }) => escaped(taskId)),
    leases.map(({ fence }) => fence),
  ];
  return {
    async renew(leases, ttlMs) {
      const renewed = await query<{ id: string; fence: number }>(
        `${HELD} UPDATE tasuki_leases SET expires_at = tasuki_now() + $3 FROM held WHERE task = pk RETURNING id, fence`,
        [...columns(leases), ttlMs],
      );
      const fences = new Map(renewed.map(({ id, fence }) => [unescaped(id), fence]));
      return leases.filter(({ taskId, fence }) => fences.get(taskId) !== fence);
    },
    async surrender(lease) {
      await query(
        `${HELD} UPDATE tasuki_leases SET expires_at = 0, started_at = 0, attempts = attempts - 1 FROM held WHERE task = pk`,
        columns([lease]),
      );
    },
    async claimExpired({ agent, begun, limit, ttlMs, except, owner, attempts }) {
      const rows = await query<LeasedRow>(
        `WITH chosen AS MATERIALIZED (
           SELECT t.*, attempts, input, on_hold, expires_at - started_at - $5 AS previous_ms, expires_at - $5 AS renewed_at
           FROM tasuki_leases AS l JOIN tasuki_tasks AS t ON pk = task
           WHERE (attempts = 0) = $1 AND expires_at <= ${SENT_AT} AND agent = $2 AND id <> ALL ($3)
             AND owner = coalesce($6, owner) AND attempts = coalesce($7, attempts)
           ORDER BY expires_at, task LIMIT $4 FOR UPDATE OF t, l SKIP LOCKED),
         fenced AS (UPDATE tasuki_tasks AS t SET fence = t.fence + 1 FROM chosen WHERE t.pk = chosen.pk),
         taken AS (UPDATE tasuki_leases AS l SET started_at = tasuki_now(), expires_at = tasuki_now() + $5, attempts = l.attempts + 1 FROM chosen WHERE task = pk)
         SELECT * FROM chosen`,
        [
          !begun,
          escaped(agent),
          except.map(escaped),
          limit,
          ttlMs,
          owner === undefined ? null : escaped(owner),
          attempts,
        ],
      );
      return rows.map(claimedTurnOf);
    },
    async countOnHold(agent) {
      const sql =
        'SELECT count(*) FROM tasuki_leases JOIN tasuki_tasks ON pk = task WHERE on_hold = 1 AND agent = $1';
      return (await query<{ count: number }>(sql, [escaped(agent)]))[0]?.count ?? 0;
    },
    async wakeOnHold(agent) {
      await query(
        `UPDATE tasuki_leases SET expires_at = tasuki_now() WHERE task IN (
           SELECT task FROM tasuki_leases AS l JOIN tasuki_tasks ON pk = task WHERE on_hold = 1 AND attempts = 0 AND agent = $1 FOR UPDATE OF l SKIP LOCKED)`,
        [escaped(agent)],
      );
    },
    async forgiveAttempt(lease) {
      await query(
        `${HELD} UPDATE tasuki_leases SET attempts = attempts - 1 FROM held WHERE task = pk AND attempts > 1`,
        columns([lease]),
      );
    },
    async dueTurns() {
      const due = (kind: string) =>
        `SELECT * FROM tasuki_leases WHERE (attempts = 0) = ${kind} AND expires_at <= ${SENT_AT}`;
      const rows = await query<DueTurns>(
        `SELECT agent, owner, attempts, count(*) FROM (${due('true')} UNION ALL ${due('false')}) AS due
         JOIN tasuki_tasks ON pk = task GROUP BY 1, 2, 3 ORDER BY min(expires_at)`,
      );
      return rows.map(dueTurnsOf);
    },
  };
}
