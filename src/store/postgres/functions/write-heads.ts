/**
 * The statements of `WRITE_BATCH` that decide the outcome of each of `writes`, and write the rows of `tasuki_tasks`.
 * They reach a table by a key or by a row's address and never join one, so their plans do not depend on statistics.
 */
import { TERMINAL_STATES_SQL } from './define.ts';

/** The fields that most writes have. A write's `place` counts from 1. */
export const given = (fields: string) =>
  `(SELECT *, ordinality::int AS place FROM ROWS FROM (jsonb_to_recordset(writes) AS (${fields})) WITH ORDINALITY) AS w`;

const SHARED_FIELDS = `id text, agent text, state text, at bigint, "statusOffset" int, added int, bytes bigint, "maxBytes" bigint,
  "hasLease" boolean, "hasExtras" boolean`;

export const CREATE_HEADS = `
  WITH judged AS MATERIALIZED (
    SELECT *, CASE WHEN earlier[place] IS NOT NULL THEN 'duplicate' WHEN bytes > "maxBytes" THEN 'full' ELSE 'committed' END AS outcome
    FROM ${given(`${SHARED_FIELDS}, owner text, "contextId" text, skill text`)} WHERE agent IS NOT NULL),
  created AS (
    INSERT INTO tasuki_tasks (id, agent, owner, context_id, skill, state, status_at, status_seq, seq, bytes, fence)
    SELECT id, agent, owner, "contextId", skill, state, at, "statusOffset", added, bytes, 1
    FROM judged WHERE outcome = 'committed' RETURNING pk, id)
  SELECT place, json_build_array(outcome, added, 1, 0, earlier[place]) AS result,
    (SELECT pk FROM created WHERE id = w.id LIMIT 1), agent, owner, state, "hasExtras",
    "hasLease" AND state NOT IN (${TERMINAL_STATES_SQL}) AS begins_turn
  FROM judged AS w`;

const APPEND_FIELDS = `${SHARED_FIELDS}, "writeId" text, fence int, "ifSeq" int, "seenSignals" int, "endsTurn" boolean, question text,
  "setsQuestion" boolean, cleanup text, "setsCleanup" boolean, "hasMemos" boolean, "hasSignal" boolean, "signalKey" text`;

/** The size of the memos that a write replaces, or null if it replaces none. */
const REPLACED = `CASE WHEN "hasMemos" THEN (
    SELECT sum((SELECT octet_length(value) FROM tasuki_memos WHERE task = t.pk AND hashtextextended(name, 0) = hashtextextended(m->>0, 0)))
    FROM jsonb_array_elements(writes->(place - 1)->'memos') AS m) END`;

const OUTCOME = `CASE
    WHEN earlier[place] IS NOT NULL OR t.last_write = "writeId" THEN 'duplicate'
    WHEN t.pk IS NULL THEN 'refused'
    WHEN place = ANY (taken_signals) THEN 'conflict'
    WHEN t.state IN (${TERMINAL_STATES_SQL}) AND (t.cleanup IS NULL OR added > 0 OR "hasSignal") OR t.fence <> w.fence THEN 'refused'
    WHEN t.signals > "seenSignals" OR t.seq <> "ifSeq" THEN 'conflict'
    WHEN w.bytes > coalesce(replaced, 0) AND t.bytes + w.bytes - coalesce(replaced, 0) > "maxBytes"
      AND t.state NOT IN (${TERMINAL_STATES_SQL}) THEN 'full'
    WHEN place = ANY (stale_values) THEN 'conflict'
    ELSE 'committed' END`;

/** A task that was created elsewhere after the locks were taken counts as missing. */
export const UPDATE_HEADS = `
  WITH judged AS MATERIALIZED (
    SELECT place, ${OUTCOME} AS outcome, address, t.pk, t.agent, t.owner, t.state AS old_state, w.state, at, "statusOffset",
      t.seq AS start, added, w.bytes, replaced, "writeId", "hasLease", "endsTurn", "hasExtras",
      t.fence + (("endsTurn" OR "hasLease") IS TRUE)::int AS fence, t.signals + ("hasSignal" IS TRUE)::int AS signals,
      CASE WHEN "setsQuestion" THEN w.question ELSE nullif(t.question, "signalKey") END AS question,
      CASE WHEN "setsCleanup" THEN w.cleanup ELSE t.cleanup END AS cleanup
    FROM ${given(APPEND_FIELDS)}
    LEFT JOIN LATERAL (SELECT ctid AS address, *, ${REPLACED} AS replaced FROM tasuki_tasks AS t WHERE id = w.id LIMIT 1) AS t ON t.pk = ANY (locked)
    WHERE w.agent IS NULL),
  updated AS (
    UPDATE tasuki_tasks AS t SET seq = start + added, bytes = t.bytes + w.bytes - coalesce(replaced, 0), fence = w.fence,
      signals = w.signals, last_write = coalesce("writeId", last_write), question = w.question, cleanup = w.cleanup,
      state = coalesce(w.state, t.state), status_at = coalesce(at, status_at), status_seq = coalesce(start + "statusOffset", status_seq)
    FROM judged AS w WHERE outcome = 'committed' AND t.ctid = address)
  SELECT place, json_build_array(outcome, start + added, fence, signals, earlier[place]) AS result, outcome, pk, agent, owner,
    old_state, state, start, added, replaced, "hasExtras", CASE
      WHEN cleanup IS NULL AND coalesce(state, old_state) IN (${TERMINAL_STATES_SQL}) THEN 'end'
      WHEN state IN (${TERMINAL_STATES_SQL}) THEN 'cleanup'
      WHEN "endsTurn" THEN 'end'
      WHEN "hasLease" THEN 'begin' END AS lease_change
  FROM judged`;
