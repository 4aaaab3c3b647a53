import { defineFunction } from './define.ts';
import { UPSERT_WEBHOOK } from './upsert-webhook.ts';

export const REPLACE_LEASE = `ON CONFLICT (task) DO UPDATE
  SET expires_at = excluded.expires_at, attempts = excluded.attempts, input = excluded.input, on_hold = excluded.on_hold,
    started_at = NULL`;

/** The value that the write `w` names, in the conversation of the task `t`. The lock on the context's id guards it. */
export const CONVERSATION_VALUE = `tasuki_conversation_values WHERE hashtextextended(context_id, 0) = hashtextextended(t.context_id, 0)
  AND (agent, owner, context_id, key) = (t.agent, t.owner, t.context_id, w#>>'{conversation,key}')`;

/** Stores what few writes have, once the task's row is written. Its log had `start` events before the write. */
export const WRITE_EXTRAS = defineFunction(
  'write_extras',
  `(task_pk bigint, w jsonb, start integer, lease_change text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE t tasuki_tasks;
BEGIN
  SELECT * INTO t FROM tasuki_tasks WHERE pk = task_pk;
  IF w ? 'conversation' THEN
    DELETE FROM ${CONVERSATION_VALUE};
    INSERT INTO tasuki_conversation_values
    SELECT t.agent, t.owner, t.context_id, c->>'key', c->>'newVersion', c->>'json' FROM (SELECT w->'conversation' AS c) AS given WHERE c ? 'json';
  END IF;
  IF w ? 'files' THEN
    WITH referred AS (
      INSERT INTO tasuki_file_refs SELECT t.pk, f.id FROM tasuki_files AS f
      WHERE f.id = ANY (ARRAY(SELECT jsonb_array_elements_text(w->'files'))) AND f.owner = t.owner AND f.state = 'ready'
      ON CONFLICT DO NOTHING RETURNING file)
    UPDATE tasuki_files SET refs = refs + 1 WHERE id IN (SELECT file FROM referred);
  END IF;
  IF w ? 'signal' THEN
    INSERT INTO tasuki_signals VALUES (t.pk, t.signals, w#>>'{signal,name}', w#>>'{signal,key}', w#>>'{signal,value}',
      start + (w#>>'{signal,messageOffset}')::int, (w#>>'{signal,at}')::bigint);
  END IF;
  IF lease_change = 'cleanup' THEN
    INSERT INTO tasuki_leases VALUES (t.pk, tasuki_now(), 0, t.cleanup, 0) ${REPLACE_LEASE};
  ELSIF lease_change IS NULL AND w ? 'wakes' THEN
    UPDATE tasuki_leases SET expires_at = least(expires_at, tasuki_now()) WHERE task = t.pk AND attempts = 0 AND on_hold = 0;
  END IF;
  IF w ? 'webhook' THEN PERFORM ${UPSERT_WEBHOOK.name}(t.pk, w->'webhook', start); END IF;
END $$`,
);
