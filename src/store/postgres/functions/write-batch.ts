import { defineFunction, TERMINAL_STATES_SQL } from './define.ts';
import { UPDATE_COUNTS } from './update-counts.ts';
import { UPSERT_WEBHOOK } from './upsert-webhook.ts';

const REPLACE_LEASE = `ON CONFLICT (task) DO UPDATE
  SET expires_at = excluded.expires_at, attempts = excluded.attempts, input = excluded.input, on_hold = excluded.on_hold,
    started_at = NULL`;

/** The value that the write `w` names, in the conversation of the task `t`. The lock on the context's id guards it. */
const CONVERSATION_VALUE = `tasuki_conversation_values WHERE hashtextextended(context_id, 0) = hashtextextended(t.context_id, 0)
  AND (agent, owner, context_id, key) = (t.agent, t.owner, t.context_id, w#>>'{conversation,key}')`;

/** Applies the writes that `encode-write.ts` encodes, and returns one result for each, in order. */
export const WRITE_BATCH = defineFunction(
  'write_batch',
  `(batch jsonb) RETURNS SETOF jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  w jsonb;
  t tasuki_tasks;
  earlier text;
  start integer;
  added integer;
  growth bigint;
  owed boolean;
  finished boolean;
  changes jsonb := '[]';
BEGIN
  PERFORM pg_advisory_xact_lock(key) FROM (
    SELECT hashtextextended(coalesce(one->>'sendKey', one#>>'{conversation,contextId}'), 0) AS key
    FROM jsonb_array_elements(batch) AS one WHERE one ?| '{sendKey,conversation}' ORDER BY 1) AS keys;
  PERFORM FROM tasuki_tasks
  WHERE id = ANY (ARRAY(SELECT one->>'id' FROM jsonb_array_elements(batch) AS one WHERE NOT one ? 'agent')) ORDER BY id FOR UPDATE;
  IF batch @? '$[*].files' THEN
    PERFORM FROM tasuki_files
    WHERE id = ANY (ARRAY(SELECT jsonb_array_elements_text(one->'files') FROM jsonb_array_elements(batch) AS one)) ORDER BY id FOR UPDATE;
  END IF;

  FOR w IN SELECT jsonb_array_elements(batch) LOOP
    added := (w->>'added')::int;
    growth := (w->>'bytes')::bigint;
    IF w ? 'sendKey' THEN
      SELECT (SELECT id FROM tasuki_tasks WHERE pk = task) INTO earlier FROM tasuki_sends WHERE key = w->>'sendKey';
      IF FOUND THEN
        RETURN NEXT jsonb_build_object('outcome', 'duplicate', 'taskId', earlier);
        CONTINUE;
      END IF;
    END IF;

    IF w ? 'agent' THEN
      IF growth > (w->>'maxBytes')::bigint THEN
        RETURN NEXT '{"outcome":"full"}';
        CONTINUE;
      END IF;
      start := 0;
      INSERT INTO tasuki_tasks (id, agent, owner, context_id, skill, state, status_at, status_seq, seq, bytes, fence)
      VALUES (w->>'id', w->>'agent', w->>'owner', w->>'contextId', w->>'skill', w->>'state', (w->>'at')::bigint, (w->>'statusOffset')::int, added, growth, 1)
      RETURNING * INTO t;
    ELSE
      SELECT * INTO t FROM tasuki_tasks WHERE id = w->>'id';
      IF t.last_write = w->>'writeId' THEN
        RETURN NEXT jsonb_build_object('outcome', 'duplicate', 'taskId', t.id);
        CONTINUE;
      ELSIF NOT FOUND THEN
        RETURN NEXT '{"outcome":"refused"}';
        CONTINUE;
      END IF;
      IF w ? 'signal' THEN
        IF EXISTS (SELECT FROM tasuki_signals WHERE task = t.pk AND key = w#>>'{signal,key}') THEN
          RETURN NEXT '{"outcome":"conflict"}';
          CONTINUE;
        END IF;
      END IF;
      IF t.state IN (${TERMINAL_STATES_SQL}) AND (t.cleanup IS NULL OR added > 0 OR w ? 'signal') OR t.fence <> (w->>'fence')::int THEN
        RETURN NEXT '{"outcome":"refused"}';
        CONTINUE;
      ELSIF t.signals > (w->>'seenSignals')::int OR t.seq <> (w->>'ifSeq')::int THEN
        RETURN NEXT '{"outcome":"conflict"}';
        CONTINUE;
      END IF;
      IF w ? 'memos' THEN
        growth := growth - (SELECT coalesce(sum((SELECT octet_length(value) FROM tasuki_memos
          WHERE task = t.pk AND hashtextextended(name, 0) = hashtextextended(m->>0, 0))), 0) FROM jsonb_array_elements(w->'memos') AS m);
      END IF;
      IF growth > 0 AND t.bytes + growth > (w->>'maxBytes')::bigint AND t.state NOT IN (${TERMINAL_STATES_SQL}) THEN
        RETURN NEXT '{"outcome":"full"}';
        CONTINUE;
      END IF;
      IF w ? 'conversation' THEN
        IF (SELECT version FROM ${CONVERSATION_VALUE}) IS DISTINCT FROM w#>>'{conversation,version}' THEN
          RETURN NEXT '{"outcome":"conflict"}';
          CONTINUE;
        END IF;
        DELETE FROM ${CONVERSATION_VALUE};
        INSERT INTO tasuki_conversation_values
        SELECT t.agent, t.owner, t.context_id, c->>'key', c->>'newVersion', c->>'json' FROM (SELECT w->'conversation' AS c) AS given WHERE c ? 'json';
      END IF;
      start := t.seq;
      IF w ? 'state' THEN changes := changes || jsonb_build_array(jsonb_build_array(t.agent, t.owner, t.state, -1)); END IF;
      UPDATE tasuki_tasks SET seq = seq + added, bytes = bytes + growth, fence = fence + (w ? 'endsTurn' OR w ? 'lease')::int,
        signals = signals + (w ? 'signal')::int, last_write = coalesce(w->>'writeId', last_write),
        question = CASE WHEN w ? 'question' THEN w->>'question' ELSE nullif(question, w#>>'{signal,key}') END,
        cleanup = CASE WHEN w ? 'cleanup' THEN w->>'cleanup' ELSE cleanup END,
        state = coalesce(w->>'state', state), status_at = coalesce((w->>'at')::bigint, status_at),
        status_seq = coalesce(seq + (w->>'statusOffset')::int, status_seq)
      WHERE pk = t.pk RETURNING * INTO t;
    END IF;
    IF w ? 'state' THEN changes := changes || jsonb_build_array(jsonb_build_array(t.agent, t.owner, t.state, 1)); END IF;

    INSERT INTO tasuki_events SELECT t.pk, start + (e->>2)::int, e->>0, e->>1 FROM jsonb_array_elements(w->'events') AS e;
    IF w ? 'sendKey' THEN INSERT INTO tasuki_sends VALUES (w->>'sendKey', t.pk); END IF;
    IF w ? 'files' THEN
      WITH referred AS (
        INSERT INTO tasuki_file_refs SELECT t.pk, f.id FROM tasuki_files AS f
        WHERE f.id = ANY (ARRAY(SELECT jsonb_array_elements_text(w->'files'))) AND f.owner = t.owner AND f.state = 'ready'
        ON CONFLICT DO NOTHING RETURNING file)
      UPDATE tasuki_files SET refs = refs + 1 WHERE id IN (SELECT file FROM referred);
    END IF;
    IF w ? 'memos' THEN
      INSERT INTO tasuki_memos (task, name, value) SELECT t.pk, m->>0, m->>1 FROM jsonb_array_elements(w->'memos') AS m
      ON CONFLICT (task, hashtextextended(name, 0)) DO UPDATE SET value = excluded.value;
    END IF;
    IF w ? 'signal' THEN
      INSERT INTO tasuki_signals VALUES (t.pk, t.signals, w#>>'{signal,name}', w#>>'{signal,key}', w#>>'{signal,value}',
        start + (w#>>'{signal,messageOffset}')::int, (w#>>'{signal,at}')::bigint);
    END IF;
    finished := t.state IN (${TERMINAL_STATES_SQL});
    IF finished AND w ? 'state' AND t.cleanup IS NOT NULL THEN
      INSERT INTO tasuki_leases VALUES (t.pk, tasuki_now(), 0, t.cleanup, 0) ${REPLACE_LEASE};
    ELSIF w ? 'endsTurn' OR finished AND t.cleanup IS NULL THEN
      DELETE FROM tasuki_leases WHERE task = t.pk;
    ELSIF w ? 'lease' THEN
      INSERT INTO tasuki_leases
      VALUES (t.pk, tasuki_now() + (w#>>'{lease,0}')::bigint, (w#>>'{lease,1}')::int, w#>>'{lease,2}', (w#>>'{lease,3}')::int) ${REPLACE_LEASE};
    ELSIF w ? 'wakes' THEN
      UPDATE tasuki_leases SET expires_at = least(expires_at, tasuki_now()) WHERE task = t.pk AND attempts = 0 AND on_hold = 0;
    END IF;
    IF w ? 'webhook' THEN PERFORM ${UPSERT_WEBHOOK.name}(t.pk, w->'webhook', start); END IF;
    owed := false;
    IF added > 0 AND (start > 0 OR w ? 'webhook') THEN
      UPDATE tasuki_webhooks SET state = 'pending', due_at = tasuki_now() WHERE task = t.pk AND state = 'delivered';
      owed := FOUND;
    END IF;
    RETURN NEXT jsonb_build_object('outcome', 'committed', 'seq', t.seq, 'fence', t.fence, 'signals', t.signals, 'owed', owed);
  END LOOP;
  PERFORM ${UPDATE_COUNTS.name}(changes);
END $$`,
);
