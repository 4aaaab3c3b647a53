import {
  type CountRow,
  MAX_OPENING_BYTES,
  overviewOf,
  overviewValues,
  type SummaryRow,
} from '../overview-rows.ts';
import type { Overview, OverviewQuery } from '../task-store.ts';
import type { Query } from './query.ts';

const OF_SCOPE = "($1::text IS NULL OR agent = $1) AND ($2::text IS NULL OR split_part(owner, ':', 3) = $2)";
const IN_STATE = '($3::text IS NULL OR state IN (SELECT json_array_elements_text($3::text::json)))';
const LATEST_FIRST = 'ORDER BY status_at DESC, id DESC';
const AFTER = `(status_at, id) < ($4::bigint, $5::text) ${LATEST_FIRST}`;
const IN_RANGE = `FROM tasuki_tasks AS t WHERE t.agent = used.agent AND t.owner = used.owner AND t.state = used.state AND ${AFTER}`;

// Each agent, owner and state is one range of the index. Only the ranges with the newest tasks can be on the page.
const LATEST = `SELECT part.* FROM (
    SELECT used.* FROM (
      SELECT agent, owner, state FROM tasuki_task_counts WHERE ${OF_SCOPE} AND ${IN_STATE}
      GROUP BY agent, owner, state HAVING sum(count) > 0) AS used,
    LATERAL (SELECT status_at, id ${IN_RANGE} LIMIT 1) AS first ${LATEST_FIRST} LIMIT $6) AS used,
  LATERAL (SELECT * ${IN_RANGE} LIMIT $6) AS part ${LATEST_FIRST} LIMIT $6`;

const found = (
  condition: string,
) => `WITH found AS MATERIALIZED (SELECT * FROM tasuki_tasks WHERE ${condition})
  SELECT * FROM found WHERE ${OF_SCOPE} AND ${IN_STATE} AND ${AFTER} LIMIT $6`;
const WITH_ID = found(
  'id = $7 OR (hashtextextended(context_id, 0) = hashtextextended($7, 0) AND context_id = $7)',
);
const WITH_PREFIX = found("id >= $7 AND id < $7 || '~~' AND starts_with(id, $7)");

const COUNTS = `SELECT state, sum(count)::bigint AS count FROM tasuki_task_counts WHERE ${OF_SCOPE}
  GROUP BY state HAVING sum(count) > 0 ORDER BY state`;

export async function overview(query: Query, filter: OverviewQuery): Promise<Overview> {
  const { scope, page } = overviewValues(filter);
  const rows = await query<SummaryRow>(
    `SELECT *, (SELECT body FROM tasuki_events AS e WHERE task = pk AND e.seq = 1 AND octet_length(body) <= ${MAX_OPENING_BYTES}) AS opening
     FROM (${filter.id === undefined ? LATEST : filter.isPrefix ? WITH_PREFIX : WITH_ID}) AS page ${LATEST_FIRST}`,
    page,
  );
  return overviewOf(rows, await query<CountRow>(COUNTS, scope), filter.limit);
}
