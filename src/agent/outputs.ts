/** Checks what an agent hands over, and copies it, so that only canonical 1.0 reaches the log. */
import * as z from 'zod';
import { describeViolations } from '../protocol/errors.ts';
import { id, part } from '../protocol/object-schemas.ts';
import { stringList, struct } from '../protocol/proto-json.ts';
import type { Part } from '../protocol/types.ts';
import { violationsOf } from '../protocol/violations.ts';
import { type Duration, millisecondsOf } from '../support/duration.ts';
import { isRecord, throughJson } from '../support/json.ts';

const parts = z
  .array(part, { error: 'expected a list of parts' })
  .min(1, { error: 'needs at least one part' });

const artifact = z.strictObject({
  artifactId: id.min(1).optional(),
  name: z.string().optional(),
  description: z.string().optional(),
  parts,
  metadata: struct.optional(),
  extensions: stringList.optional(),
});

function checked<Output>(schema: z.ZodType<Output>, value: unknown, what: string): Output {
  return checkedAsIs(schema, throughJson(value), what);
}

export function checkedAsIs<Output>(schema: z.ZodType<Output>, value: unknown, what: string): Output {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new TypeError(`Invalid ${what}: ${describeViolations(violationsOf(result.error))}`);
}

export function toParts(content: unknown, what: string): Part[] {
  if (typeof content === 'string') return [{ text: content }];
  if (!Array.isArray(content)) throw new TypeError(`Invalid ${what}: expected a string or a list of parts`);
  return checked(parts, content, what);
}

export function toChunk(chunk: unknown): Part {
  return typeof chunk === 'string' ? { text: chunk } : checked(part, chunk, 'chunk');
}

export function toArtifact(value: unknown): z.output<typeof artifact> {
  // An artifact that another agent gave in A2A 1.1 has its place in that agent's task.
  const ours =
    isRecord(value) && ('startGeneration' in value || 'role' in value)
      ? { ...value, startGeneration: undefined, endGeneration: undefined, role: undefined }
      : value;
  return checked(artifact, ours, 'artifact');
}

/** What `task.stream` resolves to. It is an artifact already, so returning it from `run` adds no other. */
export class Streamed {
  readonly text: string;
  declare readonly value: unknown;

  constructor(text: string, value: unknown) {
    this.text = text;
    if (value !== undefined) this.value = value;
  }
}

const inArtifacts = new WeakSet<object>();

/** For the part that `task.file` resolves to, which `run` may return in the same way. */
export function markAsArtifact(part: Part): Part {
  inArtifacts.add(part);
  return part;
}

/** What `run` returned, as the part of an artifact. */
export function toResultPart(returned: unknown): Part | undefined {
  if (returned === undefined || returned === null || returned instanceof Streamed) return undefined;
  if (inArtifacts.has(returned)) return undefined;
  if (typeof returned === 'string') return { text: returned };
  if (
    isRecord(returned) &&
    (Symbol.asyncIterator in returned || ('next' in returned && Symbol.iterator in returned))
  ) {
    throw new TypeError('run returned an iterator: pass it to task.stream(name, chunks) instead');
  }
  return toChunk({ data: returned });
}

export function checkName(name: unknown, method: string): void {
  if (typeof name !== 'string' || name === '') {
    throw new TypeError(`task.${method} takes a name as its first argument`);
  }
}

export function functionSchema<Fn>() {
  return z.custom<Fn>((value) => typeof value === 'function', { error: 'expected a function' });
}

export function timeoutMsOf(timeout: unknown, method: string): number | undefined {
  return timeout === undefined
    ? undefined
    : millisecondsOf(timeout as Duration, `The timeout of task.${method}`);
}
