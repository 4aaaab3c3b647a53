/** An operator's view of every caller's tasks, and what it may do to them. Each action is logged with who did it. */
import * as z from 'zod';
import { readJournal } from '../../agent/journal/read.ts';
import { type OpenWait, openWaitsOf, WAIT_KINDS } from '../../agent/journal/waiting-for.ts';
import { textOf } from '../../protocol/parts.ts';
import { parseOwner } from '../../protocol/service.ts';
import { isTerminal, TASK_STATES } from '../../protocol/task-state.ts';
import type { Task, TaskState } from '../../protocol/types.ts';
import { parseParams } from '../../protocol/violations.ts';
import type { Failure } from '../../runtime/driver.ts';
import { readFailure } from '../../runtime/service/operator.ts';
import { findRetry, type ListPosition, type TaskSummary } from '../../store/task-store.ts';
import { parseJson } from '../../support/json.ts';
import { shorten } from '../../support/text.ts';
import type { ServerServices } from '../services/services.ts';

/** A page looks at this many tasks, and so may have fewer that match. */
const PAGE_SIZE = 100;

/** An unfinished task's journal is read whole, so a page ends once such tasks come to this size. */
const PAGE_BYTES = 16 * 2 ** 20;

/** An agent may fail a task with text of any length, and a page must stay readable. */
const MAX_REASON_LENGTH = 1000;

export type StateTest = (state: TaskState) => boolean;

export const isUnfinished: StateTest = (state) => !isTerminal(state);

const time = z.iso.datetime({ offset: true }).transform(Date.parse);

export const taskFilterSchema = z.strictObject({
  taskId: z.string().min(1).optional(),
  agent: z.string().min(1).optional(),
  caller: z.string().min(1).optional(),
  state: z.enum(TASK_STATES).optional(),
  waitingFor: z.enum(WAIT_KINDS).optional(),
  /** These apply to when the wait began, or without `waitingFor` to the task's last status. */
  since: time.optional(),
  until: time.optional(),
  pageToken: z.string().optional(),
});

export interface OperatorRow {
  id: string;
  contextId: string;
  agent: string;
  caller: string;
  tenant?: string;
  state: TaskState;
  statusAt: string;
  waitingFor: (Omit<OpenWait, 'since' | 'until'> & { since: string; until?: string })[];
  /** For a failed task: what its caller was told, what the agent threw, and the id of its retry. */
  reason?: string;
  error?: Failure['error'];
  retriedAs?: string;
}

/** What a task with no journal, or an empty one, waits for. */
const WAIT_OF_STATE: Partial<Record<TaskState, OpenWait['kind']>> = {
  TASK_STATE_SUBMITTED: 'worker',
  TASK_STATE_INPUT_REQUIRED: 'question',
  TASK_STATE_AUTH_REQUIRED: 'authorization',
};

const iso = (ms: number) => new Date(ms).toISOString();

export async function waitsOf({ store }: ServerServices, { id, state }: TaskSummary): Promise<OpenWait[]> {
  if (isTerminal(state)) return [];
  if (state === 'TASK_STATE_SUBMITTED') return [{ kind: 'worker' }];
  // A question of the journal's format 1 has no time, and only the history tells whether it has been answered.
  const waits = openWaitsOf(readJournal(await store.memos(id))).filter(({ since }) => since !== undefined);
  const kind = WAIT_OF_STATE[state];
  return !kind || waits.some((wait) => wait.kind === kind) ? waits : [...waits, { kind }];
}

async function rowOf(services: ServerServices, task: TaskSummary): Promise<OperatorRow> {
  const { store } = services;
  const { id, contextId, agent, owner, state, statusAt } = task;
  const { caller, tenant } = parseOwner(owner);
  const waitingFor = (await waitsOf(services, task)).map(({ since = statusAt, until, ...wait }) => ({
    ...wait,
    since: iso(since),
    until: until === undefined ? undefined : iso(until),
  }));
  const row = { id, contextId, agent, caller, tenant, state, statusAt: iso(statusAt), waitingFor };
  if (state !== 'TASK_STATE_FAILED') return row;
  const status = (await store.read(id, { artifacts: false, historyLength: 0 }))?.task.status;
  return {
    ...row,
    reason: shorten(textOf(status?.message), MAX_REASON_LENGTH),
    error: (await readFailure(store, id))?.error,
    retriedAs: await findRetry(store, id),
  };
}

