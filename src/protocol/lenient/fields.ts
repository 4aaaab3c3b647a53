/** Readers for fields that a caller can do without. Each gives `undefined` for a value that has no clear meaning. */
import { isRecord, scalarText } from '../../support/json.ts';
import { snakeCase } from '../proto-json.ts';
import type { Metadata } from '../types.ts';

const snakeNames = new Map<string, string>();

/** `name` comes from the source, and never from a peer. */
export function field(holder: Metadata, name: string): unknown {
  if (!snakeNames.has(name)) snakeNames.set(name, snakeCase(name));
  return holder[name] ?? holder[snakeNames.get(name) as string];
}

export const text = (value: unknown) => scalarText(value) || undefined;

export const record = (value: unknown) => (isRecord(value) ? value : undefined);

/** One item stands for a list of one. */
export const listOf = (value: unknown): unknown[] =>
  Array.isArray(value) ? value : value === undefined || value === null ? [] : [value];

export const texts = (value: unknown) => listOf(value).flatMap((item) => text(item) ?? []);

/** Anything else is passed on, for the validator to refuse or the caller to drop. */
export function flag(value: unknown): unknown {
  const word = scalarText(value);
  return /^(true|yes|1)$/i.test(word) ? true : /^(false|no|0)$/i.test(word) ? false : value;
}
