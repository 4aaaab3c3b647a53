/** A form for a JSON Schema. Each field holds text, which becomes a value only when it is sent. The agent checks the rest. */
import { messageOf } from '../../../protocol/errors.ts';
import type { JsonSchema } from '../../../protocol/schemas-extension.ts';
import { isRecord, scalarText } from '../../../support/json.ts';

const MAX_DEPTH = 3;
const MAX_FIELDS = 100;

export interface Field {
  /** Its place in the value. It is empty if the value is no object. */
  path: string[];
  label: string;
  description: string;
  /** A choice's text is its JSON. */
  kind: 'string' | 'date' | 'number' | 'choice' | 'json';
  choices: unknown[];
  isRequired: boolean;
  schema: JsonSchema;
}

export interface Form {
  /** Names the skill or the question. */
  key: string;
  fields: Field[];
}

/** By `idOf` the field. */
export type Texts = Record<string, string>;

export const idOf = ({ path }: Field) => JSON.stringify(path);

const valueAt = (value: unknown, path: string[]) =>
  path.reduce(
    (holder, key) => (isRecord(holder) && Object.hasOwn(holder, key) ? holder[key] : undefined),
    value,
  );

/** Follows a reference, and takes "this or null" for this. */
function resolved(given: unknown, root: JsonSchema): JsonSchema {
  const schema = isRecord(given) ? given : {};
  const { $ref, anyOf = schema.oneOf } = schema;
  const others = Array.isArray(anyOf) ? anyOf.filter((one) => one?.type !== 'null') : [];
  const inner =
    typeof $ref === 'string' ? valueAt(root, $ref.split('/').slice(1)) : others.length === 1 && others[0];
  return isRecord(inner) ? { ...inner, ...schema } : schema;
}

function choicesOf(schema: JsonSchema): unknown[] {
  const { type, anyOf = schema.oneOf } = schema;
  if (Array.isArray(schema.enum)) return schema.enum;
  if ('const' in schema) return [schema.const];
  if (Array.isArray(anyOf) && anyOf.every((one) => isRecord(one) && 'const' in one))
    return anyOf.map((one) => one.const);
  return type === 'boolean' ? [true, false] : [];
}

function kindOf({ type, format }: JsonSchema): Field['kind'] {
  const [only, another] = [type].flat().filter((name) => name !== 'null');
  if (another) return 'json';
  if (only === 'string') return format === 'date' ? 'date' : 'string';
  return only === 'number' || only === 'integer' ? 'number' : 'json';
}

function fieldsIn(
  given: unknown,
  root: JsonSchema,
  place: Pick<Field, 'path' | 'label' | 'isRequired'>,
): Field[] {
  const schema = resolved(given, root);
  const { properties, required } = schema;
  const names = isRecord(properties) ? Object.keys(properties) : [];
  if (names.length === 0 || names.length > MAX_FIELDS || place.path.length >= MAX_DEPTH) {
    const choices = choicesOf(schema);
    const kind = choices.length > 0 ? 'choice' : kindOf(schema);
    return [
      {
        ...place,
        label: place.label || 'Value',
        description: scalarText(schema.description),
        kind,
        choices,
        schema,
      },
    ];
  }
  return names.flatMap((name) => {
    const property = valueAt(properties, [name]);
    return fieldsIn(property, root, {
      path: [...place.path, name],
      label: [place.label, scalarText(valueAt(property, ['title'])) || name].filter(Boolean).join(' › '),
      isRequired: place.isRequired && Array.isArray(required) && required.includes(name),
    });
  });
}

export function formOf(key: string, schema: JsonSchema): Form {
  const whole = { path: [], label: '', isRequired: true };
  const fields = fieldsIn(schema, schema, whole);
  return { key, fields: fields.length > MAX_FIELDS ? fieldsIn({}, {}, whole) : fields };
}

/** Gives nothing for empty text. A number that would be sent as another is refused. */
export function parseData(text: string, what: string): unknown {
  try {
    return text.trim() === ''
      ? undefined
      : JSON.parse(text, (_key, value) => {
          if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
          throw new RangeError('A number this large would be rounded. Write it as a string');
        });
  } catch (error) {
    throw new Error(`${what} is not valid. ${messageOf(error)}`);
  }
}

function readField({ kind, label }: Field, text: string): unknown {
  if (kind === 'string' || kind === 'date') return text || undefined;
  if (kind !== 'number' || text.trim() === '') return parseData(text, label);
  const number = Number(text.normalize('NFKC'));
  if (!Number.isFinite(number)) throw new Error(`${label} must be a number`);
  return parseData(String(number), label);
}

/** With `isPartial`, a required field may be empty. */
export function valueIn({ fields }: Form, texts: Texts, { isPartial = false } = {}): unknown {
  // With no prototype, a field may have any name.
  const whole: Record<string, unknown> = Object.create(null);
  for (const field of fields) {
    const value = readField(field, texts[idOf(field)] ?? '');
    if (value === undefined && field.isRequired && !isPartial) throw new Error(`${field.label} is required`);
    const name = field.path.at(-1);
    if (name === undefined) return value;
    if (value === undefined) continue;
    let holder = whole;
    for (const key of field.path.slice(0, -1))
      holder = holder[key] = (holder[key] ?? Object.create(null)) as typeof whole;
    holder[name] = value;
  }
  return whole;
}

const leavesOf = (value: unknown): string[] =>
  isRecord(value)
    ? Object.entries(value).flatMap(([key, inner]) => leavesOf(inner).map((leaf) => `${key}/${leaf}`))
    : [JSON.stringify(value)];

/** Throws if the form cannot hold all of the value. */
export function textsOf(form: Form, value: unknown): Texts {
  const texts: Texts = {};
  for (const field of form.fields) {
    const found = valueAt(value, field.path);
    const isText = typeof found === 'string' && (field.kind === 'string' || field.kind === 'date');
    if (found !== undefined) texts[idOf(field)] = isText ? found : JSON.stringify(found);
  }
  const kept = new Set(leavesOf(valueIn(form, texts, { isPartial: true })));
  if (value === undefined || leavesOf(value).every((leaf) => kept.has(leaf))) return texts;
  throw new Error('The form has no place for some of this JSON');
}
