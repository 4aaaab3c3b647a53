import { SMALL_TASK_BYTES } from '../../protocol/large-task.ts';
import type { Task } from '../../protocol/types.ts';
import { ITEM_MARK, listKeyRange } from '../conversation-lists.ts';
import { escaped, unescaped } from '../escape.ts';
import { completePage, readFromLog } from '../from-log.ts';
import type { LogReads } from '../log-pages.ts';
import { eventsAfter, eventsNumbered, type StoredRow } from '../packed-events.ts';
import {
  type ConversationRow,
  conversationValueOf,
  foldBodies,
  headOf,
  MAX_FOLDED_EVENTS,
  positionOf,
  type SignalRow,
  signalOf,
  type TaskRow,
} from '../rows.ts';
import type { Memo, TaskHead, TaskPage, TaskQuery, TaskStore, TaskView } from '../task-store.ts';
import type { Query } from './query.ts';

/** How many tasks of a page are measured and read at once. */
const TASKS_PER_READ = 25;
const EVENTS_PER_READ = 2000;

/** The events of the task `t` that a view needs. `$1` is the length of the history, or null. */
function eventsFor({ artifacts, historyLength }: TaskView): string {
  const recent = `SELECT h.seq FROM tasuki_events AS h WHERE task = t.pk AND kind = 'history' AND h.seq <= t.seq
    ORDER BY h.seq DESC LIMIT $1::int`;
  // A later snapshot may hold the task's metadata, so it is read even if its messages are not needed.
  const history =
    historyLength === undefined
      ? '$1::int IS NULL'
      : `(starts_with(body, '{"task"') OR e.seq = ANY (ARRAY(${recent})))`;
  const wanted = artifacts
    ? `e.seq <= t.seq AND (kind = 'artifact' OR e.seq = t.status_seq OR kind = 'history' AND ${history})`
    : `e.seq = ANY (ARRAY[1, t.status_seq] || ARRAY(${recent}))`;
  return `FROM tasuki_events AS e WHERE task = t.pk AND ${wanted}`;
}

const sizeFor = (view: TaskView) => `(SELECT coalesce(sum(octet_length(body)), 0) ${eventsFor(view)})`;

/** It is null for a large task, or one with a timeline. The driver throws where nothing can catch it if a value is too long for a string. */
const bodiesFor = (view: TaskView, size: string) =>
  `CASE WHEN ${!view.timeline} AND (${!view.artifacts} OR t.seq <= ${MAX_FOLDED_EVENTS}) AND ${size} <= ${SMALL_TASK_BYTES} THEN array_to_json(ARRAY(SELECT body ${eventsFor(view)} ORDER BY e.seq)) END`;

/** The tasks of `$2` that fit in `$3` bytes, and at least `$4` of them. */
const fittingSql = (view: TaskView) => `WITH sized AS MATERIALIZED (
    SELECT *, ${sizeFor(view)} AS size FROM json_to_recordset($2) AS t (pk bigint, seq int, status_seq int, place int))
  SELECT size, ${bodiesFor(view, 'size')} AS bodies
  FROM (SELECT *, sum(size) OVER (ORDER BY place) AS so_far FROM sized) AS t WHERE so_far <= $3 OR place < $4 ORDER BY place`;

const PAGE = 'AND (status_at, id) < ($5::bigint, $6::text) ORDER BY status_at DESC, id DESC LIMIT $7';
const IN_CONTEXT = `FROM tasuki_tasks WHERE hashtextextended(context_id, 0) = hashtextextended($8, 0) AND context_id = $8
  AND agent = $1 AND owner = $2 AND state = coalesce($3, state) AND status_at + 0 >= $4::bigint
  AND pk < coalesce((SELECT pk FROM tasuki_tasks WHERE id = $9), pk + 1)`;
const IN_STATE =
  'FROM tasuki_tasks AS t WHERE agent = $1 AND owner = $2 AND t.state = used.state AND status_at >= $4::bigint';
const USED = `used AS (SELECT state, sum(count) AS count FROM tasuki_task_counts
  WHERE agent = $1 AND owner = $2 AND state = coalesce($3, state) GROUP BY state HAVING sum(count) > 0)`;

