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

/** A media type without its parameters, in lower case. */
export function essenceOf(mediaType: string): string {
  const end = mediaType.indexOf(';');
  return (end < 0 ? mediaType : mediaType.slice(0, end)).trim().toLowerCase();
}

/** Either side may hold a wildcard. A bare `text`, which many cards and clients use, means `text/*`. */
export function mediaTypesOverlap(one: string, other: string): boolean {
  if (one === other) return true;
  const [type, subtype = '*'] = essenceOf(one).split('/');
  const [otherType, otherSubtype = '*'] = essenceOf(other).split('/');
  const agree = (a?: string, b?: string) => a === b || a === '*' || b === '*';
  return agree(type, otherType) && agree(subtype, otherSubtype);
}

/** What a task has to show. Some agents leave their answer only in the history. */
export function outputOf({ status, artifacts = [], history = [] }: Task): (Artifact | Message)[] {
  const said = status.message ? [status.message] : [];
  if (!isSettled(status.state)) return said;
  if (artifacts.length + said.length > 0) return [...artifacts, ...said];
  return history.slice(-1).filter(({ role }) => role === 'ROLE_AGENT');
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
