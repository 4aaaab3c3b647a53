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
import { findRetry, readFailure } from '../../runtime/service/operator.ts';
import type { ListPosition, TaskSummary } from '../../store/task-store.ts';
import { parseJson } from '../../support/json.ts';
import type { ServerServices } from '../services/services.ts';

/** A page looks at this many tasks, and so may have fewer that match. */
const PAGE_SIZE = 100;

const time = z.iso.datetime({ offset: true }).transform(Date.parse);

export const taskFilterSchema = z.strictObject({
  taskId: z.string().min(1).optional(),
  agent: z.string().min(1).optional(),
  caller: z.string().min(1).optional(),
  state: z.enum(TASK_STATES).optional(),
  waitingFor: z.enum(WAIT_KINDS).optional(),
  /** These apply to when the wait began, or without `waitingFor` to the task's last status. */
  since: time.optional(),
  before: time.optional(),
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

async function waitsOf({ store }: ServerServices, { id, state }: TaskSummary): Promise<OpenWait[]> {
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
    reason: textOf(status?.message),
    error: (await readFailure(store, id))?.error,
    retriedAs: await findRetry(store, id),
  };
}

const tokenSchema = z.tuple([z.int(), z.int(), z.string()]);

/** Unfinished tasks are found state by state, so that finished ones are never read for a wait. */
export async function findTasks(services: ServerServices, filter: z.output<typeof taskFilterSchema>) {
  const {
    taskId,
    agent,
    caller: callerId,
    state,
    waitingFor,
    since = -Infinity,
    before = Infinity,
    pageToken,
  } = filter;
  const states = state || !waitingFor ? [state] : TASK_STATES.filter((one) => !isTerminal(one));
  const [index = 0, ...position] = pageToken
    ? parseParams(tokenSchema, parseJson(Buffer.from(pageToken, 'base64url').toString()))
    : [];
  const after = position.length > 0 ? (position as ListPosition) : undefined;
  const page = await services.store.overview({
    id: taskId,
    agent,
    callerId,
    state: states[index],
    after,
    limit: PAGE_SIZE,
  });
  const isInRange = (at: string) => since <= Date.parse(at) && Date.parse(at) < before;
  const tasks: OperatorRow[] = [];
  for (const task of page.tasks) {
    if ((taskId !== undefined && task.id !== taskId) || (!waitingFor && !isInRange(iso(task.statusAt))))
      continue;
    const row = await rowOf(services, task);
    if (!waitingFor || row.waitingFor.some((wait) => wait.kind === waitingFor && isInRange(wait.since)))
      tasks.push(row);
  }
  const hasMore = page.next && (waitingFor || page.next[0] >= since);
  const next = hasMore
    ? [index, ...(page.next as ListPosition)]
    : index + 1 < states.length && [index + 1, Number.MAX_SAFE_INTEGER, ''];
  return { tasks, nextPageToken: next ? Buffer.from(JSON.stringify(next)).toString('base64url') : undefined };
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
