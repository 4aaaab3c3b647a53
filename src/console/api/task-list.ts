import { setImmediate as nextTick } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { type OpenWait, WAIT_KINDS } from '../../agent/journal/waiting-for.ts';
import { parseOwner } from '../../protocol/service.ts';
import { isTerminal, TASK_STATES } from '../../protocol/task-state.ts';
import { FAILURE_MEMO, type Failure } from '../../runtime/driver.ts';
import type { Overview, OverviewQuery, TaskStore, TaskSummary } from '../../store/task-store.ts';
import { parseJson } from '../../support/json.ts';
import { type ConsoleContext, text } from './context.ts';
import { MAX_READ_BYTES, openingReader } from './openings.ts';
import { beginsAnId, isInMessage, isInText, searchTermOf } from './search.ts';
import { summaryOf, type TaskRows } from './types.ts';

const PAGE_SIZE = 50;

/** A filter that no index serves reads this many tasks for one request, so many at a time. */
const MAX_SCANNED = 2000;
const SCANNED_AT_ONCE = 200;

/** A task fails within this time of the making of its reference. */
const REFERENCE_LAG_MS = 2000;

const TIME_ORDERED_ID = /^([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f-]{21}$/i;
/** Ids begin with their time, so a shorter beginning would be that of hours of tasks. */
const ID_BEGINNING = /^[0-9a-f]{8}[0-9a-f-]*$/i;

const UNFINISHED = TASK_STATES.filter((state) => !isTerminal(state));

const filterSchema = z.object({
  agent: text.optional(),
  callerId: text.optional(),
  search: text.max(1000).transform(searchTermOf).optional(),
  state: z.enum(TASK_STATES).optional(),
  waitingFor: z.enum(WAIT_KINDS).optional(),
  after: text
    .transform(parseJson)
    .pipe(z.tuple([z.int(), z.string()], { error: 'is not from an earlier page' }))
    .optional(),
});

type Query = Omit<OverviewQuery, 'limit'>;
type Test = (task: TaskSummary) => Promise<boolean>;

/** Whether the reason why the task failed has the term in it. */
async function failureMentions(store: TaskStore, { id, state }: TaskSummary, term: string): Promise<boolean> {
  if (state !== 'TASK_STATE_FAILED' && state !== 'TASK_STATE_REJECTED') return false;
  const { error } = ((await store.memos(id, FAILURE_MEMO))[0]?.[1] ?? {}) as Failure;
  if (error) return isInText(term, `${error.message} ${error.reference}`);
  const snapshot = await store.read(id, { artifacts: false, historyLength: 0 });
  return isInMessage(term, snapshot?.task.status.message);
}

/** A task with a large opening message counts as several. */
const costOf = ({ opening, bytes = 0 }: TaskSummary) =>
  opening || bytes > MAX_READ_BYTES ? 1 : 1 + bytes / 50_000;

/** Reads tasks, latest first, until a page of them has passed the test or too many have been read. */
async function scan(store: TaskStore, query: Query, test: Test): Promise<Overview> {
  const tasks: TaskSummary[] = [];
  let { after } = query;
  for (let cost = 0; ; ) {
    const page = await store.overview({ ...query, after, limit: SCANNED_AT_ONCE });
    for (const task of page.tasks) {
      const passes = await test(task);
      if (cost >= MAX_SCANNED || (passes && tasks.length === PAGE_SIZE))
        return { ...page, tasks, next: after };
      if (passes) tasks.push(task);
      cost += costOf(task);
      after = [task.statusAt, task.id];
    }
    if (!page.next) return { ...page, tasks };
    // SQLite's reads never give way to other requests.
    await nextTick();
  }
}

/** The indexes are tried first: ids, the beginnings of ids, and the time in a reference. `mentions` is for the rest. */
async function search(
  store: TaskStore,
  query: Query,
  term: string,
  test: Test,
  mentions: Test,
): Promise<Overview> {
  const prefix = ID_BEGINNING.test(term) ? [{ id: term.toLowerCase(), isPrefix: true }] : [];
  for (const id of [{ id: term }, ...prefix]) {
    const page = await scan(store, { ...query, ...id }, test);
    if (page.tasks.length > 0) return page;
  }
  const matches: Test = async (task) => (await mentions(task)) && test(task);
  const [, high, low] = TIME_ORDERED_ID.exec(term) ?? [];
  if (high && !query.after) {
    const madeAt = Number.parseInt(high + low, 16);
    const near: Query = {
      ...query,
      state: query.state ?? 'TASK_STATE_FAILED',
      after: [madeAt + REFERENCE_LAG_MS, ''],
    };
    const page = await scan(
      store,
      near,
      async (task) => task.statusAt >= madeAt - REFERENCE_LAG_MS && matches(task),
    );
    if (page.tasks.length > 0) return { ...page, next: undefined };
  }
  return scan(store, query, matches);
}

/** Lists every caller's tasks. Others list their own with ListTasks. */
export function taskLister() {
  // The page asks every few seconds, and a task's waits take its whole journal to read.
  const knownWaits = new LRUCache<string, OpenWait[]>({ max: 2 * MAX_SCANNED, ttl: 10_000 });
  const openingOf = openingReader();

  return async (context: ConsoleContext): Promise<TaskRows> => {
    const { store } = context;
    const { search: term, waitingFor, ...filter } = await context.params(filterSchema);
    async function waitsOf(task: TaskSummary) {
      const key = `${task.seq} ${task.fence} ${task.id}`;
      if (!knownWaits.has(key)) knownWaits.set(key, await context.waitsOf(task));
      return knownWaits.get(key) ?? [];
    }
    const mentions = async (task: TaskSummary, term: string) =>
      beginsAnId(term, task) ||
      isInMessage(term, await openingOf(store, task)) ||
      failureMentions(store, task, term);
    const query = { ...filter, state: filter.state ?? (waitingFor && UNFINISHED) };
    const test: Test = async (task) =>
      !waitingFor || (await waitsOf(task)).some(({ kind }) => kind === waitingFor);
    const { tasks, counts, next } = await (term
      ? search(store, query, term, test, (task) => mentions(task, term))
      : waitingFor
        ? scan(store, query, test)
        : store.overview({ ...query, limit: PAGE_SIZE }));
    const rows: TaskRows['tasks'] = [];
    for (const task of tasks) {
      const { id, agent, owner, state, statusAt } = task;
      const { caller, tenant } = parseOwner(owner);
      rows.push({
        id,
        agent,
        caller,
        tenant,
        state,
        statusAt,
        text: summaryOf(await openingOf(store, task)),
        waits: await waitsOf(task),
      });
    }
    const searchedTo = tasks.length < PAGE_SIZE ? next?.[0] : undefined;
    return { tasks: rows, counts, next: next && JSON.stringify(next), searchedTo };
  };
}
