import { isDeepStrictEqual } from 'node:util';
import { type Answer, type Content, dataOf, type TaskHandle } from '../../index.ts';
import type { RunOptions, ToolCall } from './options.ts';

const YES = /^(y|yes|yes,? please|ok|okay|approved?|i approve|confirm(ed)?|go ahead|true)[.!]*$/i;
const NO = /^(n|no|no,? thanks|deny|denied|reject(ed)?|declined?|false)[.!]*$/i;

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const isYesValue = (value: unknown) =>
  [true, { approved: true }, { approve: true }].some((yes) => isDeepStrictEqual(value, yes));

/** Every part of the answer must be a yes and nothing more. A condition or an extra field makes it a no. */
export function isClearYes({ message }: Answer): boolean {
  const parts = message.parts.filter(({ text }) => text?.trim() !== '');
  return (
    parts.length > 0 &&
    parts.every(({ text, data }) =>
      text === undefined ? isYesValue(data) : YES.test(text.trim()) || isYesValue(parsed(text)),
    )
  );
}

const isNoValue = (value: unknown) =>
  [false, { approved: false }, { approve: false }].some((no) => isDeepStrictEqual(value, no));

export const isPlainNo = ({ text, message }: Answer) =>
  NO.test(text.trim()) || isNoValue(dataOf(message) ?? parsed(text));

/** What the model is told of a call that was not approved. */
export type Refusal = string;

const NOT_RUN = 'The user did not approve this call, so it did not run.';

/** Puts a question that takes a yes, and gives nothing if it got one. The verdict is recorded, so a new `test` cannot change it. */
export async function askForYes(
  task: TaskHandle,
  { approval = {} }: RunOptions,
  question: Content,
): Promise<Refusal | undefined> {
  let answer: Answer;
  try {
    answer = await task.ask('approval', question, { timeout: approval.timeout });
  } catch (error) {
    if ((error as Error).name !== 'TimeoutError') throw error;
    return `${NOT_RUN} No answer came in time.`;
  }
  const { test = isClearYes } = approval;
  if (await task.step('verdict', async () => (await test(answer)) === true)) return undefined;
  const words = [answer.text, JSON.stringify(dataOf(answer.message))].filter(Boolean).join(' ');
  return `${NOT_RUN} They answered: ${words}`;
}

export function questionAbout({ approval }: RunOptions, call: ToolCall): Content {
  return (
    approval?.question?.(call) ?? [
      { text: `Approve ${call.name} with ${JSON.stringify(call.input)}? Answer yes, or say why not.` },
      { data: { tool: call.name, input: call.input } },
    ]
  );
}

/** A framework's rule for one call: ask the caller, run it, or refuse it for this reason. */
export type Policy = 'ask' | 'run' | { refusal: Refusal };

/**
 * Decides whether a tool call may run, inside the group that records it. Gives nothing if it may.
 *
 * The policy and the question are recorded, so a deploy changes neither for a call that is waiting. If new code reads the
 * model's arguments differently, the caller is asked again.
 */
export async function approve(
  task: TaskHandle,
  options: RunOptions,
  call: ToolCall,
  policy: () => Policy | Promise<Policy>,
): Promise<Refusal | undefined> {
  const decided = await task.step('policy', policy);
  if (decided !== 'ask') return decided === 'run' ? undefined : decided.refusal;
  const input = JSON.stringify(call.input);
  for (let asked = 0; asked < 3; asked++) {
    const shown = await task.step('question', () => ({ input, question: questionAbout(options, call) }));
    const refusal = await askForYes(task, options, shown.question as Content);
    if (refusal || isDeepStrictEqual(parsed(shown.input), parsed(input))) return refusal;
  }
  throw new Error(`The input of ${call.name} changes each time that it is read, so it cannot be approved`);
}
