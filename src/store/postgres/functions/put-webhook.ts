import { defineFunction, TERMINAL_STATES_SQL } from './define.ts';
import { UPSERT_WEBHOOK } from './upsert-webhook.ts';

/** Implements `WebhookStore.put`. */
export const PUT_WEBHOOK = defineFunction(
  'put_webhook',
  `(task_id text, hook jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE t tasuki_tasks;
BEGIN
  SELECT * INTO t FROM tasuki_tasks WHERE id = task_id FOR UPDATE;
  IF NOT FOUND THEN RETURN; END IF;
  PERFORM ${UPSERT_WEBHOOK.name}(t.pk, hook, t.seq - (t.state IN (${TERMINAL_STATES_SQL}))::int);
  UPDATE tasuki_webhooks SET state = 'pending', due_at = 0 WHERE task = t.pk AND state = 'delivered' AND delivered_seq < t.seq;
END $$`,
);
