import { isRetryable } from '../../protocol/errors.ts';
import { isInterrupted } from '../../protocol/task-state.ts';
import type { Send, TaskReads } from '../../runtime/driver.ts';
import type { TaskHead } from '../../store/task-store.ts';
import { readLink } from './link.ts';
import { outbound } from './outbound.ts';
import type { Upstream } from './upstream.ts';

/** Refuses an answer while the upstream is down. Any other failure is left for the turn to put in the task's log. */
export async function checkReachable(
  upstream: Upstream,
  store: TaskReads,
  { context }: Send,
  head: TaskHead,
): Promise<void> {
  const link = isInterrupted(head.state) && (await readLink(store, head.id));
  if (!link) return;
  const remote = upstream.for(context, link.url);
  try {
    await remote.ready();
    await remote.call('GetTask', { id: link.taskId, historyLength: 0 }, {});
  } catch (error) {
    if (isRetryable(error)) throw upstream.explain(error);
  }
}

/** Sends a message to a working task. Its effects arrive with the events that are already being mirrored. */
export async function forwardMessage(
  upstream: Upstream,
  store: TaskReads,
  { request, context, input }: Send,
  head: TaskHead,
): Promise<void> {
  const link = await readLink(store, head.id);
  if (!link) return;
  const { message } = await outbound(store, head, request.message, link);
  const configuration = { acceptedOutputModes: input.acceptedOutputModes, returnImmediately: true };
  const remote = upstream.for(context, link.url);
  try {
    await remote.ready();
    await remote.call('SendMessage', { message, configuration, metadata: request.metadata }, {});
  } catch (error) {
    throw upstream.explain(error);
  }
}
