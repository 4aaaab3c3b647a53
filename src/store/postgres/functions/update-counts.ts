import { defineFunction } from './define.ts';

/** Applies the differences in `source`, which has `agent`, `owner`, `state` and `count`, to this connection's shard of the task counts. */
export const addToCounts = (source: string) => `INSERT INTO tasuki_task_counts AS counts
  SELECT agent, owner, state, pg_backend_pid() % 8, sum(count::int) FROM ${source}
  GROUP BY 1, 2, 3 HAVING sum(count::int) <> 0 ORDER BY 1, 2, 3
  ON CONFLICT (agent, owner, state, shard) DO UPDATE SET count = counts.count + excluded.count`;

const FROM_JSON = `(SELECT (c->>0) COLLATE "C", (c->>1) COLLATE "C", (c->>2) COLLATE "C", c->>3 FROM jsonb_array_elements(changes) AS c)
  AS given (agent, owner, state, count)`;

/** The same for a list of `[agent, owner, state, difference]`. */
export const UPDATE_COUNTS = defineFunction(
  'update_counts',
  `(changes jsonb) RETURNS void LANGUAGE plpgsql AS $$ BEGIN ${addToCounts(FROM_JSON)}; END $$`,
);
