/** An agent's JSON Schemas, in the forms that MCP takes. */
import type { ElicitRequestFormParams } from '@modelcontextprotocol/server';
import * as z from 'zod';
import type { JsonSchema } from '../protocol/schemas-extension.ts';
import { isRecord } from '../support/json.ts';
import { oneLine } from './describe.ts';

const MAX_SCHEMA_LENGTH = 32 * 1024;

export const isObjectSchema = ({ type }: JsonSchema) => type === 'object';

/** A model reads a schema's descriptions, so they are cleaned like a card's. Gives nothing for a schema that is too large. */
export function cleanSchema(schema: JsonSchema | undefined): JsonSchema | undefined {
  if (!schema) return undefined;
  // Without a dialect's name the schema also suits a host that validates by draft 7.
  const { $schema: _dialect, ...rest } = schema;
  const text = JSON.stringify(rest, (key, value) =>
    (key === 'description' || key === 'title') && typeof value === 'string' ? oneLine(value, 500) : value,
  );
  return text.length > MAX_SCHEMA_LENGTH ? undefined : JSON.parse(text);
}

/** A tool's arguments and result must be objects, so any other value goes in the field `name`. */
export function asObjectSchema(schema: JsonSchema, name: string): JsonSchema {
  if (isObjectSchema(schema)) return schema;
  const moved = JSON.stringify(schema, (key, value) =>
    key === '$ref' && typeof value === 'string' ? value.replace(/^#(?=\/|$)/, `#/properties/${name}`) : value,
  );
  return { type: 'object', properties: { [name]: JSON.parse(moved) }, required: [name] };
}

const labels = { title: z.string().optional(), description: z.string().optional() };
const choices = z.object({ type: z.literal('string').default('string'), enum: z.array(z.string()) });
const optionalNumber = z.number().optional();

/** The fields that a form can show. Keywords that it lacks are dropped, and the agent checks those. */
const formField = z.union([
  choices.extend({ ...labels, default: z.string().optional() }),
  z.object({
    type: z.literal('string'),
    ...labels,
    minLength: optionalNumber,
    maxLength: optionalNumber,
    format: z.enum(['email', 'uri', 'date', 'date-time']).optional().catch(undefined),
    default: z.string().optional(),
  }),
  z.object({
    type: z.enum(['number', 'integer']),
    ...labels,
    minimum: optionalNumber,
    maximum: optionalNumber,
    default: optionalNumber,
  }),
  z.object({ type: z.literal('boolean'), ...labels, default: z.boolean().optional() }),
  z.object({
    type: z.literal('array'),
    ...labels,
    items: choices,
    minItems: optionalNumber,
    maxItems: optionalNumber,
  }),
]);

const formSchema = z.object({
  type: z.literal('object'),
  properties: z.record(z.string(), formField),
  required: z.array(z.string()).optional(),
});

/** Gives nothing for a schema that a form cannot show, such as one with a nested object. */
export function asFormSchema(schema: JsonSchema): ElicitRequestFormParams['requestedSchema'] | undefined {
  const cleaned = cleanSchema(schema);
  const { data } = formSchema.safeParse(isRecord(cleaned) && asObjectSchema(cleaned, 'answer'));
  return data as ElicitRequestFormParams['requestedSchema'] | undefined;
}
