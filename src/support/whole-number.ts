import * as z from 'zod';

/** A schema that also accepts the number as text, as in a query or an environment variable. */
export function wholeNumber(min: number, max = 2 ** 31 - 1) {
  return z.preprocess(
    (value) => (typeof value === 'string' && /^\s*\d+(\.0+)?\s*$/.test(value) ? Number(value) : value),
    z
      .int({ error: `expected a whole number from ${min} to ${max}` })
      .min(min)
      .max(max),
  );
}