function pageSql({ contextId, statusSince, begunOnly }: TaskQuery): string {
  const begun = begunOnly ? 'AND seq > 1' : '';
  if (contextId !== undefined) {
    return `WITH found AS MATERIALIZED (SELECT * ${IN_CONTEXT} ${begun})
      SELECT (SELECT count(*) FROM found) AS total, (SELECT json_agg(page) FROM (SELECT * FROM found WHERE true ${PAGE}) AS page) AS rows`;
  }
  // A page is read for each state and the pages are merged, so one index serves with or without a state filter.
  const counted = `(SELECT count(*) ${IN_STATE} ${begun})`;
  const known = begunOnly ? `CASE state WHEN 'TASK_STATE_SUBMITTED' THEN ${counted} ELSE count END` : 'count';
  const count = statusSince === undefined ? known : counted;
  return `WITH ${USED} SELECT (SELECT coalesce(sum(${count}), 0)::bigint FROM used) AS total,
    (SELECT json_agg(page) FROM (SELECT part.* FROM used, LATERAL (SELECT * ${IN_STATE} ${begun} ${PAGE}) AS part WHERE true ${PAGE}) AS page) AS rows`;
}

async function listTasks(query: Query, log: LogReads, filter: TaskQuery): Promise<TaskPage> {
  const {
    agent,
    owner,
    state,
    statusSince = Number.MIN_SAFE_INTEGER,
    contextId,
    createdBefore = '',
    limit,
  } = filter;
  const [afterTime, afterId] = filter.after ?? [Number.MAX_SAFE_INTEGER, ''];
  const values = [
    escaped(agent),
    escaped(owner),
    state === undefined ? null : String(state),
    statusSince,
    afterTime,
    escaped(afterId),
    limit + 1,
  ];
  if (contextId !== undefined) values.push(escaped(contextId), escaped(createdBefore));
  const [page] = await query<{ total: number; rows: TaskRow[] | null }>(pageSql(filter), values);
  const rows = page?.rows ?? [];

  const found: { head: TaskHead; task: Task | undefined }[] = [];
  let [read, bytes, isFull] = [0, 0, false];
  while (read < Math.min(rows.length, limit) && !isFull) {
    const part = rows
      .slice(read, Math.min(read + TASKS_PER_READ, limit))
      .map(({ pk, seq, status_seq }, place) => ({ pk, seq, status_seq, place }));
    const fitting = await query<{ size: number; bodies: string[] | null }>(fittingSql(filter), [
      filter.historyLength,
      JSON.stringify(part),
      Math.min(filter.maxBytes - bytes, Number.MAX_SAFE_INTEGER),
      read === 0 ? 1 : 0,
    ]);
    isFull = fitting.length < part.length;
    for (const { size, bodies } of fitting) {
      const head = headOf(rows[read++] as TaskRow);
      bytes += size;
      // With no events, it has been deleted since the page was chosen.
      if (size > 0) found.push({ head, task: bodies ? foldBodies(bodies, filter) : undefined });
    }
  }
  const tasks = await completePage(log, found, filter);
  const last = rows.length > read ? rows[read - 1] : undefined;
  return { tasks, total: page?.total ?? 0, next: last && [last.status_at, unescaped(last.id)] };
}

const PK = '(SELECT pk FROM tasuki_tasks WHERE id = $1)';

/** The number of the row that holds an event, or else of the task's last row. */
const holderOf = (seq: string) => `(SELECT max(seq) FROM tasuki_events WHERE task = ${PK} AND seq <= ${seq})`;

function logReads(query: Query): LogReads {
  /** `source` gives `seq`, `body` and `place`. `$3` is the budget in bytes. */
  const within = (source: string, values: unknown[]) =>
    query<StoredRow>(
      `SELECT seq, body FROM (
         SELECT *, sum(octet_length(body)) OVER (ORDER BY place) - octet_length(body) AS before FROM (${source}) AS e) AS e
       WHERE before < $3 ORDER BY place`,
      values,
    );
  return {
    async events(taskId, afterSeq, maxBytes) {
      const source = `SELECT seq, seq AS place, body FROM tasuki_events
        WHERE task = ${PK} AND seq BETWEEN ${holderOf('$2 + 1')} AND $2 + ${EVENTS_PER_READ}
          AND $2 < (SELECT seq FROM tasuki_tasks WHERE id = $1)`;
      return eventsAfter(await within(source, [escaped(taskId), afterSeq, maxBytes]), afterSeq, maxBytes);
    },
    async eventsAt(taskId, seqs, maxBytes) {
      const source = `SELECT seq, place, body FROM (
          SELECT ${holderOf('number')} AS holder, min(place) AS place
          FROM unnest($2::int[]) WITH ORDINALITY AS wanted (number, place) GROUP BY 1) AS holders,
        LATERAL (SELECT seq, body FROM tasuki_events WHERE task = ${PK} AND seq = holder LIMIT 1) AS e`;
      const rows = (await within(source, [escaped(taskId), seqs, maxBytes])).sort(
        (one, other) => other.seq - one.seq,
      );
      return eventsNumbered(seqs, maxBytes, (wanted) => rows.find(({ seq }) => seq <= wanted));
    },
  };
}

