import { A2AError, hasReason } from '../../protocol/errors.ts';
import type { CallContext, RequestOf } from '../../protocol/service.ts';
import { describeState, isInterrupted, isTerminal } from '../../protocol/task-state.ts';
import type { TaskReads } from '../../runtime/driver.ts';
import type { TaskHead } from '../../store/task-store.ts';
import { readLink } from './link.ts';
import type { Upstream } from './upstream.ts';
import { forLog } from './upstream-errors.ts';

/** Some agents never answer a cancel that they do not act on. */
const CANCEL_TIMEOUT_MS = 10_000;

/** Returns only if no work goes on upstream for this task, or the upstream has agreed to stop it. */
export async function cancelUpstream(
  upstream: Upstream,
  store: TaskReads,
  { head, request, context }: { head: TaskHead; request: RequestOf<'CancelTask'>; context: CallContext },
): Promise<void> {
  const link = await readLink(store, head.id);
  if (!link)
    throw new A2AError('UNAVAILABLE', 'The upstream agent has not acknowledged the task yet', {
      retryAfterSeconds: 1,
    });
  const [remote, id] = [upstream.for(context, link.url), link.taskId];
  const bounded = () => ({ signal: AbortSignal.timeout(CANCEL_TIMEOUT_MS) });
  let refusal: unknown;
  const outcome = await remote
    .ready()
    .then(() => remote.call('CancelTask', { id, metadata: request.metadata }, bounded()))
    .catch((error) => {
      // SDKs give -32603 and others for a finished task, so the task itself is asked.
      refusal = error;
      return hasReason(error, 'UNREACHABLE') || hasReason(error, 'UNTRUSTED_CARD')
        ? Promise.reject(error)
        : remote.call('GetTask', { id }, bounded());
    })
    .catch((error) => {
      if (hasReason(error, 'TASK_NOT_FOUND') || isInterrupted(head.state)) return undefined;
      throw upstream.explain(error instanceof DOMException ? new A2AError('TIMEOUT', error.message) : error);
    });
  const state = outcome?.status.state ?? 'TASK_STATE_CANCELED';
  if (state === 'TASK_STATE_CANCELED' || isInterrupted(state)) return;
  if (isTerminal(state))
    throw new A2AError('TASK_NOT_CANCELABLE', `The task is ${describeState(state)} and cannot be canceled`);
  if (refusal)
    throw new A2AError('TASK_NOT_CANCELABLE', 'The upstream agent would not cancel the task', {
      cause: forLog(refusal),
    });
}
