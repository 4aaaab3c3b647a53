import { describeConfirmation } from './lenient/confirmations.ts';
import { replyIn } from './lenient/join-messages.ts';
import { isReasoning } from './lenient/reasoning.ts';
import { isFromCaller } from './task-fold.ts';
import { isSettled } from './task-state.ts';
import type { Artifact, Message, Part, Task } from './types.ts';

/**
 * Gives the text of a message or an artifact. A message's text parts are put on a line each, and an artifact's are
 * joined, since they are chunks of one text. A model's reasoning is left out.
 *
 * @example
 * const { task, message } = await client.send('Hello');
 * console.log(textOf(message ?? task?.artifacts?.[0]));
 */
export function textOf(holder: { parts: readonly Part[]; artifactId?: string } | undefined): string {
  const texts = (holder?.parts ?? [])
    .filter((part) => typeof part.text === 'string' && !isReasoning(part))
    .map(({ text }) => text);
  return texts.join(holder?.artifactId === undefined ? '\n' : '');
}

/** The text of a question, with any confirmation that it asks for put into words. */
export function questionText(question: Message | undefined): string {
  const confirmations = question?.parts.map(describeConfirmation) ?? [];
  return [textOf(question), ...confirmations].filter(Boolean).join('\n');
}

/** A file that declares no media type has none. */
export function mediaTypeOf(part: Part): string | undefined {
  if (part.mediaType) return part.mediaType;
  if (part.text !== undefined) return 'text/plain';
  return part.data === undefined ? undefined : 'application/json';
}

/** Whether it holds anything but reasoning and empty text. */
export function hasAnswer(holder: { parts: readonly Part[] } | undefined): boolean {
  return holder?.parts.some((part) => part.text !== '' && !isReasoning(part)) ?? false;
}

/** The output of a task. Some agents leave their answer only in the history. */
export function outputOf({ status, artifacts = [], history = [] }: Task): (Artifact | Message)[] {
  const said = status.message ? [status.message] : [];
  if (!isSettled(status.state)) return said;
  const outputs = [...artifacts.filter((artifact) => !isFromCaller(artifact)), ...said];
  if (outputs.some(hasAnswer) || (said.length > 0 && status.state !== 'TASK_STATE_COMPLETED')) return outputs;
  const last = replyIn(history);
  // Empty text is an answer too, and what the history holds then is not.
  const isThinking = outputs.every(({ parts }) => parts.length === 0 || parts.some(isReasoning));
  return last && isThinking ? [...outputs, last] : outputs;
}

/**
 * Gives the last data part of a task's output, of a message or of an artifact. A typed skill's result is that part.
 *
 * @example
 * const { task } = await client.send([{ data: { to: 'Kyoto' } }], { skill: 'book' });
 * console.log(dataOf(task));
 */
export function dataOf(holder: Task | { parts: readonly Part[] } | undefined): unknown {
  if (!holder) return undefined;
  if ('parts' in holder) return holder.parts.findLast(({ data }) => data !== undefined)?.data;
  const outputs = outputOf(holder);
  const artifacts = outputs.filter((output) => 'artifactId' in output);
  return [...outputs, ...artifacts].map(dataOf).findLast((data) => data !== undefined);
}

/** An artifact's neighbouring text parts are chunks of one text. */
export function joinChunks(chunks: readonly Part[]): Part[] {
  const parts: Part[] = [];
  for (const part of chunks) {
    const last = parts.at(-1);
    if (last?.text !== undefined && part.text !== undefined && isReasoning(last) === isReasoning(part))
      last.text += part.text;
    else parts.push({ ...part });
  }
  return parts;
}