export function taskReads(
  query: Query,
): Pick<
  TaskStore,
  | 'head'
  | 'read'
  | 'list'
  | 'events'
  | 'eventsAt'
  | 'memos'
  | 'signals'
  | 'countSignals'
  | 'conversationValue'
  | 'conversationList'
  | 'findSend'
  | 'positions'
  | 'countTasks'
> {
  const log = logReads(query);
  return {
    async head(taskId) {
      const [row] = await query<TaskRow>(
        'SELECT *, (SELECT attempts > 0 FROM tasuki_leases WHERE task = pk) AS running FROM tasuki_tasks WHERE id = $1',
        [escaped(taskId)],
      );
      return row && headOf(row);
    },
    async read(taskId, view) {
      const sql = `SELECT *, ${bodiesFor(view, sizeFor(view))} AS bodies FROM tasuki_tasks AS t WHERE id = $2`;
      const [row] = await query<TaskRow & { bodies: string[] | null }>(sql, [
        view.historyLength,
        escaped(taskId),
      ]);
      if (!row) return undefined;
      const head = headOf(row);
      return { head, task: row.bodies ? foldBodies(row.bodies, view) : await readFromLog(log, head, view) };
    },
    list: (filter) => listTasks(query, log, filter),
    ...log,
    async memos(taskId, only) {
      const rows = await query<{ name: string; value: string }>(
        `SELECT name, value FROM tasuki_memos WHERE task = ${PK} AND name = coalesce($2, name) ORDER BY rank`,
        [escaped(taskId), only === undefined ? null : escaped(only)],
      );
      return rows.map(({ name, value }): Memo => [unescaped(name), JSON.parse(value)]);
    },
    async signals(taskId, after) {
      const sql = `SELECT *, (SELECT body FROM tasuki_events AS e WHERE e.task = s.task AND seq = message_seq) AS body
        FROM tasuki_signals AS s WHERE task = ${PK} AND number > $2 ORDER BY number`;
      return (await query<SignalRow>(sql, [escaped(taskId), after])).map(signalOf);
    },
    async countSignals(taskId, name) {
      const sql = `SELECT count(*) FROM tasuki_signals WHERE task = ${PK} AND name = $2`;
      return (await query<{ count: number }>(sql, [escaped(taskId), escaped(name)]))[0]?.count ?? 0;
    },
    async conversationValue({ agent, owner, contextId }, key) {
      const [row] = await query<ConversationRow>(
        `SELECT max(value) FILTER (WHERE key = $4) AS value, max(version) FILTER (WHERE key = $4) AS version,
           sum(octet_length(key) + octet_length(value)) FILTER (WHERE key <> $4) AS other_bytes
         FROM tasuki_conversation_values
         WHERE hashtextextended(context_id, 0) = hashtextextended($3, 0) AND (agent, owner, context_id) = ($1, $2, $3)
           AND NOT starts_with(key, $5)`,
        [...[agent, owner, contextId, key].map(escaped), ITEM_MARK],
      );
      return conversationValueOf(row);
    },
    async conversationList({ agent, owner, contextId }, list) {
      const rows = await query<{ value: string }>(
        `SELECT value FROM tasuki_conversation_values
         WHERE hashtextextended(context_id, 0) = hashtextextended($3, 0) AND (agent, owner, context_id) = ($1, $2, $3)
           AND key BETWEEN $4 AND $5 ORDER BY key`,
        [...[agent, owner, contextId].map(escaped), ...listKeyRange(list)],
      );
      return rows.map(({ value }) => value);
    },
    async findSend(sendKey) {
      const [row] = await query<{ id: string }>(
        'SELECT id FROM tasuki_sends JOIN tasuki_tasks ON pk = task WHERE key = $1',
        [escaped(sendKey)],
      );
      return row && unescaped(row.id);
    },
    positions: async (taskIds) =>
      (
        await query<TaskRow>('SELECT id, seq, fence, signals FROM tasuki_tasks WHERE id = ANY ($1)', [
          taskIds.map(escaped),
        ])
      ).map(positionOf),
    async countTasks({ agent, owner }, states) {
      const sql =
        'SELECT sum(count)::bigint AS count FROM tasuki_task_counts WHERE agent = $1 AND owner = $2 AND state = ANY ($3)';
      return (
        (await query<{ count: number | null }>(sql, [escaped(agent), escaped(owner), states]))[0]?.count ?? 0
      );
    },
  };
}
