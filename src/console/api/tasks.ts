import * as z from 'zod';
import type { CallRecord } from '../../agent/journal/format.ts';
import { readJournal } from '../../agent/journal/read.ts';
import { taskNotFound } from '../../protocol/errors.ts';
import { ownerOf, parseOwner } from '../../protocol/service.ts';
import { TASK_STATES } from '../../protocol/task-state.ts';
import { parseJson } from '../../support/json.ts';
import { wholeNumber } from '../../support/whole-number.ts';
import { type ConsoleContext, text } from './context.ts';
import { openingText, type TaskLogPage, type TaskRows, type Timing } from './types.ts';

const PAGE_SIZE = 50;
const LOG_PAGE_BYTES = 1024 * 1024;

const filterSchema = z.object({
  agent: text.optional(),
  callerId: text.optional(),
  id: text.optional(),
  state: z.enum(TASK_STATES).optional(),
  after: text
    .transform(parseJson)
    .pipe(z.tuple([z.int(), z.string()], { error: 'is not from an earlier page' }))
    .optional(),
});
const logSchema = z.object({ id: text, after: wholeNumber(0, 2 ** 30).default(0) });

function namesOf(owner: string) {
  const { caller, tenant } = parseOwner(owner);
  return { caller, tenant };
}

/** Every caller's tasks. Others list their own with ListTasks. */
export async function listTasks(context: ConsoleContext): Promise<TaskRows> {
  await context.authenticate('operate');
  const filter = await context.params(filterSchema);
  const { tasks, counts, next } = await context.store.overview({ ...filter, limit: PAGE_SIZE });
  return {
    tasks: tasks.map(({ id, agent, owner, state, statusAt, opening }) => ({
      id,
      agent,
      state,
      statusAt,
      text: openingText(opening),
      ...namesOf(owner),
    })),
    counts,
    next: next && JSON.stringify(next),
  };
}

/** A step's result is never shown, since it may be a secret. */
function timingOf({ kind, name, entry }: CallRecord): Timing | [] {
  const { from, to, until, attempts, artifactId, outcome } = entry;
  if (kind === 'sleep') return { kind, name, to: until };
  if (artifactId !== undefined) return { kind: 'artifact', name: artifactId, from, to };
  return kind === 'step' && outcome ? { kind, name, from, to, attempts, error: outcome.error?.message } : [];
}

/** A page of one task's log. Its owner needs the same access as for GetTask. Only an operator sees the steps. */
export async function getTaskLog(context: ConsoleContext): Promise<TaskLogPage> {
  const { store, authorizer } = context;
  const caller = await context.authenticate();
  const isOperator = authorizer.permissions(caller).operate;
  const { id, after } = await context.params(logSchema);
  const head = await store.head(id);
  if (!head) throw taskNotFound(id);
  const names = namesOf(head.owner);
  const isViewer = head.owner === ownerOf(caller, names.tenant);
  if (!isOperator) {
    const agent = context.agents.find((served) => served.id === head.agent);
    if (!isViewer || !agent) throw taskNotFound(id);
    await authorizer.authorize({ caller, tenant: names.tenant }, agent, 'GetTask', { id });
  }
  const events = await store.events(id, after, LOG_PAGE_BYTES);
  const more = after + events.length < head.seq;
  const marks = more ? [] : readJournal(await store.memos(id)).all.flatMap(timingOf);
  return {
    owner: { agent: head.agent, ...names, isViewer },
    events,
    more,
    marks: marks.filter(({ kind }) => kind === 'artifact' || isOperator),
    now: Date.now(),
  };
}
