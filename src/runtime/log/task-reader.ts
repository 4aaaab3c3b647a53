import { taskNotFound } from '../../protocol/errors.ts';
import { isLarge, SMALL_TASK_BYTES, sizeOfEvent } from '../../protocol/large-task.ts';
import type { LogEntry } from '../../protocol/service.ts';
import { TaskFold } from '../../protocol/task-fold.ts';
import { isSettled, isTerminal, statusOf } from '../../protocol/task-state.ts';
import type { StreamResponse, Task, TaskStatus } from '../../protocol/types.ts';
import { readLargeTask } from '../../store/large-tasks.ts';
import {
  isInScope,
  readSnapshot,
  type Scope,
  type TaskHead,
  type TaskStore,
} from '../../store/task-store.ts';
import type { Cursor } from './cursor.ts';
import type { TaskLog } from './task-log.ts';

const WATCH_CALLER_AFTER_MS = 250;

/** To anyone but its owner, a task does not exist. */
export async function ownHead(store: TaskStore, scope: Scope, taskId: string) {
  const head = await store.head(taskId);
  if (!head || !isInScope(head, scope)) throw taskNotFound(taskId);
  return head;
}

/** The signal lives no longer than the call, so the listener need not be removed. */
function stopOn(signal: AbortSignal, cursor: Cursor): void {
  if (signal.aborted) cursor.fail(signal.reason);
  else signal.addEventListener('abort', () => cursor.fail(signal.reason));
}

async function* entriesAfter(
  start: number,
  known: StreamResponse[],
  cursor: Cursor,
  isLast: (status: TaskStatus) => boolean,
): AsyncGenerator<LogEntry> {
  for (let batch = known, seq = start; ; batch = await cursor.next()) {
    for (const event of batch) {
      seq++;
      // On a stream, a Message would mean a direct reply, and only the first event is the task.
      if (event.statusUpdate || event.artifactUpdate) yield { event, seq };
      const status = statusOf(event);
      if (status && isLast(status)) return;
    }
  }
}

export const endsTask = ({ state }: TaskStatus) => isTerminal(state);

/** The events after `seq`, to the task's end, with no snapshot. */
export async function* resume(
  log: TaskLog,
  { id }: TaskHead,
  seq: number,
  signal: AbortSignal,
): AsyncGenerator<LogEntry> {
  const cursor = log.follow(id);
  try {
    cursor.seek(seq);
    cursor.notify((await log.store.head(id))?.seq ?? seq);
    stopOn(signal, cursor);
    yield* entriesAfter(seq, [], cursor, endsTask);
  } finally {
    log.release(cursor);
  }
}

/** A snapshot of a task and the events after it, each once and in order. It must be closed. */
export class TaskReader {
  readonly #log: TaskLog;
  readonly #cursor: Cursor;
  readonly snapshot: Task;
  /** The number of the last event that the snapshot holds. */
  readonly seq: number;
  /** Events after the snapshot that the cursor will not give. */
  readonly #known: StreamResponse[];

  constructor(log: TaskLog, cursor: Cursor, snapshot: Task, seq: number, known: StreamResponse[] = []) {
    this.seq = seq;
    this.#log = log;
    this.#cursor = cursor;
    this.snapshot = snapshot;
    this.#known = known;
  }

  static async open(log: TaskLog, taskId: string, historyLength?: number): Promise<TaskReader> {
    const cursor = log.follow(taskId);
    try {
      const view = { artifacts: true, historyLength, inPieces: true };
      const { head, task } = await readSnapshot(log.store, taskId, view);
      cursor.seek(head.seq);
      return new TaskReader(log, cursor, task, head.seq);
    } catch (error) {
      log.release(cursor);
      throw error;
    }
  }

  /** The updates after the snapshot, up to the first status that `isLast` holds for. */
  async *updates(isLast: (status: TaskStatus) => boolean, signal: AbortSignal): AsyncGenerator<LogEntry> {
    if (isLast(this.snapshot.status)) return;
    stopOn(signal, this.#cursor);
    yield* entriesAfter(this.seq, this.#known, this.#cursor, isLast);
  }

  /** The task as far as it is known without waiting. */
  current(): Task {
    return isLarge(this.snapshot) ? this.snapshot : this.#foldKnown().task;
  }

  /** Waits for the task to finish or to need its caller. A task that grows large is let go, and read again then. */
  async settled(caller: { readonly signal: AbortSignal }, historyLength?: number): Promise<Task> {
    let fold = isLarge(this.snapshot) ? undefined : this.#foldKnown();
    let { status } = fold ?? this.snapshot;
    let [seq, bytes] = [this.seq + this.#known.length, 0];
    // A signal is expensive to make, and most sends are over before it would matter.
    const watch = setTimeout(() => stopOn(caller.signal, this.#cursor), WATCH_CALLER_AFTER_MS);
    try {
      while (!isSettled(status.state)) {
        for (const event of await this.#cursor.next()) {
          if (isSettled(status.state)) break;
          seq++;
          status = statusOf(event) ?? status;
          if (fold) bytes += sizeOfEvent(event);
          if (bytes > SMALL_TASK_BYTES) fold = undefined;
          fold?.apply(event);
        }
      }
    } finally {
      clearTimeout(watch);
    }
    if (fold || seq === this.seq) return fold?.task ?? this.snapshot;
    const view = { artifacts: true, historyLength, inPieces: true };
    return readLargeTask(this.#log.store, { id: this.snapshot.id, seq }, view);
  }

  close(): void {
    this.#log.release(this.#cursor);
  }

  #foldKnown(): TaskFold {
    const fold = new TaskFold(this.snapshot);
    for (const event of this.#known) fold.apply(event);
    return fold;
  }
}
