/** An error goes through the journal as JSON, and is rebuilt from that in every turn, the first included. */
import { messageOf } from '../../protocol/errors.ts';
import { shorten } from '../../support/text.ts';

export interface ErrorRecord {
  name: string;
  message: string;
  /** Where it was thrown, for the log and the operator. */
  stack?: string;
  /** The built-in class that it extends, other than Error. */
  base?: keyof typeof BUILT_IN;
  fields?: Record<string, unknown>;
  /** Fields that hold an error or a list of errors, such as `cause`. */
  errors?: Record<string, ErrorRecord | ErrorRecord[]>;
  /** Fields under `Symbol.for` keys, by which libraries recognize their own errors. */
  symbols?: Record<string, unknown>;
}

const BUILT_IN = { TypeError, RangeError, SyntaxError, ReferenceError, URIError };
const MAX_NESTED_ERRORS = 20;
const MAX_STACK_LENGTH = 4000;
const MAX_FIELD_DEPTH = 8;
const MAX_FIELD_LENGTH = 64 * 1024;

/** The errors of HTTP libraries carry whole requests, and the store must not hold their credentials. */
const CREDENTIAL = /authorization|^auth$|cookie|api[-_]?key|secret|password|token$/i;

const isScalar = (value: unknown) => value === null || ['string', 'number', 'boolean'].includes(typeof value);

/** Plain data alone: an instance of a class, such as a socket or a request, is left out. */
function plainCopy(value: unknown, budget: { length: number }, depth = 0): unknown {
  budget.length -= typeof value === 'string' ? value.length : 8;
  if (isScalar(value)) return value;
  if (typeof value !== 'object' || depth >= MAX_FIELD_DEPTH || budget.length < 0) return undefined;
  if (Array.isArray(value)) return value.map((item) => plainCopy(item, budget, depth + 1));
  if (![Object.prototype, null].includes(Object.getPrototypeOf(value))) return undefined;
  const kept = Object.entries(value as object).filter(([key]) => !CREDENTIAL.test(key));
  return Object.fromEntries(kept.map(([key, item]) => [key, plainCopy(item, budget, depth + 1)]));
}

function describe(error: unknown, room: { errors: number }): ErrorRecord {
  room.errors--;
  const record: ErrorRecord = {
    name: error instanceof Error ? error.name : 'Error',
    message: messageOf(error),
  };
  if (typeof error !== 'object' || error === null) return record;
  if (error instanceof Error && error.stack) record.stack = shorten(error.stack, MAX_STACK_LENGTH);
  record.base = (Object.keys(BUILT_IN) as (keyof typeof BUILT_IN)[]).find(
    (name) => error instanceof BUILT_IN[name],
  );
  for (const key of new Set([...Object.keys(error), 'cause', 'errors'])) {
    const value = Reflect.get(error, key);
    const nested = [value].flat();
    if (key === 'name' || key === 'message' || key === 'stack' || value === undefined) continue;
    if (nested.length > 0 && nested.every((item) => item instanceof Error)) {
      const records = nested.flatMap((item) => (room.errors > 0 ? describe(item, room) : []));
      if (records[0])
        record.errors = { ...record.errors, [key]: Array.isArray(value) ? records : records[0] };
      continue;
    }
    const budget = { length: MAX_FIELD_LENGTH };
    const copy = plainCopy(value, budget);
    if (isScalar(value) || (budget.length >= 0 && !CREDENTIAL.test(key)))
      record.fields = { ...record.fields, [key]: copy };
  }
  for (const symbol of Object.getOwnPropertySymbols(error)) {
    const [key, value] = [Symbol.keyFor(symbol), Reflect.get(error, symbol)];
    if (key !== undefined && isScalar(value)) record.symbols = { ...record.symbols, [key]: value };
  }
  return record;
}

export function recordError(error: unknown): ErrorRecord {
  return JSON.parse(JSON.stringify(describe(error, { errors: MAX_NESTED_ERRORS })));
}

export function rebuildError({
  name,
  message,
  stack,
  base,
  fields,
  errors = {},
  symbols = {},
}: ErrorRecord): Error {
  const error = Object.assign(new (base ? BUILT_IN[base] : Error)(message), structuredClone(fields), {
    name,
  });
  if (stack !== undefined) error.stack = stack;
  for (const [key, nested] of Object.entries(errors))
    Reflect.set(error, key, Array.isArray(nested) ? nested.map(rebuildError) : rebuildError(nested));
  for (const [key, value] of Object.entries(symbols))
    Object.defineProperty(error, Symbol.for(key), { value });
  return error;
}
