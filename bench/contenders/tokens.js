/** Stands in for a model. A token has four digits for the time at which it was due and two for its place, in base 36. */
export const TOKEN_BYTES = 6;
export const PACE_MS = 20;

const TIMES = 36 ** 4;
const digits = (number, length) => (number % 36 ** length).toString(36).padStart(length, '0');

/** A reader that falls behind gets the overdue tokens at once, as it would from a socket, and their delay counts. */
export async function* pacedTokens(count) {
  const start = Date.now();
  for (let index = 0; index < count; index++) {
    const due = start + index * PACE_MS;
    if (due > Date.now()) await new Promise((resolve) => setTimeout(resolve, due - Date.now()));
    yield digits(due, 4) + digits(index, 2);
  }
}

export const indexOf = (text, at) => Number.parseInt(text.slice(at + 4, at + 6), 36);

/** A timer may fire a millisecond early. */
export const ageOf = (text, at, now) => ((now + 1 - Number.parseInt(text.slice(at, at + 4), 36)) % TIMES) - 1;
