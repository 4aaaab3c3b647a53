import type { TransportOptions } from '../bindings/transport.ts';
import { type A2AError, hasReason, wasNotTaken } from '../protocol/errors.ts';
import { pause } from '../support/pause.ts';
import type { Remote } from './remote-agent.ts';

const FIRST_PAUSE_MS = 50;

/** The first pauses are short, since another replica may be there. They grow to what the server asked for. */
async function repeat<Result>(
  attempt: () => Promise<Result>,
  timeoutMs: number,
  { signal }: TransportOptions,
): Promise<Result> {
  let refusal: A2AError | undefined;
  let giveUpAt: number | undefined;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs *= 2) {
    try {
      return await attempt();
    } catch (error) {
      if (wasNotTaken(error)) refusal = error;
      // A server that was shutting down cannot be reached until it is back.
      else if (!refusal || !hasReason(error, 'UNREACHABLE')) throw error;
      giveUpAt ??= Date.now() + timeoutMs;
      const waitMs = Math.min(pauseMs, (refusal.retryAfterSeconds || 1) * 1000) * (1 + Math.random() / 2);
      if (Date.now() + waitMs >= giveUpAt) throw error;
      await pause(waitMs, signal);
    }
  }
}

/** The same agent, but a call that the server says it did not take is made again, for up to `timeoutMs`. */
export function repeatingUntaken(remote: Remote, timeoutMs: number): Remote {
  return {
    get interface() {
      return remote.interface;
    },
    call: (operation, request, options) =>
      repeat(() => remote.call(operation, request, options), timeoutMs, options),
    async *stream(operation, request, options) {
      const open = async () => {
        const events = remote.stream(operation, request, options);
        return { events, first: await events.next() };
      };
      const { events, first } = await repeat(open, timeoutMs, options);
      try {
        if (first.done) return;
        yield first.value;
        yield* events;
      } finally {
        await events.return(undefined);
      }
    },
  };
}
