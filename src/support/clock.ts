let [lastMs, lastText] = [0, ''];

/** The time as a timestamp. Formatting is dear, and a busy server asks several times a millisecond. */
export function timestampNow(): string {
  const now = Date.now();
  if (now !== lastMs) [lastMs, lastText] = [now, new Date(now).toISOString()];
  return lastText;
}
