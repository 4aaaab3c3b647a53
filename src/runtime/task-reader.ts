import { taskNotFound } from '../protocol/errors.ts';
import { TaskFold } from '../protocol/task-fold.ts';
import { isSettled, statusOf } from '../protocol/task-state.ts';
import type { StreamResponse, Task, TaskState } from '../protocol/types.ts';
import type { Scope, Snapshot, TaskStore, TaskView } from '../store/task-store.ts';
import { isInScope } from './agent-request.ts';
import type { Cursor } from './cursor.ts';
import type { TaskLog } from './task-log.ts';

/** To anyone but its owner, a task does not exist. */
export async function ownHead(store: TaskStore, scope: Scope, taskId: string) {
  const head = await store.head(taskId);
  if (!head || !isInScope(head, scope)) throw taskNotFound(taskId);
  return head;
}

export async function readSnapshot(store: TaskStore, taskId: string, view: TaskView): Promise<Snapshot> {
  const snapshot = await store.read(taskId, view);
  if (!snapshot) throw taskNotFound(taskId);
  return snapshot;
}

/** A snapshot of a task and the events after it, each once and in order. It must be closed. */
export class TaskReader {
  readonly #log: TaskLog;
  readonly #cursor: Cursor;
  readonly snapshot: Task;
  /** Events after the snapshot that the cursor will not give. */
  readonly #known: StreamResponse[];

  constructor(log: TaskLog, cursor: Cursor, snapshot: Task, known: StreamResponse[] = []) {
    this.#log = log;
    this.#cursor = cursor;
    this.snapshot = snapshot;
    this.#known = known;
  }

  static async open(log: TaskLog, taskId: string): Promise<TaskReader> {
    const cursor = log.follow(taskId);
    try {
      const { head, task } = await readSnapshot(log.store, taskId, { artifacts: true });
      cursor.seek(head.seq);
      return new TaskReader(log, cursor, task);
    } catch (error) {
      log.release(cursor);
      throw error;
    }
  }

  /** The updates after the snapshot, up to the first state that `isLast` holds for. */
  async *updates(isLast: (state: TaskState) => boolean, signal: AbortSignal): AsyncGenerator<StreamResponse> {
    if (isLast(this.snapshot.status.state)) return;
    this.#stopOn(signal);
    for (let batch = this.#known; ; batch = await this.#cursor.next()) {
      for (const event of batch) {
        // On a stream, a Message would mean a direct reply. The caller's own are in the history.
        if (!event.message) yield event;
        if (isLast(statusOf(event)?.state ?? 'TASK_STATE_WORKING')) return;
      }
    }
  }

  /** The task as far as it is known without waiting. */
  current(): Task {
    return this.#foldKnown().task;
  }

  /** Waits for the task to finish or to need its caller. */
  async settled(signal: AbortSignal): Promise<Task> {
    const fold = this.#foldKnown();
    this.#stopOn(signal);
    while (!isSettled(fold.status.state)) {
      for (const event of await this.#cursor.next()) {
        if (!isSettled(fold.status.state)) fold.apply(event);
      }
    }
    return fold.task;
  }

  close(): void {
    this.#log.release(this.#cursor);
  }

  #foldKnown(): TaskFold {
    const fold = new TaskFold(this.snapshot);
    for (const event of this.#known) fold.apply(event);
    return fold;
  }

  /** The signal lives no longer than the call, so the listener need not be removed. */
  #stopOn(signal: AbortSignal): void {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => this.#cursor.fail(signal.reason));
  }
}
