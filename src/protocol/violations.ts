import type { z } from 'zod';
import { type FieldViolation, invalidParams, quote } from './errors.ts';

export const MAX_REPORTED = 10;

/** `['skills', 0, 'id']` as `skills[0].id`. */
export function fieldPath(path: readonly PropertyKey[]): string {
  return path
    .map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index ? '.' : ''}${String(key)}`))
    .join('');
}

/** Keeps the alternatives of a union whose type matches that of the value. */
function plausible(alternatives: z.core.$ZodIssue[][]): z.core.$ZodIssue[][] {
  const isOtherType = ({ path, code }: z.core.$ZodIssue) =>
    path.length === 0 && (code === 'invalid_type' || code === 'invalid_value');
  return alternatives.filter((issues) => !issues.some(isOtherType));
}

function violationsOfIssue(issue: z.core.$ZodIssue, parent: readonly PropertyKey[]): FieldViolation[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => ({ field: fieldPath(path), description: `unknown key ${quote(key)}` }));
  }
  if (issue.code === 'invalid_union') {
    const [meant] = plausible(issue.errors);
    if (meant) return meant.flatMap((inner) => violationsOfIssue(inner, path));
  }
  const description = issue.message.endsWith('received undefined')
    ? 'is required'
    : issue.message.replace(/^Invalid (input|option): /, '');
  return [{ field: fieldPath(path), description }];
}

/** A schema's errors, each naming its field. They never quote a value, which may be a secret. */
export function violationsOf(error: z.ZodError): FieldViolation[] {
  return error.issues
    .slice(0, MAX_REPORTED)
    .flatMap((issue) => violationsOfIssue(issue, []))
    .slice(0, MAX_REPORTED);
}

/** Throws INVALID_PARAMS, which names each field that is wrong. */
export function parseParams<Output>(schema: z.ZodType<Output>, params: unknown): Output {
  const result = schema.safeParse(params);
  if (result.success) return result.data;
  throw invalidParams(...violationsOf(result.error));
}
