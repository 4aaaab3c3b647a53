import { isTerminal } from '../../protocol/task-state.ts';
import { escaped } from '../escape.ts';
import { stateOf } from '../rows.ts';
import { claimedOf, type escapedWebhook, type WebhookRow } from '../webhook-rows.ts';
import type { DeliveryOutcome } from '../webhook-store.ts';
import type { Database } from './driver.ts';
import { prepareOutbox } from './outbox.ts';
import { prepareFindTask } from './task-rows.ts';

export const SELECT =
  'SELECT webhooks.*, tasks.id AS task_id, agent, owner, status_at, seq FROM webhooks CROSS JOIN tasks ON pk = task';
export const OF_TASK = 'task = (SELECT pk FROM tasks WHERE id = ?)';
export const LIMIT = 'LIMIT CAST(? AS INTEGER)';
export const SELECT_DUE = `${SELECT} WHERE due_at <= ? AND origin NOT IN (SELECT value FROM json_each(?)) ORDER BY due_at ${LIMIT}`;
const CLAIMED = 'serial = ?1 AND claim = ?2';

function prepareRecord(db: Database) {
  const advance = db.prepare<{ state: string }>(
    `UPDATE webhooks SET delivered_seq = ?3, batch_seq = coalesce(?5, batch_seq), attempts = 0, failing_since = NULL,
       (state, due_at) = (SELECT iif(seq > ?3, 'pending', 'delivered'), iif(seq > ?3, ?4, NULL) FROM tasks WHERE pk = task)
     WHERE ${CLAIMED} RETURNING state`,
  );
  const fail = db.prepare(
    `UPDATE webhooks SET attempts = attempts + 1, failing_since = coalesce(failing_since, ?3), last_error = ?4,
       due_at = ?5, state = iif(?5 IS NULL, 'given-up', 'retrying')
     WHERE ${CLAIMED}`,
  );
  const release = db.prepare(`UPDATE webhooks SET due_at = 0 WHERE ${CLAIMED}`);

  return (serial: number, claim: number, outcome: DeliveryOutcome): boolean => {
    const now = Date.now();
    if ('deliveredSeq' in outcome) {
      const { deliveredSeq, ttlMs, batchSeq = null } = outcome;
      return advance.all(serial, claim, deliveredSeq, now + ttlMs, batchSeq)[0]?.state === 'pending';
    }
    if ('released' in outcome) release.run(serial, claim);
    else
      fail.run(
        serial,
        claim,
        now,
        escaped(outcome.error),
        outcome.retryInMs === undefined ? null : now + outcome.retryInMs,
      );
    return false;
  };
}

export function prepareWebhookWrites(db: Database) {
  const outbox = prepareOutbox(db);
  const findTask = prepareFindTask(db);
  const selectDue = db.prepare<WebhookRow>(SELECT_DUE);
  const remove = db.prepare(`DELETE FROM webhooks WHERE ${OF_TASK} AND id = ?`);
  const take = db.prepare(
    "UPDATE webhooks SET claim = claim + 1, state = 'pending', due_at = ? WHERE serial = ?",
  );
  const retry = db.prepare(
    `UPDATE webhooks SET state = 'pending', due_at = 0, attempts = 0, failing_since = NULL, claim = claim + 1
     WHERE ${OF_TASK} AND id = ? AND +state IN ('retrying', 'given-up')`,
  );

  return {
    putWebhook(taskId: string, webhook: ReturnType<typeof escapedWebhook>): void {
      const task = findTask(taskId);
      if (!task) return;
      const isFinished = isTerminal(stateOf(task.state));
      outbox.register(task.pk, webhook, task.seq - (isFinished ? 1 : 0));
      if (isFinished) outbox.markDue(task.pk);
    },
    deleteWebhook: (taskId: string, id: string) => void remove.run(escaped(taskId), escaped(id)),
    retryWebhook: (taskId: string, id: string) => void retry.run(escaped(taskId), escaped(id)),
    claimWebhooks: (exceptOrigins: string, limit: number, ttlMs: number) =>
      selectDue.all(Date.now(), exceptOrigins, limit).map((row) => {
        take.run(Date.now() + ttlMs, row.serial);
        return claimedOf(row);
      }),
    recordDelivery: prepareRecord(db),
  };
}
