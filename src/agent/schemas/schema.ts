/** The user's schemas, of any library that implements Standard Schema. */
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import * as z from 'zod';
import type { FieldViolation } from '../../protocol/errors.ts';
import type { JsonSchema } from '../../protocol/schemas-extension.ts';
import { fieldPath, MAX_REPORTED } from '../../protocol/violations.ts';
import { throughJson } from '../../support/json.ts';
import { shorten } from '../../support/text.ts';

export type Schema = StandardSchemaV1;

export type Checked = { value: unknown; violations?: undefined } | { violations: FieldViolation[] };

const MAX_DESCRIPTION_LENGTH = 200;

export const standardSchema = z.custom<Schema>(
  (value) => typeof Object(value)['~standard']?.validate === 'function',
  { error: 'expected a Standard Schema, such as one made with zod, Valibot or ArkType' },
);

/** `at` is the path of the value itself. */
export async function validate(schema: Schema, value: unknown, at: PropertyKey[] = []): Promise<Checked> {
  const result = await schema['~standard'].validate(value);
  if (!result.issues) return { value: result.value };
  // Some libraries give a subclass of Array, which `map` would keep.
  const violations = Array.from(result.issues.slice(0, MAX_REPORTED), ({ path = [], message }) => ({
    field: fieldPath([...at, ...Array.from(path, (step) => (typeof step === 'object' ? step.key : step))]),
    description: shorten(message, MAX_DESCRIPTION_LENGTH),
  }));
  return { violations };
}

function convert(schema: Schema, side: 'input' | 'output'): JsonSchema | undefined {
  // What JSON Schema cannot say, such as a Date or a custom check, is left open. Each library has its own option for that.
  const libraryOptions = {
    unrepresentable: 'any',
    errorMode: 'ignore',
    fallback: ({ base }: { base: object }) => base,
  };
  const converter = (schema['~standard'] as Partial<StandardJSONSchemaV1.Props>).jsonSchema;
  if (converter) return converter[side]({ target: 'draft-2020-12', libraryOptions });
  // zod/mini and early releases of zod 4 have no converter of their own.
  return '_zod' in schema
    ? z.toJSONSchema(schema as z.ZodType, { io: side, unrepresentable: 'any' })
    : undefined;
}

/** Gives nothing if the schema's library cannot write JSON Schema. */
export function jsonSchemaOf(schema: Schema, side: 'input' | 'output'): JsonSchema | undefined {
  return throughJson(convert(schema, side));
}
