import { A2AError, aboutTask } from '../protocol/errors.ts';
import type { NewTask, TaskStore, TaskWrite, WriteResult } from '../store/task-store.ts';
import { Cursor } from './cursor.ts';

export function storeUnavailable(cause: unknown): A2AError {
  return new A2AError('UNAVAILABLE', 'The task store is not available', { cause, retryAfterSeconds: 1 });
}

/** The store, and the readers that follow it. Every write goes through here, so that they hear of it. */
export class TaskLog {
  readonly store: TaskStore;
  readonly #cursors = new Map<string, Set<Cursor>>();
  readonly #onOwed: () => void;
  #closed: A2AError | undefined;

  /** `onOwed` is called when a write leaves a webhook something to be sent. */
  constructor(store: TaskStore, onOwed: () => void) {
    this.store = store;
    this.#onOwed = onOwed;
  }

  /** How many tasks have a reader. */
  get followed(): number {
    return this.#cursors.size;
  }

  create(task: NewTask): Promise<WriteResult> {
    return this.#announce(task.id, task, this.store.create(task));
  }

  append(write: TaskWrite): Promise<WriteResult> {
    return this.#announce(write.taskId, write, this.store.append(write));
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

  /** Finds what other processes have written. */
  async poll(): Promise<void> {
    if (this.#cursors.size === 0) return;
    for (const [taskId, seq] of await this.store.positions([...this.#cursors.keys()])) {
      for (const cursor of this.#cursors.get(taskId) ?? []) cursor.notify(seq);
    }
  }

  /** Ends every reader with `error`. */
  close(error: A2AError): void {
    this.#closed = error;
    for (const taskId of this.#cursors.keys()) this.interrupt(taskId, error);
  }

  #announce(taskId: string, { events }: NewTask | TaskWrite, commit: Promise<WriteResult>) {
    return commit.then(
      (result) => {
        if (result.outcome !== 'committed') return result;
        if (result.owed) this.#onOwed();
        for (const cursor of this.#cursors.get(taskId) ?? []) cursor.notify(result.seq, events);
        return result;
      },
      (cause) => Promise.reject(storeUnavailable(cause)),
    );
  }
}
