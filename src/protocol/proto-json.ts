/** Schemas that read every legal ProtoJSON spelling of a value and give the canonical one. */
import * as z from 'zod';
import { isRecord } from '../support/json.ts';
import type { Metadata } from './types.ts';

export function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}

function isUnset(value: unknown): boolean {
  return (
    value === undefined || value === null || value === '' || (Array.isArray(value) && value.length === 0)
  );
}

/**
 * A protobuf message. Fields go by either spelling, unknown ones are dropped, and an empty value
 * counts as absent unless `isSet` has another rule for that field.
 */
export function protoMessage<Shape extends z.ZodRawShape>(
  shape: Shape,
  isSet: { [Name in keyof Shape]?: (value: unknown) => boolean } = {},
) {
  const fields = Object.keys(shape).map((name) => ({ name, snake: snakeCase(name), isSet: isSet[name] }));
  return z.preprocess((input) => {
    if (!isRecord(input)) return input;
    const known: Metadata = {};
    for (const field of fields) {
      const value = input[field.name] ?? input[field.snake];
      if (field.isSet ? field.isSet(value) : !isUnset(value)) known[field.name] = value;
    }
    return known;
  }, z.object(shape));
}

/** Checks that exactly one member of a protobuf `oneof` is set. */
export function exactlyOneOf(...names: string[]) {
  return z.refine<Metadata>((value) => names.filter((name) => value[name] !== undefined).length === 1, {
    error: `must have exactly one of ${names.join(', ')}`,
  });
}

/** Passed through untouched: its keys are the user's own. */
export const struct = z.custom<Metadata>(isRecord, { error: 'expected an object' });

/** Reports one error for the whole list, however many of its items are bad. */
export const stringList = z.custom<string[]>(
  (value) => Array.isArray(value) && value.every((item) => typeof item === 'string'),
  { error: 'expected a list of strings' },
);

export const bool = z.preprocess(
  (value) => (value === 'true' || value === 'false' ? value === 'true' : value),
  z.boolean(),
);

export function int32(min: number, max = 2 ** 31 - 1) {
  const error =
    max === 2 ** 31 - 1 ? `a whole number, ${min} or more` : `a whole number from ${min} to ${max}`;
  return z.preprocess(
    (value) =>
      typeof value === 'string' && /^-?\d+(\.\d+)?([eE][+-]?\d+)?$/.test(value) ? Number(value) : value,
    z
      .int({ error: `expected ${error}` })
      .min(min)
      .max(max),
  );
}

const INT64_ERROR = 'expected a whole number, 0 or more';

/** An int64 that is not negative, as text. */
export const uint63 = z
  .union([z.string(), z.int().transform(String)], { error: INT64_ERROR })
  .refine((text) => /^\d{1,19}$/.test(text) && BigInt(text) < 2n ** 63n, { error: INT64_ERROR, abort: true })
  .transform((text) => String(BigInt(text)));

/** Turns a known enum number into its name, and leaves any other value as it is. */
export function enumName(names: readonly string[], value: unknown): unknown {
  const number = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
  return typeof number === 'number' ? (names[number] ?? number) : value;
}

/** Standard or URL-safe base64, padded or not, to standard and padded. */
export const bytes = z.string({ error: 'expected base64 text' }).transform((text, context) => {
  const digits = text.replace(/={1,2}$/, '');
  if (/[^\w+/-]/.test(digits) || digits.length % 4 === 1) {
    context.addIssue({ code: 'custom', message: 'expected base64 text' });
  }
  return digits
    .replaceAll('-', '+')
    .replaceAll('_', '/')
    .padEnd(Math.ceil(digits.length / 4) * 4, '=');
});

const CANONICAL_TIME = /:\d\d\.\d{3}Z$/;

/** RFC 3339 with any offset and precision, to UTC with milliseconds. */
export const timestamp = z.iso
  .datetime({ offset: true, error: 'expected a timestamp with a zone, such as 2026-02-03T16:00:00Z' })
  .transform((text) => (CANONICAL_TIME.test(text) ? text : new Date(text).toISOString()));
