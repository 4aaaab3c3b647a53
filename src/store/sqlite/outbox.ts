import type { escapedWebhook } from '../webhook-rows.ts';
import type { Database } from './driver.ts';

/** The writes to webhooks that go in the transaction of an event. */
export function prepareOutbox(db: Database) {
  // This replaces a webhook with the same id. If that one was failing, it is retried at once. If a delivery to it is in
  // progress, the claim is kept, so that events stay in order.
  const upsert = db.prepare(
    `INSERT INTO webhooks (task, id, version, origin, config, delivered_seq) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
     ON CONFLICT DO UPDATE SET version = ?3, origin = ?4, config = ?5, attempts = 0, failing_since = NULL,
       due_at = iif(state IN ('retrying', 'given-up'), 0, due_at), state = iif(state = 'delivered', state, 'pending')`,
  );
  // The unary plus stops the query planner from using the index on `state`.
  const markDue = db.prepare(
    `UPDATE webhooks SET state = 'pending', due_at = ? WHERE task = ? AND +state = 'delivered'`,
  );
  return {
    register(task: number, webhook: ReturnType<typeof escapedWebhook>, deliveredSeq: number): void {
      const { id, version, origin, config } = webhook;
      upsert.run(task, id, version, origin, config, deliveredSeq);
    },
    markDue: (task: number) => markDue.run(Date.now(), task).changes > 0 || undefined,
  };
}
