import { isSettled } from './task-state.ts';
import type { Artifact, Message, Part, Task } from './types.ts';

/** The text of a message, a line for each text part; or of an artifact, whose parts are chunks of one text. */
export function textOf(holder: { parts: readonly Part[]; artifactId?: string } | undefined): string {
  const texts = (holder?.parts ?? []).map((part) => part.text).filter((text) => typeof text === 'string');
  return texts.join(holder?.artifactId === undefined ? '\n' : '');
}

/** A file that declares no media type has none. */
export function mediaTypeOf(part: Part): string | undefined {
  if (part.mediaType) return part.mediaType;
  if (part.text !== undefined) return 'text/plain';
  return part.data === undefined ? undefined : 'application/json';
}

/** The output of a task. Some agents leave their answer only in the history. */
export function outputOf({ status, artifacts = [], history = [] }: Task): (Artifact | Message)[] {
  const said = status.message ? [status.message] : [];
  if (!isSettled(status.state)) return said;
  if (artifacts.length + said.length > 0) return [...artifacts, ...said];
  return history.slice(-1).filter(({ role }) => role === 'ROLE_AGENT');
}

/** The last data part of a task's output, or of a message or an artifact. A typed skill's result is that part. */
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
    if (last?.text !== undefined && part.text !== undefined) last.text += part.text;
    else parts.push({ ...part });
  }
  return parts;
}
