/** The optional extension that carries JSON Schemas: a skill's on the card, and a question's in its message. */
import { isRecord } from '../support/json.ts';
import { shorten } from '../support/text.ts';
import type { AgentCard, AgentExtension } from './card-types.ts';
import { CONFIRMATION_SCHEMA, confirmationsIn } from './lenient/confirmations.ts';
import type { Message, Metadata } from './types.ts';

const SCHEMAS_EXTENSION = 'urn:tasuki:extension:schemas:v1';

export type JsonSchema = Metadata;

export interface SkillSchemas {
  input?: JsonSchema;
  output?: JsonSchema;
}

export function schemasExtension(skills: { id: string; schemas?: SkillSchemas }[]): AgentExtension {
  const typed = skills.flatMap(({ id, schemas }) => (schemas ? [[id, schemas]] : []));
  return {
    uri: SCHEMAS_EXTENSION,
    description: 'Skills and questions may have JSON Schemas. Send a value as a data part.',
    ...(typed.length > 0 && { params: { skills: Object.fromEntries(typed) } }),
  };
}

const fieldOf = (holder: unknown, key: string) => {
  const value = isRecord(holder) && Object.hasOwn(holder, key) ? holder[key] : undefined;
  return isRecord(value) ? value : undefined;
};

export function skillSchemasOf(
  { capabilities }: Pick<AgentCard, 'capabilities'>,
  skillId: string,
): SkillSchemas {
  const params = capabilities.extensions?.find(({ uri }) => uri === SCHEMAS_EXTENSION)?.params;
  const schemas = fieldOf(fieldOf(params, 'skills'), skillId);
  return { input: fieldOf(schemas, 'input'), output: fieldOf(schemas, 'output') };
}

/** The schema that the answer to this question must fit, if it has one. */
export function answerSchemaOf(question: Message | undefined): JsonSchema | undefined {
  if (confirmationsIn(question).length > 0) return CONFIRMATION_SCHEMA;
  return fieldOf(fieldOf(question?.metadata, SCHEMAS_EXTENSION), 'schema');
}

export function withAnswerSchema(question: Message, schema: JsonSchema | undefined): Message {
  if (!schema) return question;
  const metadata = { ...question.metadata, [SCHEMAS_EXTENSION]: { schema } };
  return { ...question, extensions: [SCHEMAS_EXTENSION], metadata };
}

const MAX_OUTLINE_LENGTH = 500;
const MAX_OUTLINE_DEPTH = 3;

function outline(schema: unknown, depth: number): string {
  if (!isRecord(schema) || depth > MAX_OUTLINE_DEPTH) return '…';
  const { type, properties, required, items, anyOf = schema.oneOf, format } = schema;
  const choices = 'const' in schema ? [schema.const] : schema.enum;
  if (Array.isArray(choices)) return choices.map((choice) => JSON.stringify(choice)).join(' | ');
  if (Array.isArray(anyOf)) return anyOf.map((one) => outline(one, depth + 1)).join(' | ');
  if (type === 'array') return `[${outline(items, depth + 1)}]`;
  if (!isRecord(properties)) return [format, type].find((name) => typeof name === 'string') ?? '…';
  const fields = Object.entries(properties).map(([name, field]) => {
    const mark = Array.isArray(required) && required.includes(name) ? '' : '?';
    return `${JSON.stringify(name)}${mark}: ${outline(field, depth + 1)}`;
  });
  return `{ ${fields.join(', ')} }`;
}

/** A schema in one line for a person, such as `{ "seats": integer, "class"?: "economy" | "business" }`. */
export function outlineOf(schema: JsonSchema): string {
  return shorten(outline(schema, 0), MAX_OUTLINE_LENGTH);
}
