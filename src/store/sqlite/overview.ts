import {
  type CountRow,
  MAX_OPENING_BYTES,
  overviewOf,
  overviewValues,
  type SummaryRow,
} from '../overview-rows.ts';
import type { Overview, OverviewQuery } from '../task-store.ts';
import type { Database } from './driver.ts';

const afterColon = (text: string) => `substr(${text}, instr(${text}, ':') + 1)`;
const OF_SCOPE = `agent = coalesce(?1, agent)
  AND (?2 IS NULL OR instr(${afterColon(afterColon('owner'))} || ':', ?2 || ':') = 1)`;
const USED = `FROM task_counts WHERE count > 0 AND ${OF_SCOPE}`;
const IN_STATE = '(?3 IS NULL OR state IN (SELECT value FROM json_each(?3)))';
const LATEST_FIRST = 'ORDER BY status_at DESC, id DESC';
const PAGE = `(status_at, id) < (?4, ?5) ${LATEST_FIRST} LIMIT CAST(?6 AS INTEGER)`;
const IN_RANGE = 'FROM tasks WHERE agent = used.agent AND owner = used.owner AND state = used.state';

// Each agent, owner and state is one range of the index. Only the ranges with the newest tasks can be on the page.
const LATEST = `SELECT tasks.* FROM (
    SELECT agent, owner, state FROM (SELECT * ${USED} AND ${IN_STATE}) AS used
    ORDER BY (SELECT printf('%020d%s', status_at + ${Number.MAX_SAFE_INTEGER}, id) ${IN_RANGE}
      AND (status_at, id) < (?4, ?5) ${LATEST_FIRST} LIMIT 1) DESC
    LIMIT CAST(?6 AS INTEGER)) AS used
  CROSS JOIN tasks ON pk IN (SELECT pk ${IN_RANGE} AND ${PAGE})
  ${LATEST_FIRST} LIMIT CAST(?6 AS INTEGER)`;

const WITH_ID = `SELECT * FROM tasks WHERE pk IN (
    SELECT pk FROM tasks WHERE id = ?7 AND ${OF_SCOPE}
    UNION ALL SELECT pk FROM (SELECT DISTINCT agent, owner ${USED})
      CROSS JOIN tasks INDEXED BY tasks_by_context USING (agent, owner) WHERE context_id = ?7)
  AND ${IN_STATE} AND ${PAGE}`;

const WITH_PREFIX = `SELECT * FROM tasks WHERE pk IN (SELECT pk FROM tasks WHERE id >= ?7 AND id < ?7 || char(1114111))
  AND ${OF_SCOPE} AND ${IN_STATE} AND ${PAGE}`;

export function prepareOverview(db: Database) {
  const summaries = (page: string) =>
    db.prepare<SummaryRow>(
      `SELECT *, (SELECT body FROM events WHERE key = (pk << 32) | 1 AND octet_length(body) <= ${MAX_OPENING_BYTES}) AS opening
       FROM (${page}) ${LATEST_FIRST}`,
    );
  const [latest, withId, withPrefix] = [summaries(LATEST), summaries(WITH_ID), summaries(WITH_PREFIX)];
  const counts = db.prepare<CountRow>(
    `SELECT state, sum(count) AS count ${USED} GROUP BY state ORDER BY state`,
  );

  return (query: OverviewQuery): Overview => {
    const { scope, page } = overviewValues(query);
    return overviewOf(
      (query.id === undefined ? latest : query.isPrefix ? withPrefix : withId).all(...page),
      counts.all(...scope),
      query.limit,
    );
  };
}
