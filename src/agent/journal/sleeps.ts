import parseDuration, { type StringValue } from 'ms';
import { suspend } from './questions.ts';
import type { AgentRun } from './run.ts';

/** Milliseconds, or text such as `90s`, `2h` or `7 days`. */
export type Duration = number | string;

const CENTURY_MS = 100 * 365 * 24 * 3600_000;

export function millisecondsOf(duration: Duration, what: string): number {
  const ms =
    typeof duration === 'string' && duration.trim()
      ? parseDuration(duration.trim() as StringValue)
      : duration;
  if (typeof ms === 'number' && ms >= 0 && ms <= CENTURY_MS) return Math.ceil(ms);
  throw new TypeError(`${what} takes milliseconds, or text such as "90s" or "2h"`);
}

/** Goes on if the time is up. Otherwise ends the turn, and leaves a lease that lapses then. */
export async function sleepFor(run: AgentRun, name: string, ms: number): Promise<void> {
  const slot = run.memory.slot('sleep', name);
  const until = slot.recorded?.until ?? Date.now() + ms;
  if (!slot.recorded) run.turn.writer.remember(slot.memo({ until }));
  // Waking is recorded apart, so that it has its own place in the order of results.
  const woke = run.memory.slot('woke', name);
  if (run.unwinding && !woke.recorded) return suspend();
  if (woke.recorded || (slot.recorded && until <= Date.now())) {
    if (!woke.recorded) run.turn.writer.remember(woke.memo({}));
    return run.memory.inOrder(woke);
  }
  run.wakeAt = Math.min(run.wakeAt ?? until, until);
  run.pause();
  return suspend();
}
