import { A2AError, aboutTask } from '../../protocol/errors.ts';
import { failureEvent } from '../../protocol/events.ts';
import type { Message, StreamResponse, Task } from '../../protocol/types.ts';
import type { PendingSend } from '../../runtime/driver.ts';
import { earlierContext, inbound } from './outbound.ts';
import { asksAuthorization, type Relay } from './relay.ts';
import { wasRefused } from './upstream-errors.ts';

export const CUT_OFF =
  'The gateway stopped before the upstream agent acknowledged the task, so its work may or may not have been done.';

/** If the upstream may have acted, the task stays as FAILED, so that a retry joins it and is not sent again. */
async function failOpening({ turn, upstream }: Relay, send: PendingSend, error: unknown): Promise<void> {
  const details = aboutTask(turn.id);
  if (turn.over) return send.reject(new A2AError('UNAVAILABLE', CUT_OFF, { details }));
  const failure = upstream.explain(error);
  if (wasRefused(error)) return turn.discard().finally(() => send.reject(failure));
  const message = `${failure.message}. Its work may or may not have been done.`;
  await turn.end(failureEvent(turn, message));
  send.reject(new A2AError(failure.reason, message, { cause: failure.cause, details }));
}

/** Sends the opening message. If the upstream replies directly or refuses, there was never a task, and ours is discarded. */
export async function firstTurn(relay: Relay, send: PendingSend): Promise<void> {
  const { turn, store, mirror } = relay;
  const { url } = relay.upstream.settings;
  try {
    const contextId = send.continues ? await turn.withRetry(() => earlierContext(store, turn)) : undefined;
    const follower = await relay.send(turn.opening as Message, { contextId });
    const events = follower[Symbol.asyncIterator]();
    const first: StreamResponse = (await events.next()).value;
    if (first.message || asksAuthorization(first)) await events.return?.();
    if (first.message) {
      const { message } = await relay.files.inbound({ message: first.message });
      await turn.discard();
      return send.resolve({
        message: inbound(message, { contextId: turn.contextId }, relay.references),
      });
    }
    const theirs = follower.task as Task;
    relay.remember({ url, taskId: theirs.id, contextId: theirs.contextId });
    mirror.acknowledge(send, theirs.metadata && relay.upstream.concealer.json(theirs.metadata));
    mirror.apply(await relay.files.inbound(first));
    await relay.follow(follower);
  } catch (error) {
    await (relay.link ? relay.recover(error) : failOpening(relay, send, error));
  }
}
