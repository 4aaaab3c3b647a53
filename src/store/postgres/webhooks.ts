import { escaped } from '../escape.ts';
import { claimedOf, deliveryPageOf, escapedWebhook, type WebhookRow, webhookOf } from '../webhook-rows.ts';
import type { WebhookStore } from '../webhook-store.ts';
import { PUT_WEBHOOK } from './functions/put-webhook.ts';
import type { Query } from './query.ts';

const SELECT =
  'SELECT w.*, t.id AS task_id, agent, owner, status_at, seq FROM tasuki_webhooks AS w JOIN tasuki_tasks AS t ON pk = task';
const OF_TASK = 'task = (SELECT pk FROM tasuki_tasks WHERE id = $1)';
const CLAIMED = 'serial = $1 AND claim = $2';

// The task is locked, so a concurrent event is either seen here, or sees the webhook as delivered and marks it due.
const ADVANCE = `WITH t AS MATERIALIZED (
    SELECT seq FROM tasuki_tasks WHERE pk = (SELECT task FROM tasuki_webhooks WHERE serial = $1) FOR SHARE)
  UPDATE tasuki_webhooks SET delivered_seq = $3, batch_seq = coalesce($5, batch_seq), attempts = 0, failing_since = NULL,
    state = CASE WHEN seq > $3 THEN 'pending' ELSE 'delivered' END, due_at = CASE WHEN seq > $3 THEN tasuki_now() + $4 END
  FROM t WHERE ${CLAIMED} RETURNING state`;

const FAIL = `UPDATE tasuki_webhooks SET attempts = attempts + 1, failing_since = coalesce(failing_since, tasuki_now()),
    last_error = $3, due_at = tasuki_now() + $4::bigint, state = CASE WHEN $4::bigint IS NULL THEN 'given-up' ELSE 'retrying' END
  WHERE ${CLAIMED}`;

const CLAIM = `WITH due AS MATERIALIZED (
    ${SELECT} WHERE due_at <= (SELECT tasuki_now()) AND origin <> ALL ($3) ORDER BY due_at LIMIT $1 FOR UPDATE OF w SKIP LOCKED),
  taken AS (UPDATE tasuki_webhooks AS w SET claim = w.claim + 1, state = 'pending', due_at = tasuki_now() + $2 FROM due WHERE w.serial = due.serial)
  SELECT * FROM due`;

export function webhookStore(query: Query): WebhookStore {
  const run = async (sql: string, values: unknown[]) => void (await query(sql, values));
  return {
    put: (taskId, webhook) =>
      run(`SELECT ${PUT_WEBHOOK.name}($1, $2)`, [escaped(taskId), JSON.stringify(escapedWebhook(webhook))]),
    list: async (taskId) =>
      (
        await query<WebhookRow>(`SELECT * FROM tasuki_webhooks WHERE ${OF_TASK} ORDER BY serial`, [
          escaped(taskId),
        ])
      ).map(webhookOf),
    delete: ({ taskId, id }) =>
      run(`DELETE FROM tasuki_webhooks WHERE ${OF_TASK} AND id = $2`, [escaped(taskId), escaped(id)]),

    claimDue: async ({ limit, ttlMs, exceptOrigins = [] }) =>
      (await query<WebhookRow>(CLAIM, [limit, ttlMs, exceptOrigins.map(escaped)])).map(claimedOf),
    async nextDueInMs() {
      const sql = 'SELECT min(due_at) - tasuki_now() AS ms FROM tasuki_webhooks WHERE due_at IS NOT NULL';
      return (await query<{ ms: number | null }>(sql))[0]?.ms ?? undefined;
    },
    async record({ serial, claim }, outcome) {
      if ('deliveredSeq' in outcome) {
        return (
          (
            await query<WebhookRow>(ADVANCE, [
              serial,
              claim,
              outcome.deliveredSeq,
              outcome.ttlMs,
              outcome.batchSeq,
            ])
          )[0]?.state === 'pending'
        );
      }
      if ('released' in outcome)
        await run(`UPDATE tasuki_webhooks SET due_at = 0 WHERE ${CLAIMED}`, [serial, claim]);
      else await run(FAIL, [serial, claim, escaped(outcome.error), outcome.retryInMs]);
      return false;
    },

    async deliveries({ owner, taskId, state, before = Number.MAX_SAFE_INTEGER, limit }) {
      const sql = `${SELECT} WHERE ($1::text IS NULL OR t.id = $1) AND ($2::text IS NULL OR owner = $2)
        AND ($3::text IS NULL OR w.state = $3) AND serial < $5::bigint ORDER BY serial DESC LIMIT $4`;
      const values = [taskId && escaped(taskId), owner && escaped(owner), state, limit + 1, before];
      return deliveryPageOf(await query<WebhookRow>(sql, values), limit);
    },
    retry: ({ taskId, id }) =>
      run(
        `UPDATE tasuki_webhooks SET state = 'pending', due_at = 0, attempts = 0, failing_since = NULL, claim = claim + 1
         WHERE ${OF_TASK} AND id = $2 AND state IN ('retrying', 'given-up')`,
        [escaped(taskId), escaped(id)],
      ),
  };
}
