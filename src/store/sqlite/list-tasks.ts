import type { Task } from '../../protocol/types.ts';
import { escaped, unescaped } from '../escape.ts';
import { headOf, type TaskRow } from '../rows.ts';
import type { ListPosition, TaskHead, TaskQuery } from '../task-store.ts';
import type { Database } from './driver.ts';
import { prepareMeasureTask } from './read-log.ts';

const IN_STATE =
  'FROM tasks WHERE agent = ? AND owner = ? AND state = ? AND status_at >= ? AND (? = 0 OR seq > 1)';
const IN_CONTEXT = `FROM tasks INDEXED BY tasks_by_context
  WHERE agent = ? AND owner = ? AND context_id = ? AND state = coalesce(?, state) AND status_at >= ?
    AND pk < coalesce((SELECT pk FROM tasks WHERE id = ?), pk + 1) AND (? = 0 OR seq > 1)`;
const PAGE = 'AND (status_at, id) < (?, ?) ORDER BY status_at DESC, id DESC LIMIT CAST(? AS INTEGER)';

const latestFirst = (a: TaskRow, b: TaskRow) => b.status_at - a.status_at || (a.id < b.id ? 1 : -1);

export function prepareListTasks(db: Database) {
  const measureTask = prepareMeasureTask(db);
  const pageInState = db.prepare<TaskRow>(`SELECT * ${IN_STATE} ${PAGE}`);
  const pageInContext = db.prepare<TaskRow>(`SELECT * ${IN_CONTEXT} ${PAGE}`);
  const countInState = db.prepare<{ count: number }>(`SELECT count(*) AS count ${IN_STATE}`);
  const countInContext = db.prepare<{ count: number }>(`SELECT count(*) AS count ${IN_CONTEXT}`);
  const statesInUse = db.prepare<{ state: string; count: number }>(
    'SELECT state, count FROM task_counts WHERE agent = ? AND owner = ? AND state = coalesce(?, state) AND count > 0',
  );

  /** The rows of the page in order, and at least one more if there is a next page. */
  function select(query: TaskQuery): { rows: TaskRow[]; total: number } {
    const scope = [escaped(query.agent), escaped(query.owner)];
    const state = query.state === undefined ? null : String(query.state);
    const since = query.statusSince ?? Number.MIN_SAFE_INTEGER;
    const [afterTime, afterId] = query.after ?? [Number.MAX_SAFE_INTEGER, ''];
    const page = [afterTime, escaped(afterId), query.limit + 1];

    if (query.contextId !== undefined) {
      const filter = [
        ...scope,
        escaped(query.contextId),
        state,
        since,
        escaped(query.createdBefore ?? ''),
        query.begunOnly ? 1 : 0,
      ];
      return {
        rows: pageInContext.all(...filter, ...page),
        total: countInContext.get(...filter)?.count ?? 0,
      };
    }
    // A page is read for each state and the pages are merged, so one index serves with or without a state filter.
    const rows: TaskRow[] = [];
    let total = 0;
    for (const used of statesInUse.all(...scope, state)) {
      const begunOnly = query.begunOnly && used.state === 'TASK_STATE_SUBMITTED';
      const filter = [...scope, used.state, since, begunOnly ? 1 : 0];
      rows.push(...pageInState.all(...filter, ...page));
      total +=
        query.statusSince === undefined && !begunOnly
          ? used.count
          : (countInState.get(...filter)?.count ?? 0);
    }
    return { rows: rows.sort(latestFirst), total };
  }

  return (query: TaskQuery) => {
    const { rows, total } = select(query);
    const page: { head: TaskHead; task: Task | undefined }[] = [];
    let bytes = 0;
    for (const row of rows.slice(0, query.limit)) {
      const measured = measureTask(row, query);
      bytes += measured.bytes;
      if (bytes > query.maxBytes && page.length > 0) break;
      page.push({ head: headOf(row), task: measured.fold() });
    }
    const last = rows.length > page.length ? rows[page.length - 1] : undefined;
    return { page, total, next: last && ([last.status_at, unescaped(last.id)] as ListPosition) };
  };
}
