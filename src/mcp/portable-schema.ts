/**
 * Rewrites a JSON Schema in the keywords that the big model APIs share. The result accepts every value that the original
 * does, and may accept more, which the agent then refuses. A rule that is dropped is told in the description.
 */
import type { JsonSchema } from '../protocol/schemas-extension.ts';
import { isRecord } from '../support/json.ts';

type Schema = Record<string, unknown>;

const KEPT = [
  ...['type', 'title', 'description', 'default', 'required', 'pattern'],
  ...['minimum', 'maximum', 'minLength', 'maxLength', 'minItems', 'maxItems'],
];

const TOLD = [
  ...[
    'format',
    'exclusiveMinimum',
    'exclusiveMaximum',
    'multipleOf',
    'uniqueItems',
    'contains',
    'prefixItems',
  ],
  ...['propertyNames', 'patternProperties', 'minProperties', 'maxProperties', 'dependentRequired'],
  ...['not', 'if', 'then', 'else', 'contentEncoding', 'contentMediaType'],
];

const MAX_NOTE_LENGTH = 300;

/** References can multiply a schema. What lies past these limits accepts anything. */
const MAX_LENGTH = 64 * 1024;
const MAX_DEPTH = 32;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const recordOf = (value: unknown): Schema => (isRecord(value) ? value : {});
const typeOf = (value: unknown) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
const distinct = <Item>(items: Item[]): Item[] => [
  ...new Map(items.map((item) => [JSON.stringify(item), item])).values(),
];

