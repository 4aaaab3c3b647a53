import * as z from 'zod';
import { type Memos, slotOf } from '../../agent/journal/journal.ts';
import { type Mark, openingText, type TaskLines, type TaskLogPage } from '../../console/api.ts';
import { taskNotFound } from '../../protocol/errors.ts';
import { requireScopes } from '../../protocol/scopes.ts';
import { ownerOf, parseOwner } from '../../protocol/service.ts';
import { TASK_STATES } from '../../protocol/task-state.ts';
import type { Memo, TaskHead } from '../../store/task-store.ts';
import { parseJson } from '../../support/json.ts';
import { type Asker, denial, judgeCall } from '../access/authorization.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import { callerOf, jsonReply } from '../http/requests.ts';
import { wholeNumber } from '../options/values.ts';
import type { ServerServices } from '../services/services.ts';
import { isOperator, readParams, requireOperator, text } from './requests.ts';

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

/** Every caller's tasks. Others list their own with ListTasks. */
export async function answerTasks(services: ServerServices, http: Exchange): Promise<HttpReply> {
  await requireOperator(services, http);
  const filter = await readParams(services, http, filterSchema);
  const { tasks, counts, next } = await services.store.overview({ ...filter, limit: PAGE_SIZE });
  return jsonReply({
    tasks: tasks.map(({ id, agent, owner, state, statusAt, opening }) => ({
      id,
      agent,
      state,
      statusAt,
      text: openingText(opening),
      ...parseOwner(owner),
    })),
    counts,
    next: next && JSON.stringify(next),
  } satisfies TaskLines);
}

/** A step's result is never shown, since it may be a secret. */
function markOf([key, value]: Memo): Mark | [] {
  const slot = slotOf(key);
  if (slot?.kind === 'sleep') return { kind: 'sleep', name: slot.name, to: (value as Memos['sleep']).until };
  if (slot?.kind === 'artifact') {
    const { artifactId, from, to } = value as Memos['artifact'];
    return { kind: 'artifact', name: artifactId, from, to };
  }
  if (slot?.kind !== 'step') return [];
  const step = value as Memos['step'];
  const { from, to, attempts } = step;
  return {
    kind: 'step',
    name: slot.name,
    from,
    to,
    attempts,
    error: 'error' in step ? step.error.message : undefined,
  };
}

/** A caller reads its own task's log under the scopes and rules of GetTask. */
async function authorizeOwner(
  services: ServerServices,
  asker: Asker,
  { id, agent }: TaskHead,
): Promise<void> {
  const endpoint = [...services.endpoints.values()].find((served) => served.id === agent);
  if (!endpoint) throw taskNotFound(id);
  requireScopes(asker.caller, endpoint.scopesFor(asker.tenant));
  const { rules } = services.access;
  if (
    rules &&
    !(await judgeCall({ rules, store: services.store }, endpoint, asker, ['GetTask', { id }])).allowed
  )
    throw denial(rules, 'GetTask');
}

/** A page of one task's log. Steps are the agent's inner workings, so only an operator gets them. */
export async function answerTaskLog(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const { store } = services;
  const caller = await callerOf(services, http);
  const { id, after } = await readParams(services, http, logSchema);
  const head = await store.head(id);
  if (!head) throw taskNotFound(id);
  const names = parseOwner(head.owner);
  const isViewer = head.owner === ownerOf(caller, names.tenant);
  if (!isOperator(caller)) {
    if (!isViewer) throw taskNotFound(id);
    await authorizeOwner(services, { caller, tenant: names.tenant }, head);
  }
  const events = await store.events(id, after, LOG_PAGE_BYTES);
  const more = after + events.length < head.seq;
  const marks = more ? [] : (await store.memos(id)).flatMap(markOf);
  return jsonReply({
    owner: { agent: head.agent, ...names, isViewer },
    events,
    more,
    marks: marks.filter(({ kind }) => kind === 'artifact' || isOperator(caller)),
    now: Date.now(),
  } satisfies TaskLogPage);
}
