import { defineFunction } from './define.ts';
import { addToCounts } from './update-counts.ts';
import { CONVERSATION_VALUE, REPLACE_LEASE, WRITE_EXTRAS } from './write-extras.ts';
import { CREATE_HEADS, given, UPDATE_HEADS } from './write-heads.ts';

/** The planner takes a JSON array to have 100 elements, and at that cost it would compile a statement or build a bitmap. */
const SETTINGS = `SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan`;

const anyHas = (path: string) => `writes @? '$[*].${path}'`;
const field = (name: string) => `writes->(place - 1)->'${name}'`;

/** The places of the writes `w` that have the field `name`, and for which `condition` holds with their task `t`. */
const placesWhere = (name: string, condition: string) => `ARRAY(
  SELECT place FROM jsonb_array_elements(writes) WITH ORDINALITY AS given (w, place),
    LATERAL (SELECT * FROM tasuki_tasks WHERE w ? '${name}' AND id = w->>'id' LIMIT 1) AS t
  WHERE ${condition})`;

const SIGNAL_IS_TAKEN = `(SELECT true FROM tasuki_signals WHERE task = t.pk AND key = w->>'signalKey')`;
const VALUE_IS_STALE = `(SELECT version FROM ${CONVERSATION_VALUE}) IS DISTINCT FROM w#>>'{conversation,version}'`;

const EARLIER_TASKS = `ARRAY(SELECT (SELECT (SELECT id FROM tasuki_tasks WHERE pk = task) FROM tasuki_sends WHERE key = "sendKey")
  FROM ${given('"sendKey" text')} ORDER BY ordinality)`;

const INSERT_MEMOS = `INSERT INTO tasuki_memos (task, name, value)
  SELECT pks[place], m->>0, m->>1 FROM unnest(committed) AS place, jsonb_array_elements(${field('memos')}) AS m`;

const INSERT_LEASES = `INSERT INTO tasuki_leases
  SELECT pks[place], now_ms + (lease->0)::bigint, (lease->1)::int, lease->>2, (lease->3)::int
  FROM (SELECT place, ${field('lease')} AS lease FROM unnest(begun) AS place OFFSET 0) AS given`;

const count = (state: string, difference: number) =>
  `changes := changes || (r.agent, r.owner, ${state}, 0, ${difference})::tasuki_task_counts`;

/**
 * Applies `writes`, no two of which concern the same task, send or conversation. Starting a statement costs more than
 * writing a row, so each table gets one statement, and none if nothing goes into it.
 */