/** The index of a state, and the position in it. */
const tokenSchema = z.tuple([z.int().min(0), z.int(), z.string()]);

const tokenOf = (index: number, after: ListPosition) =>
  Buffer.from(JSON.stringify([index, ...after])).toString('base64url');

export const FIRST_PAGE_TOKEN = tokenOf(0, [Number.MAX_SAFE_INTEGER, '']);

/**
 * The states to read, one after another, with any of a later protocol version that tasks are in. Queued tasks come before
 * working ones, so that a cancel does not free worker slots for tasks that it is about to end.
 */
async function statesAmong({ store }: ServerServices, among: StateTest): Promise<TaskState[]> {
  const { counts } = await store.overview({ limit: 1 });
  return [...new Set([...TASK_STATES, ...counts.map(({ state }) => state)])].filter(among);
}

/** Unless the filter names a state or a task, only tasks whose state passes `among` are read. */
export async function findTasks(
  services: ServerServices,
  filter: z.output<typeof taskFilterSchema>,
  among = filter.waitingFor ? isUnfinished : undefined,
): Promise<{ tasks: OperatorRow[]; nextPageToken?: string }> {
  const { taskId, agent, caller, state, waitingFor, since = -Infinity, until = Infinity } = filter;
  const states = state || taskId !== undefined || !among ? [state] : await statesAmong(services, among);
  const token = parseJson(Buffer.from(filter.pageToken || FIRST_PAGE_TOKEN, 'base64url').toString());
  const [first, ...position] = parseParams(tokenSchema, token);
  // The store orders tasks by their last status, which tells nothing of when a wait began.
  const [oldest, newest] = waitingFor ? [-Infinity, Infinity] : [since, until];
  const top: ListPosition = [Math.min(newest, Number.MAX_SAFE_INTEGER), ''];
  const isWanted = ({ kind, since: at }: OperatorRow['waitingFor'][number]) =>
    kind === waitingFor && since <= Date.parse(at) && Date.parse(at) < until;

  const tasks: OperatorRow[] = [];
  let limit = PAGE_SIZE;
  let bytes = 0;
  for (let index = first; index < states.length; index++) {
    if (limit === 0) return { tasks, nextPageToken: tokenOf(index, top) };
    const after = index === first && position[0] < top[0] ? position : top;
    const query = { id: taskId, agent, callerId: caller, state: states[index], after, limit };
    const page = await services.store.overview(query);
    for (const task of page.tasks.filter(({ statusAt }) => statusAt >= oldest)) {
      limit--;
      // The store also finds the tasks of a conversation with that id.
      if (taskId !== undefined && task.id !== taskId) continue;
      const row = await rowOf(services, task);
      if (!waitingFor || row.waitingFor.some(isWanted)) tasks.push(row);
      if (isUnfinished(task.state)) bytes += task.bytes ?? 0;
      if (bytes >= PAGE_BYTES && taskId === undefined)
        return { tasks, nextPageToken: tokenOf(index, [task.statusAt, task.id]) };
    }
    if (page.next && page.next[0] >= oldest) return { tasks, nextPageToken: tokenOf(index, page.next) };
  }
  return { tasks };
}

export async function cancelAs(
  services: ServerServices,
  by: string,
  taskId: string,
  reason?: string,
): Promise<Task> {
  const task = await services.runtime.cancel(taskId, reason);
  services.log.info({ taskId, by, reason }, 'an operator canceled a task');
  return task;
}

export async function retryAs(services: ServerServices, by: string, taskId: string): Promise<Task> {
  const task = await services.runtime.retry(taskId, services.access.completeCaller);
  services.log.info({ taskId, by, retriedAs: task.id }, 'an operator retried a task');
  return task;
}