function resolve(root: Schema, reference: string): unknown {
  if (!/^#(\/|$)/.test(reference)) return undefined;
  const names = reference.split('/').slice(1);
  return names.reduce<unknown>(
    (node, name) => (node as Schema | undefined)?.[name.replaceAll('~1', '/').replaceAll('~0', '~')],
    root,
  );
}

function anyOf(choices: Schema[]): Schema {
  const flat = distinct(
    choices.flatMap((one): Schema[] =>
      Object.keys(one).join() === 'anyOf' ? (one.anyOf as Schema[]) : [one],
    ),
  );
  if (flat.some((one) => Object.keys(one).length === 0)) return {};
  return flat.length > 1 ? { anyOf: flat } : (flat[0] ?? {});
}

/** For a value that fits both. Where they have one keyword, the first's is enough. */
function allOf(first: Schema, second: Schema): Schema {
  const merged = { ...second, ...first };
  if (first.required && second.required)
    merged.required = distinct([first, second].flatMap((one) => listOf(one.required)));
  if (first.properties && second.properties) {
    const [ours, theirs] = [recordOf(first.properties), recordOf(second.properties)];
    const names = Object.keys({ ...ours, ...theirs });
    merged.properties = Object.fromEntries(
      names.map((name) => [name, allOf(recordOf(ours[name]), recordOf(theirs[name]))]),
    );
  }
  return merged;
}

/** Some APIs take an `enum` only of strings. */
function constantsOf(given: Schema): { schema: Schema; told?: Schema } {
  const type = given.type === 'integer' ? 'number' : given.type;
  const values = ('const' in given ? [given.const] : listOf(given.enum)).filter(
    (value) => !type || typeOf(value) === type,
  );
  if (values.length === 0) return { schema: {} };
  const strings = values.filter((value) => typeof value === 'string');
  const others = values.filter((value) => typeof value !== 'string');
  const choices = [
    ...(strings.length > 0 ? [{ type: 'string', enum: strings }] : []),
    ...others.map((value) => ({ type: given.type === 'integer' ? 'integer' : typeOf(value) })),
  ];
  return {
    schema: anyOf(choices),
    told: others.some((value) => value !== null) ? { enum: values } : undefined,
  };
}

function withNote(schema: Schema, told: Schema): Schema {
  const note = JSON.stringify(told);
  if (note === '{}' || note.length > MAX_NOTE_LENGTH) return schema;
  return {
    ...schema,
    description: [schema.description, `It must also fit ${note}`].filter(Boolean).join(' '),
  };
}

/** The rules that hold no subschema to rewrite. */
function ownRulesOf(given: Schema): Schema {
  const pick = (names: string[]) =>
    Object.fromEntries(names.flatMap((name) => (given[name] === undefined ? [] : [[name, given[name]]])));
  const [kept, told, constants] = [pick(KEPT), pick(TOLD), constantsOf(given)];
  // Every name is a string, so that rule says nothing.
  if (JSON.stringify(told.propertyNames) === '{"type":"string"}') delete told.propertyNames;
  return withNote(allOf(kept, constants.schema), { ...told, ...constants.told });
}

class Rewriter {
  readonly #root: Schema;
  #room = MAX_LENGTH;

  constructor(root: Schema) {
    this.#root = root;
  }

  /** `enclosing` has the schemas around this one. A reference to one of them keeps only its type. */
  rewrite(given: unknown, enclosing: unknown[] = []): Schema {
    if (!isRecord(given) || this.#room-- <= 0 || enclosing.length > MAX_DEPTH) return {};
    const inner = (one: unknown) => this.rewrite(one, [...enclosing, given]);
    if (enclosing.includes(given))
      return { ...inner({ type: given.type }), description: 'The same shape as the value that holds it.' };
    if (Array.isArray(given.type)) {
      const { title, description, default: byDefault, ...rules } = given;
      const choices = given.type.map((type) =>
        inner(type === 'null' ? { type } : { ...rules, type: String(type) }),
      );
      return { ...inner({ title, description, default: byDefault }), ...anyOf(choices) };
    }
    const own = ownRulesOf(given);
    this.#room -= JSON.stringify(own).length;
    const schema = [
      own,
      this.#members(given, inner),
      ...(typeof given.$ref === 'string' ? [inner(resolve(this.#root, given.$ref))] : []),
      ...listOf(given.allOf).map(inner),
      anyOf(listOf(given.anyOf ?? given.oneOf).map(inner)),
    ].reduce(allOf);
    // OpenAI refuses an array with no `items`.
    return schema.type === 'array' ? { items: {}, ...schema } : schema;
  }

  #members(given: Schema, inner: (one: unknown) => Schema): Schema {
    const { properties, additionalProperties: others, patternProperties, items } = given;
    const members: Schema = {};
    this.#room -= Object.keys(recordOf(properties)).join().length;
    if (isRecord(properties))
      members.properties = Object.fromEntries(
        Object.entries(properties).map(([name, one]) => [name, inner(one)]),
      );
    // Names that fit a pattern are not "additional", so that rule goes when the patterns go.
    const rest = patternProperties ? {} : others === false ? false : inner(others);
    if (!rest || Object.keys(rest).length > 0) members.additionalProperties = rest;
    const isTuple = Array.isArray(items) || Array.isArray(given.prefixItems);
    if (isTuple) {
      const first = listOf(given.prefixItems ?? items);
      const more = Array.isArray(items) ? given.additionalItems : items;
      const isClosed = more === false || Number(given.maxItems) <= first.length;
      members.items = anyOf((isClosed ? first : [...first, more]).map(inner));
    } else if (items !== undefined) members.items = inner(items);
    return members;
  }
}

/** A tool's schema may not begin with a choice, so it gets the fields of all the choices. */
function withoutTopChoice({ anyOf: given, ...schema }: Schema): Schema {
  const choices = listOf(given).map(recordOf);
  if (choices.length === 0) return schema;
  const names = distinct(choices.flatMap((one) => Object.keys(recordOf(one.properties))));
  const fieldIn = (choice: Schema, name: string): Schema[] => {
    const field = recordOf(choice.properties)[name] ?? choice.additionalProperties;
    return field === false ? [] : [recordOf(field)];
  };
  const properties = Object.fromEntries(
    names.map((name) => [name, anyOf(choices.flatMap((one) => fieldIn(one, name)))]),
  );
  const required = names.filter((name) => choices.every((one) => listOf(one.required).includes(name)));
  return withNote(allOf(schema, { properties, required }), {
    anyOf: choices.map(({ required }) => ({ required })),
  });
}

export function portableSchema(schema: JsonSchema): JsonSchema {
  return { properties: {}, ...withoutTopChoice(new Rewriter(schema).rewrite(schema)) };
}
