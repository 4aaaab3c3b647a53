import { sizeOfEvent } from '../protocol/large-task.ts';
import { type LogEvent, plainUpdate } from '../protocol/log-event.ts';
import { TaskFold } from '../protocol/task-fold.ts';
import { statusOf } from '../protocol/task-state.ts';
import type { StreamResponse, Task } from '../protocol/types.ts';
import { protocolOf } from '../protocol/versions.ts';
import { ResumedNumbering } from '../store/from-log.ts';
import type { TaskStore } from '../store/task-store.ts';
import type { ClaimedWebhook } from '../store/webhook-store.ts';
import { largeBody, MAX_WHOLE_BYTES } from './large-body.ts';
import { mergeChunks } from './merge-chunks.ts';

const BATCH_BYTES = 256 * 1024;

/** The events that are merged into one post. Common body parsers refuse more than 100 KB. */
const MAX_MERGED_BYTES = 64 * 1024;
const MAX_MERGED_PARTS = 1000;

/** What to post for the log up to `seq`. With no body, nothing is posted and only the position is recorded. */
export interface Notification {
  seq: number;
  body?: string | AsyncIterable<string>;
  /** It merges events for the first time, so where it ends must be recorded before it is posted. */
  isNewBatch?: boolean;
}

/** Makes what is stored for a task fit to send, as by signing the URLs of its files. */
export type Present = <Result extends object>(result: Result, taskId: string) => Promise<Result>;

async function* logAfter(
  store: TaskStore,
  taskId: string,
  start: number,
): AsyncGenerator<{ event: LogEvent; seq: number }> {
  for (let seq = start; ; ) {
    const events = await store.events(taskId, seq, BATCH_BYTES);
    if (events.length === 0) return;
    for (const event of events) yield { event, seq: ++seq };
  }
}

/** A task's fold, which is let go if the task grows too large to post whole. */
class BoundedFold {
  fold: TaskFold | undefined;
  #bytes = 0;

  static async upTo(store: TaskStore, taskId: string, end: number): Promise<BoundedFold> {
    const bounded = new BoundedFold();
    for await (const { event, seq } of logAfter(store, taskId, 0)) {
      if (event.task && seq === 1) bounded.fold = new TaskFold(event.task);
      bounded.apply(event);
      if (seq === end || !bounded.fold) return bounded;
    }
    throw new Error(`The log of task ${taskId} has lost event ${end}`);
  }

  apply(event: StreamResponse): void {
    this.#bytes += sizeOfEvent(event);
    if (this.#bytes > MAX_WHOLE_BYTES) this.fold = undefined;
    this.fold?.apply(event);
  }
}

type Format = (operation: 'GetTask' | 'SubscribeToTask', result: Task | StreamResponse) => Promise<string>;

const sizeOf = (event: StreamResponse) =>
  Buffer.byteLength(JSON.stringify(event.artifactUpdate?.artifact.parts ?? []));

/**
 * Each event but the caller's own messages, with neighbouring chunks of an artifact merged. A claim's first notification may
 * have been posted before, and a receiver knows a repeat by its id, so it must end where it ended then.
 */
async function* events(
  store: TaskStore,
  { taskId, deliveredSeq, batchSeq }: ClaimedWebhook,
  format: Format,
): AsyncGenerator<Notification> {
  let held: { event: StreamResponse; seq: number; bytes: number; isNewBatch?: boolean } | undefined;
  let isFirst = batchSeq !== undefined;
  let last = deliveredSeq;
  async function* release(): AsyncGenerator<Notification> {
    if (!held) return;
    yield { seq: held.seq, isNewBatch: held.isNewBatch, body: await format('SubscribeToTask', held.event) };
    held = undefined;
    isFirst = false;
  }
  for await (const { event, seq } of logAfter(store, taskId, deliveredSeq)) {
    last = seq;
    const bytes = sizeOf(event);
    const hasRoom =
      held &&
      held.bytes + bytes <= MAX_MERGED_BYTES &&
      (held.event.artifactUpdate?.artifact.parts.length ?? 0) < MAX_MERGED_PARTS;
    const merged = held && (isFirst ? seq <= (batchSeq ?? 0) : hasRoom) && mergeChunks(held.event, event);
    if (held && merged) held = { event: merged, seq, bytes: held.bytes + bytes, isNewBatch: !isFirst };
    else {
      yield* release();
      const shown = event.task ? event : plainUpdate(event);
      if (shown) held = { event: shown, seq, bytes };
    }
  }
  yield* release();
  yield { seq: last };
}

/** Every event, with its generation. None are merged, since a receiver would take that for a gap. */
async function* numberedEvents(
  store: TaskStore,
  { taskId, deliveredSeq }: ClaimedWebhook,
  format: Format,
): AsyncGenerator<Notification> {
  const numbering = new ResumedNumbering(store, taskId);
  let last = deliveredSeq;
  for await (const { event, seq } of logAfter(store, taskId, deliveredSeq)) {
    last = seq;
    yield { seq, body: await format('SubscribeToTask', await numbering.next(event, seq)) };
  }
  if (last === deliveredSeq) yield { seq: last };
}

/** The whole task at each change of state, and once for all the progress and artifacts since the last. */
async function* wholeTasks(
  store: TaskStore,
  { taskId, deliveredSeq }: ClaimedWebhook,
  format: Format,
  formatLarge: (seq: number) => AsyncIterable<string>,
): AsyncGenerator<Notification> {
  let task: BoundedFold | undefined;
  const taskAt = async (seq: number) => {
    task ??= await BoundedFold.upTo(store, taskId, seq);
    return { seq, body: task.fold ? await format('GetTask', task.fold.task) : formatLarge(seq) };
  };
  let last = deliveredSeq;
  let hasUnsentChanges = false;
  for await (const { event, seq } of logAfter(store, taskId, deliveredSeq)) {
    last = seq;
    task?.apply(event);
    const status = statusOf(event);
    if (status && !(status.state === 'TASK_STATE_WORKING' && status.message)) {
      hasUnsentChanges = false;
      yield taskAt(seq);
    } else hasUnsentChanges ||= Boolean(status ?? event.artifactUpdate?.lastChunk);
  }
  yield hasUnsentChanges ? taskAt(last) : { seq: last };
}

/** Yields a webhook's undelivered notifications in order, until the log has no more. */
export function notificationsFor(
  store: TaskStore,
  webhook: ClaimedWebhook,
  present: Present,
): AsyncGenerator<Notification> {
  const { pushBody, jsonDialect, hasTimeline } = protocolOf(webhook.version);
  const format: Format = async (operation, result) =>
    JSON.stringify(jsonDialect.writeResult(operation, await present(result, webhook.taskId)));
  if (pushBody === 'event') return (hasTimeline ? numberedEvents : events)(store, webhook, format);
  const { taskId: id } = webhook;
  return wholeTasks(store, webhook, format, (seq) =>
    largeBody(store, { id, seq }, { dialect: jsonDialect, present: (piece) => present(piece, id) }),
  );
}
