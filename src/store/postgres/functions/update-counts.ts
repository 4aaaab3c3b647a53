import { defineFunction } from './define.ts';

/** Applies a list of `[agent, owner, state, difference]` to this connection's shard of the task counts. */
export const UPDATE_COUNTS = defineFunction(
  'update_counts',
  `(changes jsonb) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO tasuki_task_counts AS counts
  SELECT c->>0, c->>1, c->>2, pg_backend_pid() % 8, sum((c->>3)::int) FROM jsonb_array_elements(changes) AS c
  GROUP BY 1, 2, 3 HAVING sum((c->>3)::int) <> 0 ORDER BY 1, 2, 3
  ON CONFLICT (agent, owner, state, shard) DO UPDATE SET count = counts.count + excluded.count;
END $$`,
);
