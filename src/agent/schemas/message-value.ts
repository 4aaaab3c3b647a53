/** The typed value that a message holds, and how it is recorded. */
import { isDeepStrictEqual } from 'node:util';
import { parse, stringify } from 'devalue';
import { describeViolations } from '../../protocol/errors.ts';
import { textOf } from '../../protocol/parts.ts';
import type { Message } from '../../protocol/types.ts';
import { nestsDeeperThan, parseJson } from '../../support/json.ts';
import { type Checked, type Schema, validate } from './schema.ts';

/** JSON in a text part has not passed the server's limit on nesting. */
const MAX_DEPTH = 64;

/** Models often put JSON in a Markdown code block. */
const CODE_BLOCK = /^```(?:json)?[ \t]*\r?\n(.*)```$/is;

function jsonIn(text: string): unknown {
  const trimmed = text.trim();
  const json = CODE_BLOCK.exec(trimmed)?.[1] ?? trimmed;
  return nestsDeeperThan(json, MAX_DEPTH) ? undefined : parseJson(json);
}

/** The message's first data part, or else its text as JSON, or else its text. */
function valueIn(message: Message): unknown {
  const part = message.parts.find(({ data }) => data !== undefined);
  if (part) return structuredClone(part.data);
  if (!message.parts.some(({ text }) => text !== undefined)) return undefined;
  const json = jsonIn(textOf(message));
  return json === undefined ? textOf(message) : json;
}

/** Violations name their fields from `at`, which is given the index of the part that held the value. */
export async function readValue(
  schema: Schema,
  message: Message,
  at: (index: number, kind: 'data' | 'text') => PropertyKey[] = () => [],
): Promise<Checked> {
  const [index, another] = message.parts.flatMap(({ data }, place) => (data === undefined ? [] : place));
  if (another !== undefined)
    return {
      violations: [{ field: '', description: 'the message has several data parts, and must have one' }],
    };
  const value = valueIn(message);
  if (index !== undefined) return validate(schema, value, at(index, 'data'));

  const text = textOf(message);
  const checked = await validate(
    schema,
    value,
    at(
      Math.max(
        message.parts.findIndex((part) => part.text),
        0,
      ),
      'text',
    ),
  );
  // The text `1.10` is JSON, and may still be meant as a string.
  const mayBeText = checked.violations || (typeof checked.value === 'string' && typeof value !== 'string');
  const asText =
    mayBeText && value !== undefined && value !== text ? await validate(schema, text) : undefined;
  if (asText && !asText.violations) return asText;
  const isBrokenJson = checked.violations && value === text && /^\s*[[{]/.test(text);
  if (!isBrokenJson) return checked;
  const description = `the text is not valid JSON, or nests deeper than ${MAX_DEPTH} levels`;
  return { violations: [{ field: checked.violations[0]?.field ?? '', description }] };
}

/**
 * A schema may give another result later: it may fill in a random default, or refuse a date that has passed by then.
 * So its result is recorded. Stored tasks depend on this shape.
 */
export interface RecordedValue {
  /** The value is what the message holds. */
  asSent?: true;
  /** Otherwise it is in devalue's encoding, which keeps dates, maps, sets and bigints. With neither, it is validated again. */
  encoded?: string;
}

export function recordValue(value: unknown, message: Message): RecordedValue {
  if (isDeepStrictEqual(value, valueIn(message))) return { asSent: true };
  try {
    return { encoded: stringify(value) };
  } catch {
    // It holds an instance of a class, which only the schema can make.
    return {};
  }
}

/** Gives a promise only if the value has to be validated again. */
export function restoreValue(
  recorded: RecordedValue,
  schema: Schema,
  message: Message,
): { value: unknown } | Promise<{ value: unknown }> {
  if (recorded.asSent) return { value: valueIn(message) };
  if (recorded.encoded !== undefined) return { value: parse(recorded.encoded) };
  return readValue(schema, message).then((checked) => {
    if (!checked.violations) return checked;
    throw new TypeError(
      `An earlier message no longer fits its schema: ${describeViolations(checked.violations)}`,
    );
  });
}
