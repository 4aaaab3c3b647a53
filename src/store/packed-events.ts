/**
 * How events lie in the rows of the log. Stored tasks depend on this form.
 *
 * A row has the number of its first event, and that event's JSON. If that is a chunk, the plain chunks of its artifact that
 * follow it may be in the same row: each is a line feed, or a carriage return if it is the last chunk, and its text as JSON escapes it.
 */
import type { LogEvent } from '../protocol/log-event.ts';
import { historyEntryOf } from '../protocol/task-fold.ts';
import type { StreamResponse, TaskArtifactUpdateEvent } from '../protocol/types.ts';
import { escaped, unescaped } from './escape.ts';

/** A row that is this long takes no more chunks. It then still fits in one page of SQLite. */
export const MAX_PACKED_LENGTH = 3500;

/** About what a packed chunk takes once it is read, beside its text. */
const CHUNK_BYTES = 200;

/** `offset` is 1 for a row that begins with a write's first event. */
export type EventRow = [kind: string, body: string, offset: number];

export interface StoredRow {
  seq: number;
  body: string;
}

function kindOf(event: StreamResponse): string {
  if (event.artifactUpdate) return 'artifact';
  return event.task || historyEntryOf(event) ? 'history' : 'status';
}

function countMembers(object: object): number {
  let count = 0;
  for (const name in object) if (object[name as keyof object] !== undefined) count++;
  return count;
}

/** The line for a chunk that adds one text to its artifact, and says nothing else. */
function lineOf({ artifactUpdate: update }: LogEvent): string | undefined {
  const text = update?.artifact.parts[0]?.text;
  if (text === undefined || update?.append !== true || update.contextId === undefined) return undefined;
  const { artifact, lastChunk } = update;
  const isPlain =
    countMembers(update) === (lastChunk ? 5 : 4) &&
    countMembers(artifact) === 2 &&
    artifact.parts.length === 1 &&
    countMembers(artifact.parts[0] as object) === 1;
  return isPlain ? `${lastChunk ? '\r' : '\n'}${escaped(text)}` : undefined;
}

const isSameArtifact = (
  one: TaskArtifactUpdateEvent | undefined,
  other: TaskArtifactUpdateEvent | undefined,
) =>
  one?.artifact.artifactId === other?.artifact.artifactId &&
  one?.taskId === other?.taskId &&
  one?.contextId === other?.contextId;

export function packEvents(events: LogEvent[]): EventRow[] {
  const rows: EventRow[] = [];
  for (const [index, event] of events.entries()) {
    const row = rows.at(-1);
    const line =
      row &&
      row[1].length < MAX_PACKED_LENGTH &&
      isSameArtifact(events[index - 1]?.artifactUpdate, event.artifactUpdate) &&
      lineOf(event);
    if (row && line && line.length < MAX_PACKED_LENGTH) row[1] += line;
    else rows.push([kindOf(event), JSON.stringify(event), index + 1]);
  }
  return rows;
}

/** If a write's first row can go on the end of an earlier one: how that row must begin, and what to add to it. */
export function continuationOf(
  [first]: LogEvent[],
  [row]: EventRow[],
): [start: string, lines: string] | undefined {
  const line = first && lineOf(first);
  if (!line || !row || row[1].length > MAX_PACKED_LENGTH) return undefined;
  const { taskId, contextId = '', artifact } = first.artifactUpdate as TaskArtifactUpdateEvent;
  const start = `{"artifactUpdate":{"taskId":"${escaped(taskId)}","contextId":"${escaped(contextId)}","artifact":{"artifactId":"${escaped(artifact.artifactId)}",`;
  const end = row[1].search(LINE_START);
  return [start, end < 0 ? line : line + row[1].slice(end)];
}

const LINE_START = /(?=[\n\r])/;

export function unpackRow(body: string): LogEvent[] {
  // Most rows hold one event, and may be long.
  if (!body.includes('\n') && !body.includes('\r')) return [JSON.parse(body)];
  const [json, ...lines] = body.split(LINE_START);
  const first: LogEvent = JSON.parse(json as string);
  const { taskId, contextId, artifact } = first.artifactUpdate as TaskArtifactUpdateEvent;
  const chunks = lines.map((line): LogEvent => {
    const parts = [{ text: unescaped(line.slice(1)) }];
    const update = { taskId, contextId, artifact: { artifactId: artifact.artifactId, parts }, append: true };
    return { artifactUpdate: line[0] === '\r' ? { ...update, lastChunk: true } : update };
  });
  return [first, ...chunks];
}

/** The events after `afterSeq` in rows that follow one another: at least one if there are any, and about `maxBytes` at most. */
export function eventsAfter(rows: Iterable<StoredRow>, afterSeq: number, maxBytes: number): LogEvent[] {
  const events: LogEvent[] = [];
  let bytes = 0;
  for (const { seq, body } of rows) {
    const wanted = unpackRow(body).slice(Math.max(0, afterSeq + 1 - seq));
    for (const event of wanted) {
      bytes += (wanted.length > 1 ? CHUNK_BYTES : 0) + body.length / wanted.length;
      events.push(event);
      if (bytes >= maxBytes) return events;
    }
  }
  return events;
}

/** The events with these numbers, in this order, up to the first that `rowOf` lacks or about `maxBytes`. */
export function eventsNumbered(
  seqs: number[],
  maxBytes: number,
  rowOf: (seq: number) => StoredRow | undefined,
): LogEvent[] {
  const events: LogEvent[] = [];
  let [first, unpacked, bytes]: [number, LogEvent[], number] = [0, [], 0];
  for (const seq of seqs) {
    if (!unpacked[seq - first]) {
      const row = bytes < maxBytes || events.length === 0 ? rowOf(seq) : undefined;
      if (!row) break;
      [first, unpacked, bytes] = [row.seq, unpackRow(row.body), bytes + row.body.length];
    }
    const event = unpacked[seq - first];
    if (!event) break;
    events.push(event);
  }
  return events;
}
