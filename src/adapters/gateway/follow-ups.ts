import type { FileHost } from '../../files/files.ts';
import { isRetryable } from '../../protocol/errors.ts';
import { inReplyToOf, questionNotOpen } from '../../protocol/questions.ts';
import { isInterrupted } from '../../protocol/task-state.ts';
import type { Send, TaskReads } from '../../runtime/driver.ts';
import type { TaskHead } from '../../store/task-store.ts';
import { RelayedFiles } from './files.ts';
import { asksAnother, readLink } from './link.ts';
import { outbound } from './outbound.ts';
import type { Upstream } from './upstream.ts';

/** Enough of the history to hold the question that our task shows. */
const RECENT_MESSAGES = 10;

/**
 * Refuses an answer while the upstream is down, or if it names a question that the upstream has closed since our last poll.
 * Any other failure is left for the turn to put in the task's log.
 */
export async function checkAnswer(
  upstream: Upstream,
  store: TaskReads,
  { context, request }: Send,
  head: TaskHead,
): Promise<void> {
  const link = isInterrupted(head.state) && (await readLink(store, head.id));
  if (!link) return;
  const remote = upstream.for(context, link.url);
  const theirs = await remote
    .ready()
    .then(() => remote.call('GetTask', { id: link.taskId, historyLength: RECENT_MESSAGES }, {}))
    .catch((error) => (isRetryable(error) ? Promise.reject(upstream.explain(error)) : undefined));
  const inReplyTo = inReplyToOf(request.message);
  if (inReplyTo !== undefined && theirs && (!isInterrupted(theirs.status.state) || asksAnother(theirs, link)))
    throw questionNotOpen(inReplyTo);
}

/** Sends a message to a working task. Its effects arrive with the events that are already being mirrored. */
export async function forwardMessage(
  upstream: Upstream,
  store: TaskReads,
  host: FileHost,
  { request, context, input }: Send,
  head: TaskHead,
): Promise<void> {
  const link = await readLink(store, head.id);
  if (!link) return;
  const { message: given } = await outbound(store, head, request.message, link);
  const configuration = { acceptedOutputModes: input.acceptedOutputModes, returnImmediately: true };
  const remote = upstream.for(context, link.url);
  try {
    await remote.ready();
    const task = { agent: head.agent, owner: head.owner, taskId: head.id, signal: context.signal };
    const message = await new RelayedFiles(upstream, remote, host, task).outbound(given);
    await remote.call('SendMessage', { message, configuration, metadata: request.metadata }, {});
  } catch (error) {
    throw upstream.explain(error);
  }
}
