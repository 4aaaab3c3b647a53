import parseDuration, { type StringValue } from 'ms';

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

/** The delay before the next try at something that began at `since`: a quarter of the time so far, within limits. */
export function backoffMs(since: number, leastMs: number, mostMs: number): number {
  return Math.ceil(Math.min(Math.max((Date.now() - since) / 4, leastMs), mostMs));
}
