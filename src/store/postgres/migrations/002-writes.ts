/**
 * Each write is one statement, so a replica that is paused or cut off holds no lock. Whatever touches a task's rows
 * locks the task first, in the order of ids, and the counts last, so that no two writers deadlock.
 */
export const writes = `
CREATE FUNCTION tasuki_count(changes jsonb) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO tasuki_task_counts AS counts
  SELECT c->>0, c->>1, c->>2, pg_backend_pid() % 8, sum((c->>3)::int) FROM jsonb_array_elements(changes) AS c
  GROUP BY 1, 2, 3 HAVING sum((c->>3)::int) <> 0 ORDER BY 1, 2, 3
  ON CONFLICT (agent, owner, state, shard) DO UPDATE SET count = counts.count + excluded.count;
END $$;

-- A namesake that was failing is tried again at once. One that is being sent to keeps its claim, and so its order.
CREATE FUNCTION tasuki_register(task_pk bigint, hook jsonb, delivered integer) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO tasuki_webhooks AS old (task, id, version, origin, config, delivered_seq)
  VALUES (task_pk, hook->>'id', hook->>'version', hook->>'origin', hook->>'config', delivered)
  ON CONFLICT (task, hashtextextended(id, 0)) DO UPDATE
  SET version = excluded.version, origin = excluded.origin, config = excluded.config, attempts = 0, failing_since = NULL,
    due_at = CASE WHEN old.state IN ('retrying', 'given-up') THEN 0 ELSE old.due_at END,
    state = CASE WHEN old.state = 'delivered' THEN old.state ELSE 'pending' END;
END $$;

CREATE FUNCTION tasuki_is_over(state text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
  SELECT state IN ('TASK_STATE_COMPLETED', 'TASK_STATE_FAILED', 'TASK_STATE_CANCELED', 'TASK_STATE_REJECTED') $$;

CREATE FUNCTION tasuki_put_webhook(task_id text, hook jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE t tasuki_tasks;
BEGIN
  SELECT * INTO t FROM tasuki_tasks WHERE id = task_id FOR UPDATE;
  IF NOT FOUND THEN RETURN; END IF;
  PERFORM tasuki_register(t.pk, hook, t.seq - tasuki_is_over(t.state)::int);
  UPDATE tasuki_webhooks SET state = 'pending', due_at = 0 WHERE task = t.pk AND state = 'delivered' AND delivered_seq < t.seq;
END $$;

CREATE FUNCTION tasuki_write(batch jsonb) RETURNS SETOF jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  w jsonb;
  t tasuki_tasks;
  earlier text;
  start integer;
  added integer;
  owed boolean;
  changes jsonb := '[]';
BEGIN
  PERFORM pg_advisory_xact_lock(key) FROM (
    SELECT hashtextextended(one->>'sendKey', 0) AS key FROM jsonb_array_elements(batch) AS one WHERE one ? 'sendKey' ORDER BY 1) AS keys;
  PERFORM FROM tasuki_tasks
  WHERE id = ANY (ARRAY(SELECT one->>'id' FROM jsonb_array_elements(batch) AS one WHERE NOT one ? 'agent')) ORDER BY id FOR UPDATE;

  FOR w IN SELECT jsonb_array_elements(batch) LOOP
    added := jsonb_array_length(w->'events');
    IF w ? 'sendKey' THEN
      SELECT (SELECT id FROM tasuki_tasks WHERE pk = task) INTO earlier FROM tasuki_sends WHERE key = w->>'sendKey';
      IF FOUND THEN
        RETURN NEXT jsonb_build_object('outcome', 'duplicate', 'taskId', earlier);
        CONTINUE;
      END IF;
    END IF;

    IF w ? 'agent' THEN
      start := 0;
      INSERT INTO tasuki_tasks (id, agent, owner, context_id, skill, state, status_at, status_seq, seq, fence)
      VALUES (w->>'id', w->>'agent', w->>'owner', w->>'contextId', w->>'skill', w->>'state', (w->>'at')::bigint, (w->>'place')::int, added, 1)
      RETURNING * INTO t;
    ELSE
      SELECT * INTO t FROM tasuki_tasks WHERE id = w->>'id';
      IF t.last_write = w->>'writeId' THEN
        RETURN NEXT jsonb_build_object('outcome', 'duplicate', 'taskId', t.id);
        CONTINUE;
      ELSIF NOT FOUND OR tasuki_is_over(t.state) OR t.fence <> (w->>'fence')::int THEN
        RETURN NEXT '{"outcome":"refused"}';
        CONTINUE;
      END IF;
      start := t.seq;
      IF w ? 'state' THEN changes := changes || jsonb_build_array(jsonb_build_array(t.agent, t.owner, t.state, -1)); END IF;
      UPDATE tasuki_tasks SET seq = seq + added, fence = fence + (w ? 'endsTurn' OR w ? 'lease')::int,
        messages = messages + (w->>'messages')::int, last_write = coalesce(w->>'writeId', last_write),
        state = coalesce(w->>'state', state), status_at = coalesce((w->>'at')::bigint, status_at),
        status_seq = coalesce(seq + (w->>'place')::int, status_seq)
      WHERE pk = t.pk RETURNING * INTO t;
    END IF;
    IF w ? 'state' THEN changes := changes || jsonb_build_array(jsonb_build_array(t.agent, t.owner, t.state, 1)); END IF;

    INSERT INTO tasuki_events SELECT t.pk, start + place, e->>0, e->>1 FROM jsonb_array_elements(w->'events') WITH ORDINALITY AS given (e, place);
    IF w ? 'sendKey' THEN INSERT INTO tasuki_sends VALUES (w->>'sendKey', t.pk); END IF;
    IF w ? 'memos' THEN
      INSERT INTO tasuki_memos (task, name, value) SELECT t.pk, m->>0, m->>1 FROM jsonb_array_elements(w->'memos') AS m
      ON CONFLICT (task, hashtextextended(name, 0)) DO UPDATE SET value = excluded.value;
    END IF;
    IF w ? 'endsTurn' THEN
      DELETE FROM tasuki_leases WHERE task = t.pk;
    ELSIF w ? 'lease' THEN
      INSERT INTO tasuki_leases VALUES (t.pk, tasuki_now() + (w#>>'{lease,0}')::bigint, (w#>>'{lease,1}')::int, w#>>'{lease,2}')
      ON CONFLICT (task) DO UPDATE SET until = excluded.until, attempts = excluded.attempts, input = excluded.input;
    END IF;
    IF w ? 'webhook' THEN PERFORM tasuki_register(t.pk, w->'webhook', start); END IF;
    owed := false;
    IF added > 0 AND (start > 0 OR w ? 'webhook') THEN
      UPDATE tasuki_webhooks SET state = 'pending', due_at = tasuki_now() WHERE task = t.pk AND state = 'delivered';
      owed := FOUND;
    END IF;
    RETURN NEXT jsonb_build_object('outcome', 'committed', 'seq', t.seq, 'fence', t.fence, 'messages', t.messages, 'owed', owed);
  END LOOP;
  PERFORM tasuki_count(changes);
END $$;

CREATE FUNCTION tasuki_delete(chosen bigint[]) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE changes jsonb;
BEGIN
  PERFORM FROM tasuki_tasks WHERE pk = ANY (chosen) ORDER BY id FOR UPDATE;
  DELETE FROM tasuki_events WHERE task = ANY (chosen);
  DELETE FROM tasuki_sends WHERE task = ANY (chosen);
  DELETE FROM tasuki_memos WHERE task = ANY (chosen);
  DELETE FROM tasuki_leases WHERE task = ANY (chosen);
  DELETE FROM tasuki_webhooks WHERE task = ANY (chosen);
  WITH gone AS (DELETE FROM tasuki_tasks WHERE pk = ANY (chosen) RETURNING agent, owner, state)
  SELECT coalesce(jsonb_agg(jsonb_build_array(agent, owner, state, -1)), '[]') INTO changes FROM gone;
  PERFORM tasuki_count(changes);
  RETURN jsonb_array_length(changes);
END $$;
`;
