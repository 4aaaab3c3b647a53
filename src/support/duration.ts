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

/** A moment in epoch milliseconds. Text is an ISO 8601 time, or how long ago, such as `7 days`. */
export function timeOf(time: Date | number | string | undefined, what: string): number | undefined {
  if (time === undefined) return undefined;
  const isAgo = typeof time === 'string' && !/^\s*\d{4}-\d\d/.test(time);
  const ms = isAgo
    ? Date.now() - (/[a-z]/i.test(time) ? parseDuration(time.trim() as StringValue) : Number.NaN)
    : new Date(time).getTime();
  if (Number.isFinite(ms)) return Math.floor(ms);
  throw new TypeError(`${what} takes a time such as 2026-01-31T09:00Z, or how long ago, such as "7 days"`);
}

/** The same moment as ISO 8601 text. */
export function timestampOf(time: string | undefined, what: string): string | undefined {
  const ms = timeOf(time, what);
  return ms === undefined ? undefined : new Date(ms).toISOString();
}
