import { A2AError, aboutTask } from '../../protocol/errors.ts';
import type { StreamResponse, Task } from '../../protocol/types.ts';
import { failureEvent } from '../../runtime/log/events.ts';
import type { Opening } from '../../runtime/service/provisional-intake.ts';
import { earlierContext, inbound } from './outbound.ts';
import { asksAuthorization, type Relay } from './relay.ts';
import { wasRefused } from './upstream-errors.ts';

export const CUT_OFF =
  'The gateway stopped before the upstream agent acknowledged the task, so its work may or may not have been done.';

/** If the upstream may have acted, the task stays as FAILED, so that a retry joins it and is not sent again. */
async function failOpening({ turn, upstream }: Relay, opening: Opening, error: unknown): Promise<void> {
  const details = aboutTask(turn.id);
  if (turn.over) return opening.reject(new A2AError('UNAVAILABLE', CUT_OFF, { details }));
  const failure = upstream.explain(error);
  if (wasRefused(error)) return turn.discard().finally(() => opening.reject(failure));
  const message = `${failure.message}. Its work may or may not have been done.`;
  await turn.end(failureEvent(turn, message));
  opening.reject(new A2AError(failure.reason, message, { cause: failure.cause, details }));
}

/** Sends the opening message. If the upstream replies directly or refuses, there was never a task, and ours is discarded. */
export async function firstTurn(relay: Relay, opening: Opening): Promise<void> {
  const { turn, facts, mirror } = relay;
  const ours = { ...facts.scope, id: turn.id, contextId: turn.contextId };
  const { url } = relay.upstream.settings;
  try {
    const contextId = opening.continues
      ? await turn.persist(() => earlierContext(facts.store, ours))
      : undefined;
    const follower = await relay.send(facts.message, { contextId });
    const events = follower[Symbol.asyncIterator]();
    const first: StreamResponse = (await events.next()).value;
    if (first.message || asksAuthorization(first)) await events.return?.();
    if (first.message) {
      await turn.discard();
      return opening.resolve({
        message: inbound(first.message, { contextId: turn.contextId }, relay.references),
      });
    }
    const theirs = follower.task as Task;
    relay.remember({ url, taskId: theirs.id, contextId: theirs.contextId });
    mirror.acknowledge(opening, theirs.metadata && relay.upstream.concealer.json(theirs.metadata));
    mirror.apply(first);
    await relay.follow(follower);
  } catch (error) {
    await (relay.link ? relay.recover(error) : failOpening(relay, opening, error));
  }
}
