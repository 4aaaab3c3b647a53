let [lastMs, lastText] = [0, ''];

/** The current time as an ISO timestamp. It is cached, because formatting is expensive on a busy server. */
export function timestampNow(): string {
  const now = Date.now();
  if (now !== lastMs) [lastMs, lastText] = [now, new Date(now).toISOString()];
  return lastText;
}
