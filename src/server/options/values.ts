/** Schemas for single options. A file or an environment variable gives every value as text. */
import * as z from 'zod';
import { messageOf } from '../../protocol/errors.ts';
import { millisecondsOf } from '../../support/duration.ts';

export const text = z.string().min(1, { error: 'must not be empty' });

export const flag = z.preprocess(
  (value) =>
    typeof value === 'string' && /^(true|false)$/i.test(value) ? value.toLowerCase() === 'true' : value,
  z.boolean({ error: 'expected true or false' }),
);

export const httpUrl = z.url({ protocol: /^https?$/, error: 'expected an http:// or https:// URL' });

/** Trimmed, since a secret that was read from a file often ends in a newline. */
export const secret = z
  .string()
  .trim()
  .regex(/^[!-~]+$/, { error: 'must be printable ASCII with no spaces, and not empty' });

/** One value may stand for a list of one. */
export function oneOrMany<Item extends z.ZodType>(item: Item) {
  return z.union([z.array(item).min(1, { error: 'must not be empty' }), item.transform((one) => [one])], {
    error: ({ input }) => (input === undefined ? 'is required' : undefined),
  });
}

/** A feature that is on by default: `false` turns it off, and an object sets it up. */
export function orOff<Settings extends z.ZodType>(settings: Settings) {
  const either = z.union([z.literal(false), settings], { error: 'expected false, or settings' });
  return z
    .preprocess((value) => {
      const on = value === undefined || flag.safeParse(value).data;
      return on === undefined ? value : on && {};
    }, either)
    .prefault({} as never);
}

/** Gives milliseconds. */
export const duration = z.union([z.number(), z.string()]).transform((given, context) => {
  try {
    return millisecondsOf(given, 'it');
  } catch (error) {
    context.addIssue({ code: 'custom', message: messageOf(error) });
    return z.NEVER;
  }
});