const ROUND = `
DECLARE
  writes jsonb := rounds->round_number;
  -- These are indexed by a write's place.
  results json[];
  earlier text[];
  pks bigint[];
  starts integer[];
  -- These hold places.
  committed integer[];
  begun integer[];
  taken_signals integer[];
  stale_values integer[];
  -- These hold tasks.
  ended bigint[];
  grown bigint[];
  owed text[];
  replaces_memos boolean;
  replaces_leases boolean;
  now_ms bigint;
  r record;
BEGIN
  IF ${anyHas('sendKey')} THEN earlier := ${EARLIER_TASKS}; END IF;

  IF ${anyHas('agent')} THEN
    FOR r IN ${CREATE_HEADS} LOOP
      results[r.place] := r.result;
      CONTINUE WHEN r.pk IS NULL;
      committed := committed || r.place;
      pks[r.place] := r.pk;
      locked := locked || r.pk;
      ${count('r.state', 1)};
      IF r.begins_turn THEN begun := begun || r.place; END IF;
      IF r."hasExtras" THEN
        PERFORM ${WRITE_EXTRAS.name}(r.pk, writes->(r.place - 1), 0, NULL);
        grown := grown || r.pk;
      END IF;
    END LOOP;
  END IF;

  IF writes @? '$[*] ? (!exists(@.agent))' THEN
    IF ${anyHas('signalKey')} THEN taken_signals := ${placesWhere('signalKey', SIGNAL_IS_TAKEN)}; END IF;
    IF ${anyHas('conversation')} THEN stale_values := ${placesWhere('conversation', VALUE_IS_STALE)}; END IF;
    FOR r IN ${UPDATE_HEADS} LOOP
      results[r.place] := r.result;
      CONTINUE WHEN r.outcome <> 'committed';
      committed := committed || r.place;
      pks[r.place] := r.pk;
      IF r.added > 0 THEN
        starts[r.place] := r.start;
        grown := grown || r.pk;
      END IF;
      IF r.replaced IS NOT NULL THEN replaces_memos := true; END IF;
      IF r.state <> r.old_state THEN
        ${count('r.old_state', -1)};
        ${count('r.state', 1)};
      END IF;
      IF r.lease_change = 'end' THEN
        ended := ended || r.pk;
      ELSIF r.lease_change = 'begin' THEN
        begun := begun || r.place;
        replaces_leases := true;
      END IF;
      IF r."hasExtras" OR r.lease_change = 'cleanup' THEN
        PERFORM ${WRITE_EXTRAS.name}(r.pk, writes->(r.place - 1), r.start, r.lease_change);
      END IF;
    END LOOP;
  END IF;

  IF ${anyHas('events[0]')} THEN
    INSERT INTO tasuki_events SELECT pks[place], coalesce(starts[place], 0) + (e->2)::int, e->>0, e->>1
    FROM unnest(committed) AS place, jsonb_array_elements(${field('events')}) AS e;
  END IF;
  IF earlier IS NOT NULL THEN
    INSERT INTO tasuki_sends SELECT writes->(place - 1)->>'sendKey', pks[place] FROM unnest(committed) AS place WHERE writes->(place - 1) ? 'sendKey';
  END IF;
  IF replaces_memos THEN
    ${INSERT_MEMOS} ON CONFLICT (task, hashtextextended(name, 0)) DO UPDATE SET value = excluded.value;
  ELSIF ${anyHas('memos')} THEN
    ${INSERT_MEMOS};
  END IF;
  IF ended IS NOT NULL THEN DELETE FROM tasuki_leases WHERE task = ANY (ended); END IF;
  IF begun IS NOT NULL THEN
    now_ms := tasuki_now();
    IF replaces_leases THEN ${INSERT_LEASES} ${REPLACE_LEASE}; ELSE ${INSERT_LEASES}; END IF;
  END IF;
  IF grown IS NOT NULL THEN
    IF EXISTS (SELECT FROM tasuki_webhooks WHERE task = ANY (grown)) THEN
      WITH due AS (
        UPDATE tasuki_webhooks SET state = 'pending', due_at = tasuki_now() WHERE task = ANY (grown) AND state = 'delivered' RETURNING task)
      SELECT array_agg((SELECT id FROM tasuki_tasks WHERE pk = task)) INTO owed FROM due;
    END IF;
  END IF;
  RETURN NEXT json_build_array(results, owed);
END`;

/** Applies a batch that `batch.ts` has laid out, and returns a `RoundResult` for each of its rounds. */
export const WRITE_BATCH = defineFunction(
  'write_batch',
  `(lock_keys text[], task_ids text[], file_ids text[], rounds jsonb) RETURNS SETOF json LANGUAGE plpgsql ${SETTINGS} AS $$
DECLARE
  locked bigint[];
  changes tasuki_task_counts[];
BEGIN
  IF lock_keys <> '{}' THEN
    PERFORM pg_advisory_xact_lock(key) FROM (SELECT hashtextextended(unnest(lock_keys), 0) AS key ORDER BY 1) AS keys;
  END IF;
  IF task_ids <> '{}' THEN
    locked := ARRAY(SELECT pk FROM tasuki_tasks WHERE id = ANY (task_ids) ORDER BY id FOR UPDATE);
  END IF;
  IF file_ids <> '{}' THEN
    PERFORM FROM tasuki_files WHERE id = ANY (file_ids) ORDER BY id FOR UPDATE;
  END IF;
  FOR round_number IN 0 .. jsonb_array_length(rounds) - 1 LOOP ${ROUND}; END LOOP;
  IF changes IS NOT NULL THEN ${addToCounts('unnest(changes)')}; END IF;
END $$`,
);
