import { A2AError, aboutTask } from '../../protocol/errors.ts';
import type { Message, StreamResponse, TaskState } from '../../protocol/types.ts';
import {
  type NewTask,
  storeUnavailable,
  type TaskHead,
  type TaskStore,
  type TaskWrite,
  type WriteResult,
} from '../../store/task-store.ts';
import { ChurnMap } from '../../support/churn-map.ts';
import { ChunkPacer } from './chunk-pacer.ts';
import { Cursor } from './cursor.ts';

interface LogListener {
  /** A write has left a webhook something to be sent. */
  owed(): void;
  /** A status update has been committed. */
  status(state: TaskState): void;
}

/** The store, and the readers that follow it. Every write goes through here, so that they hear of it. */
export class TaskLog {
  readonly store: TaskStore;
  readonly maxTaskBytes: number;
  readonly pacer = new ChunkPacer();
  failedWrites = 0;
  readonly #cursors = new ChurnMap<string, Set<Cursor>>();
  readonly #listener: LogListener;
  #closed: A2AError | undefined;

  constructor(store: TaskStore, listener: LogListener, maxTaskBytes: number) {
    this.store = store;
    this.maxTaskBytes = maxTaskBytes;
    this.#listener = listener;
  }

  /** How many tasks have a reader. */
  get followed(): number {
    return this.#cursors.size;
  }

  get followedIds(): Iterable<string> {
    return this.#cursors.keys();
  }

  /** Rejects if the task is too large. */
  create(task: NewTask): Promise<WriteResult> {
    task.maxBytes = this.maxTaskBytes;
    return this.#announce(task.id, task, this.store.create(task));
  }

  /** Rejects a message or a signal that the task has no room for. A status, such as a cancel's, always has room. */
  append(write: TaskWrite): Promise<WriteResult> {
    if (write.signal || write.events[0]?.message) write.maxBytes = this.maxTaskBytes;
    return this.#announce(write.taskId, write, this.store.append(write));
  }

  /** For what a turn writes. The outcome is `full` if the task has no room for it. */
  appendOutput(write: TaskWrite): Promise<WriteResult> {
    write.maxBytes = this.maxTaskBytes;
    return this.#announce(write.taskId, write, this.store.append(write), true);
  }

  /** Throws as `append` would, for a message that has an effect before it is stored. */
  checkRoom({ bytes = 0 }: TaskHead, message: Message): void {
    if (bytes + Buffer.byteLength(JSON.stringify({ message })) > this.maxTaskBytes) throw this.#noRoom();
  }

  /** Open the cursor before reading the snapshot that it is to follow, and `release` it afterwards. */
  follow(taskId: string): Cursor {
    const cursor = new Cursor(this.store, taskId);
    this.#cursors.set(taskId, (this.#cursors.get(taskId) ?? new Set<Cursor>()).add(cursor));
    if (this.#closed) this.interrupt(taskId, this.#closed);
    return cursor;
  }

  release(cursor: Cursor): void {
    const cursors = this.#cursors.get(cursor.taskId);
    if (cursors?.delete(cursor) && cursors.size === 0) this.#cursors.delete(cursor.taskId);
  }

  /** Tells a task's readers that no more is coming for now. */
  interrupt(taskId: string, error: A2AError): void {
    const { reason, message, cause, retryAfterSeconds } = error;
    const named = new A2AError(reason, message, { cause, retryAfterSeconds, details: aboutTask(taskId) });
    for (const cursor of this.#cursors.get(taskId) ?? []) cursor.fail(named);
  }

  /** Says that a task's log reaches `seq`. `events` are the last of it, if they are at hand. */
  notify(taskId: string, seq: number, events?: StreamResponse[]): void {
    for (const cursor of this.#cursors.get(taskId) ?? []) cursor.notify(seq, events);
  }

  /** Ends every reader with `error`. */
  close(error: A2AError): void {
    this.#closed = error;
    for (const taskId of this.#cursors.keys()) this.interrupt(taskId, error);
  }

  #noRoom(): A2AError {
    return new A2AError(
      'REQUEST_TOO_LARGE',
      `This would take the task past its limit of ${this.maxTaskBytes} bytes. Send large content as a file`,
    );
  }

  #announce(taskId: string, { events }: NewTask | TaskWrite, commit: Promise<WriteResult>, isOutput = false) {
    return commit.then(
      (result) => {
        if (result.outcome === 'full' && !isOutput) throw this.#noRoom();
        if (result.outcome !== 'committed') return result;
        if (result.owed) this.#listener.owed();
        for (const { statusUpdate } of events)
          if (statusUpdate) this.#listener.status(statusUpdate.status.state);
        this.notify(taskId, result.seq, events);
        return result;
      },
      (cause) => {
        this.failedWrites++;
        throw storeUnavailable(cause);
      },
    );
  }
}
