import { defineFunction } from './define.ts';

/**
 * Adds a webhook to a locked task, or replaces the one with the same id. If that one was failing, it is retried at once.
 * If a delivery to it is in progress, the claim is kept, so that events stay in order.
 */
export const UPSERT_WEBHOOK = defineFunction(
  'upsert_webhook',
  `(task_pk bigint, hook jsonb, delivered integer) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO tasuki_webhooks AS old (task, id, version, origin, config, delivered_seq)
  VALUES (task_pk, hook->>'id', hook->>'version', hook->>'origin', hook->>'config', delivered)
  ON CONFLICT (task, hashtextextended(id, 0)) DO UPDATE
  SET version = excluded.version, origin = excluded.origin, config = excluded.config, attempts = 0, failing_since = NULL,
    due_at = CASE WHEN old.state IN ('retrying', 'given-up') THEN 0 ELSE old.due_at END,
    state = CASE WHEN old.state = 'delivered' THEN old.state ELSE 'pending' END;
END $$`,
);
