import { describeViolations, invalidParams, quote } from '../../protocol/errors.ts';
import { outlineOf } from '../../protocol/schemas-extension.ts';
import type { Message, Part } from '../../protocol/types.ts';
import { strictJson } from '../../support/json.ts';
import type { Skill } from '../define-agent.ts';
import { INPUT_KEY } from '../journal/format.ts';
import { toChunk } from '../outputs.ts';
import type { AgentRun } from '../run/agent-run.ts';
import { type RecordedValue, readValue, recordValue, restoreValue } from './message-value.ts';
import { type Checked, type Schema, validate } from './schema.ts';

/** What `checkInput` found, by the message's parts, so that a task which starts at once is not validated twice. */
const accepted = new WeakMap<Part[], Checked>();

/** Throws INVALID_PARAMS, which names each field that is wrong. */
export async function checkInput({ id, schemas }: Skill, schema: Schema, message: Message): Promise<void> {
  const checked = await readValue(schema, message, (index, kind) => ['message', 'parts', index, kind]);
  if (!checked.violations) return void accepted.set(message.parts, checked);
  const error = invalidParams(
    ...checked.violations.map((one) => ({ ...one, field: one.field || 'message.parts' })),
  );
  if (schemas?.input) error.message += `. The skill ${quote(id)} takes ${outlineOf(schemas.input)}`;
  throw error;
}

/** The value of `task.input`, which is the same in every turn. It has violations if the schema has changed since the send. */
export async function readInput({ memos, history, output }: AgentRun, schema: Schema): Promise<Checked> {
  const message = history[0] as Message;
  const recorded = memos.get(INPUT_KEY) as RecordedValue | undefined;
  if (recorded) return restoreValue(recorded, schema, message);
  const checked = accepted.get(message.parts) ?? (await readValue(schema, message));
  if (!checked.violations) output.remember([INPUT_KEY, recordValue(checked.value, message)]);
  return checked;
}

/** What a typed skill returned, as the part of an artifact. */
export async function toTypedResult({ id }: Skill, schema: Schema, returned: unknown): Promise<Part> {
  const checked = await validate(schema, returned);
  if (checked.violations)
    throw new TypeError(
      `The skill ${quote(id)} returned a value that breaks its output schema: ${describeViolations(checked.violations)}`,
    );
  // There is always a result, so that no earlier artifact can pass for it.
  return toChunk({ data: JSON.parse(strictJson(checked.value) ?? 'null') });
}
