import { describeViolations } from '../../protocol/errors.ts';
import { type JsonSchema, outlineOf } from '../../protocol/schemas-extension.ts';
import type { Message } from '../../protocol/types.ts';
import { recordError } from '../journal/errors.ts';
import type { Outcome } from '../journal/format.ts';
import { readValue, recordValue } from './message-value.ts';
import type { Schema } from './schema.ts';

/** Gives the question's outcome, or what to tell the caller about an answer that does not fit. */
export async function checkAnswer(
  schema: Schema,
  jsonSchema: JsonSchema | undefined,
  answer: Message,
): Promise<Outcome | string> {
  try {
    const checked = await readValue(schema, answer);
    if (!checked.violations) return { value: recordValue(checked.value, answer) };
    const expected = jsonSchema ? ` Answer with ${outlineOf(jsonSchema)}` : '';
    return `That answer was not taken. ${describeViolations(checked.violations)}.${expected}`;
  } catch (error) {
    return { error: recordError(error) };
  }
}
