/** A task that is too large to hold in memory travels as its small fields and a way to read the rest. */

import type { LogEvent } from './log-event.ts';
import { TaskFold } from './task-fold.ts';
import type { Part, StreamResponse, Task, TimelineEntry } from './types.ts';

/** A task of up to this size is read and sent whole. */
export const SMALL_TASK_BYTES = 2 * 1024 * 1024;

/** About what a part costs beside its content. */
const PART_BYTES = 64;

export type Piece = StreamResponse & { entry?: TimelineEntry };

export interface LargeTask extends Task {
  /** Batches of the updates that make each artifact, one artifact after another, then of the history's messages, and then of the timeline's entries. */
  pieces(): AsyncIterable<Piece[]>;
  /** Throws, so that the task cannot be sent without its content by mistake. */
  toJSON(): never;
}

export function largeTask(fields: Task, pieces: LargeTask['pieces']): LargeTask {
  const toJSON = () => {
    throw new Error('A large task must be written in pieces');
  };
  return { ...fields, pieces, toJSON };
}

export const isLarge = (task: Task | undefined): task is LargeTask =>
  typeof (task as LargeTask | undefined)?.pieces === 'function';

export function smallFieldsOf({ pieces: _pieces, toJSON: _toJSON, ...fields }: LargeTask): Task {
  return fields;
}

type Holder = { task?: Task; tasks?: Task[] };

/** Takes an event, a task or a page of tasks. */
export function hasLargeTask(result: object): boolean {
  const { task = result as Task, tasks } = result as Holder;
  return tasks ? tasks.some(isLarge) : isLarge(task);
}

/** A copy of an event, a task or a page of tasks, with each large task replaced in turn. */
export async function replaceLargeTasks<Result extends object>(
  result: Result,
  replace: (task: LargeTask) => Task | Promise<Task>,
): Promise<Result> {
  const { task, tasks } = result as Holder;
  if (isLarge(result as Task)) return (await replace(result as LargeTask)) as Result;
  if (isLarge(task)) return { ...result, task: await replace(task) };
  if (!tasks) return result;
  const replaced: Task[] = [];
  for (const one of tasks) replaced.push(isLarge(one) ? await replace(one) : one);
  return { ...result, tasks: replaced };
}

/** Reads a large task into memory. `filter` may change each piece, drop it, or throw. */
export async function wholeTask(
  task: LargeTask,
  filter = (piece: Piece): Piece | undefined => piece,
): Promise<Task> {
  const fields = smallFieldsOf(task);
  const fold = new TaskFold(fields);
  const timeline: TimelineEntry[] = [];
  for await (const batch of task.pieces()) {
    for (const piece of batch) {
      const kept = filter(piece);
      if (kept?.entry) timeline.push(kept.entry);
      else if (kept) fold.apply(kept);
    }
  }
  return { ...fields, ...fold.task, ...(timeline.length > 0 && { timeline }) };
}

export function sizeOfParts(parts: readonly Part[] = []): number {
  let size = 0;
  for (const part of parts) size += (part.text ?? part.raw ?? part.url ?? JSON.stringify(part.data)).length;
  return size;
}

/** About how much memory the parts of a message or an update take. */
export function sizeOfEvent({ message, artifactUpdate, callerChunk, statusUpdate }: LogEvent): number {
  const parts =
    (message ?? (artifactUpdate ?? callerChunk)?.artifact ?? statusUpdate?.status.message)?.parts ?? [];
  return sizeOfParts(parts) + parts.length * PART_BYTES;
}
