import { taskNotFound } from '../../protocol/errors.ts';
import type { LogEvent } from '../../protocol/log-event.ts';
import type { TaskStore } from '../../store/task-store.ts';

const CATCH_UP_BYTES = 256 * 1024;

/**
 * One reader's place in a task's log. A reader that keeps up is handed each commit; one that falls
 * behind reads the store at its own pace. Either way it holds one batch at most.
 */
export class Cursor {
  readonly taskId: string;
  readonly #store: TaskStore;
  /** The last event that was read or is in `#ready`. Unknown until `seek`. */
  #position = Number.POSITIVE_INFINITY;
  #logEnd = 0;
  #ready: LogEvent[] | undefined;
  #failure: { error: unknown } | undefined;
  #wake: (() => void) | undefined;

  constructor(store: TaskStore, taskId: string) {
    this.#store = store;
    this.taskId = taskId;
  }

  /** Reading begins after `seq`. */
  seek(seq: number): void {
    this.#position = seq;
  }

  /** Says that the log reaches `seq`. `events` are the last of it, if they are at hand. */
  notify(seq: number, events?: LogEvent[]): void {
    if (events?.length && !this.#ready && seq - events.length === this.#position) {
      this.#ready = events;
      this.#position = seq;
    }
    this.#logEnd = Math.max(this.#logEnd, seq);
    this.#wake?.();
  }

  /** Makes `next` throw once it has nothing more to give. */
  fail(error: unknown): void {
    this.#failure ??= { error };
    this.#wake?.();
  }

  /** The next events, at least one. */
  async next(): Promise<LogEvent[]> {
    for (;;) {
      const ready = this.#ready;
      if (ready) {
        this.#ready = undefined;
        return ready;
      }
      if (this.#logEnd > this.#position) await this.#catchUp();
      else if (this.#failure) throw this.#failure.error;
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }

  async #catchUp(): Promise<void> {
    const from = this.#position;
    const events = await this.#store.events(this.taskId, from, CATCH_UP_BYTES);
    // The log has no gaps, so the task has been deleted.
    if (events.length === 0) throw taskNotFound(this.taskId);
    this.notify(from + events.length, events);
  }
}
