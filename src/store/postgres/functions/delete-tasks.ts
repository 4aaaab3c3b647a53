import { defineFunction, TERMINAL_STATES_SQL } from './define.ts';
import { UPDATE_COUNTS } from './update-counts.ts';

const sameConversation = (task: string) =>
  `hashtextextended(${task}.context_id, 0) = hashtextextended(v.context_id, 0)
    AND (${task}.agent, ${task}.owner, ${task}.context_id) = (v.agent, v.owner, v.context_id)`;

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
  -- Of two transactions that delete a conversation's last tasks, the second waits here, and then sees that none is left.
  PERFORM FROM tasuki_conversation_values AS v JOIN tasuki_tasks AS t ON ${sameConversation('t')}
  WHERE t.pk = ANY (chosen) ORDER BY v.version FOR UPDATE OF v;
  DELETE FROM tasuki_conversation_values AS v USING tasuki_tasks AS t WHERE t.pk = ANY (chosen) AND ${sameConversation('t')}
    AND NOT EXISTS (SELECT FROM tasuki_tasks AS other WHERE ${sameConversation('other')} AND other.pk <> ALL (chosen));
  PERFORM FROM tasuki_files WHERE id IN (SELECT file FROM tasuki_file_refs WHERE task = ANY (chosen)) ORDER BY id FOR UPDATE;
  -- A task that is discarded unfinished leaves its uploads their time, since its send may be repeated.
  WITH refs AS (DELETE FROM tasuki_file_refs WHERE task = ANY (chosen) RETURNING task, file),
    released AS (SELECT file, count(*) AS tasks, bool_or(state IN (${TERMINAL_STATES_SQL})) AS finished
      FROM refs JOIN tasuki_tasks ON pk = task GROUP BY file)
  UPDATE tasuki_files AS f SET refs = f.refs - tasks, expires_at = CASE WHEN finished THEN 0 ELSE expires_at END
  FROM released WHERE id = file AND state = 'ready';
  WITH gone AS (DELETE FROM tasuki_tasks WHERE pk = ANY (chosen) RETURNING agent, owner, state)
  SELECT coalesce(jsonb_agg(jsonb_build_array(agent, owner, state, -1)), '[]') INTO changes FROM gone;
  PERFORM ${UPDATE_COUNTS.name}(changes);
  RETURN jsonb_array_length(changes);
END $$`,
);
