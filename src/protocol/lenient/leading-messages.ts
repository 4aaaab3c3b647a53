import { pause } from '../../support/pause.ts';
import { hasReason } from '../errors.ts';
import type { Message, StreamResponse } from '../types.ts';
import { joinMessages } from './join-messages.ts';

/** A stream should close after a direct reply. If it is cut, or stays silent for this long, the reply is whole all the same. */
const LONE_MESSAGE_MS = 2000;

/**
 * A stream that begins with a Message has no task, and ends there. Some agents go on, with more Messages or with
 * the task that the first one names. This gives one whole reply, or else the task and then its Messages.
 */
export async function* withLeadingMessages(
  source: AsyncIterable<StreamResponse>,
): AsyncGenerator<StreamResponse> {
  const events = source[Symbol.asyncIterator]();
  const held: Message[] = [];
  let isSilent = false;
  try {
    let next = await events.next();
    while (next.value?.message?.taskId !== undefined || (held.length > 0 && next.value?.message)) {
      held.push(next.value.message);
      const arrived = new AbortController();
      const silence = held.length === 1 ? [pause(LONE_MESSAGE_MS, arrived.signal)] : [];
      const following = await Promise.race([events.next(), ...silence])
        .catch((error) =>
          held.length === 1 && hasReason(error, 'CONNECTION_LOST') ? undefined : Promise.reject(error),
        )
        .finally(() => arrived.abort());
      isSilent = !following;
      next = following ?? { done: true, value: undefined };
    }
    const [first] = held;
    // Some agents begin by echoing their caller.
    const said = held.filter(({ role }) => role === 'ROLE_AGENT');
    if (first && next.done) return yield { message: joinMessages(said.length > 0 ? said : held) };
    if (first) {
      yield {
        task: {
          id: first.taskId as string,
          contextId: first.contextId,
          status: { state: 'TASK_STATE_WORKING' },
        },
      };
      for (const message of held) yield { message };
    }
    for (; !next.done; next = await events.next()) yield next.value;
  } finally {
    // A source that still waits for an event closes only once that wait is over.
    const closed = events.return?.();
    if (isSilent) closed?.catch(() => {});
    else await closed;
  }
}
