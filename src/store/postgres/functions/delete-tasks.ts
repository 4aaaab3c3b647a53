import { defineFunction } from './define.ts';
import { UPDATE_COUNTS } from './update-counts.ts';

/** Deletes tasks with all their rows, and returns how many there were. */
export const DELETE_TASKS = defineFunction(
  'delete_tasks',
  `(chosen bigint[]) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE changes jsonb;
BEGIN
  PERFORM FROM tasuki_tasks WHERE pk = ANY (chosen) ORDER BY id FOR UPDATE;
  DELETE FROM tasuki_events WHERE task = ANY (chosen);
  DELETE FROM tasuki_sends WHERE task = ANY (chosen);
  DELETE FROM tasuki_memos WHERE task = ANY (chosen);
  DELETE FROM tasuki_signals WHERE task = ANY (chosen);
  DELETE FROM tasuki_leases WHERE task = ANY (chosen);
  DELETE FROM tasuki_webhooks WHERE task = ANY (chosen);
  WITH gone AS (DELETE FROM tasuki_tasks WHERE pk = ANY (chosen) RETURNING agent, owner, state)
  SELECT coalesce(jsonb_agg(jsonb_build_array(agent, owner, state, -1)), '[]') INTO changes FROM gone;
  PERFORM ${UPDATE_COUNTS.name}(changes);
  RETURN jsonb_array_length(changes);
END $$`,
);
