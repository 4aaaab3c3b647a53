/** The longest that a server holds a poll. Proxies often give up after 30 or 60 seconds. */
export const LONG_POLL_MS = 25_000;
