import type { LogEntry } from '../protocol/service.ts';
import { TaskFold } from '../protocol/task-fold.ts';
import { statusOf } from '../protocol/task-state.ts';
import type { Task } from '../protocol/types.ts';
import { protocolOf } from '../protocol/versions.ts';
import type { TaskStore } from '../store/task-store.ts';
import type { ClaimedWebhook } from '../store/webhook-store.ts';

const BATCH_BYTES = 256 * 1024;

/** What to post for the log up to `seq`. With no body, nothing is posted and only the position is recorded. */
export interface Notification {
  seq: number;
  body?: string;
}

/** Makes what is stored for a task fit to send, as by signing the URLs of its files. */
export type Present = <Result extends object>(result: Result, taskId: string) => Promise<Result>;

async function* logAfter(
  store: TaskStore,
  taskId: string,
  start: number,
): AsyncGenerator<Required<LogEntry>> {
  for (let seq = start; ; ) {
    const events = await store.events(taskId, seq, BATCH_BYTES);
    if (events.length === 0) return;
    for (const event of events) yield { event, seq: ++seq };
  }
}

async function foldUpTo(store: TaskStore, taskId: string, end: number): Promise<TaskFold> {
  let fold: TaskFold | undefined;
  for await (const { event, seq } of logAfter(store, taskId, 0)) {
    fold ??= new TaskFold(event.task as Task);
    fold.apply(event);
    if (seq === end) return fold;
  }
  throw new Error(`The log of task ${taskId} has lost event ${end}`);
}

/**
 * Yields a webhook's undelivered notifications in order, until the log has no more. A webhook that takes events gets
 * each one except the caller's own messages. One that takes whole tasks gets one for each change of state, and one
 * for all the progress and artifacts since the last.
 */
export async function* notificationsFor(
  store: TaskStore,
  { taskId, version, deliveredSeq }: ClaimedWebhook,
  present: Present,
): AsyncGenerator<Notification> {
  const { pushBody, jsonDialect } = protocolOf(version);
  let fold: TaskFold | undefined;
  const taskAt = async (seq: number) => {
    fold ??= await foldUpTo(store, taskId, seq);
    return {
      seq,
      body: JSON.stringify(jsonDialect.writeResult('GetTask', await present(fold.task, taskId))),
    };
  };
  let last = deliveredSeq;
  let hasUnsentChanges = false;
  for await (const { event, seq } of logAfter(store, taskId, deliveredSeq)) {
    last = seq;
    fold?.apply(event);
    const status = statusOf(event);
    if (pushBody === 'event') {
      if (!event.message)
        yield {
          seq,
          body: JSON.stringify(jsonDialect.writeResult('SubscribeToTask', await present(event, taskId))),
        };
    } else if (status && !(status.state === 'TASK_STATE_WORKING' && status.message)) {
      hasUnsentChanges = false;
      yield taskAt(seq);
    } else hasUnsentChanges ||= Boolean(status ?? event.artifactUpdate?.lastChunk);
  }
  yield hasUnsentChanges ? taskAt(last) : { seq: last };
}
