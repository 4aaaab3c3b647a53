import * as z from 'zod';
import { taskNotFound } from '../../protocol/errors.ts';
import type { LogEvent } from '../../protocol/log-event.ts';
import { ownerOf, parseOwner } from '../../protocol/service.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import { chunkIn } from '../../protocol/v1_1/numbering.ts';
import { findRetry } from '../../store/task-store.ts';
import { wholeNumber } from '../../support/whole-number.ts';
import { type ConsoleContext, text } from './context.ts';
import { callerDetailsOf, detailsOf } from './task-details.ts';
import type { TaskDetails, TaskLogPage } from './types.ts';

const PAGE_BYTES = 1024 * 1024;

const logSchema = z.object({
  id: text,
  after: wholeNumber(0, 2 ** 30).default(0),
  details: z.stringbool().default(false),
});

/** The page gets A2A's events, and not the log's own members. A caller's chunk is an artifact with the caller's role. */
function asStreamEvent({ questions: _questions, elicitationIds: _hint, ...event }: LogEvent): StreamResponse {
  const artifactUpdate = chunkIn(event);
  return artifactUpdate ? { artifactUpdate } : event;
}

async function readDetails(context: ConsoleContext, id: string, isOperator: boolean): Promise<TaskDetails> {
  const memos = await context.store.memos(id);
  return isOperator
    ? { ...detailsOf(memos), retriedAs: await findRetry(context.store, id) }
    : callerDetailsOf(memos);
}

/** A page of one task's log. Its owner needs the same access as for GetTask. */
export async function getTaskLog(context: ConsoleContext): Promise<TaskLogPage> {
  const { store, authorizer } = context;
  const viewer = await context.authenticate();
  const isOperator = authorizer.permissions(viewer).operate;
  const { id, after, details } = await context.params(logSchema);
  const head = await store.head(id);
  if (!head) throw taskNotFound(id);
  const { caller, tenant } = parseOwner(head.owner);
  const isViewer = head.owner === ownerOf(viewer, tenant);
  if (!isOperator) {
    const agent = context.agents.find((served) => served.id === head.agent);
    if (!isViewer || !agent) throw taskNotFound(id);
    await authorizer.authorize({ caller: viewer, tenant }, agent, 'GetTask', { id });
  }
  const events = await store.events(id, after, PAGE_BYTES);
  const more = after + events.length < head.seq;
  return {
    owner: { agent: head.agent, caller, tenant, isViewer },
    events: events.map(asStreamEvent),
    more,
    // Read after the events, so that a finished task's details are final.
    details: details && !more ? await readDetails(context, id, isOperator) : undefined,
    now: Date.now(),
  };
}
