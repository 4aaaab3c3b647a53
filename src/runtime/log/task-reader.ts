import { taskNotFound } from '../../protocol/errors.ts';
import { isLarge, SMALL_TASK_BYTES, sizeOfEvent } from '../../protocol/large-task.ts';
import { type LogEvent, plainUpdate } from '../../protocol/log-event.ts';
import type { LogEntry } from '../../protocol/service.ts';
import { TaskFold, withLengths } from '../../protocol/task-fold.ts';
import { isSettled, isTerminal, statusOf } from '../../protocol/task-state.ts';
import type { Task, TaskStatus } from '../../protocol/types.ts';
import { firstGeneration, Numbering } from '../../protocol/v1_1/numbering.ts';
import { ResumedNumbering, readFromLog } from '../../store/from-log.ts';
import type { LogPoint } from '../../store/log-pages.ts';
import {
  isInScope,
  readSnapshot,
  type Scope,
  type TaskStore,
  type TaskView,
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

interface Reading {
  log: TaskLog;
  cursor: Cursor;
  /** The events up to this number are in `snapshot`, or the reader has them. */
  seq: number;
  snapshot?: Task;
  known: LogEvent[];
  numbering: Numbering | ResumedNumbering | undefined;
}

/** It releases the cursor. */
async function* entriesOf(
  { log, cursor, seq, snapshot, known, numbering }: Reading,
  isLast: (status: TaskStatus) => boolean,
  signal: AbortSignal,
): AsyncGenerator<LogEntry> {
  try {
    if (snapshot) yield { event: { task: snapshot }, seq };
    if (snapshot && isLast(snapshot.status)) return;
    stopOn(signal, cursor);
    for (let batch = known; ; batch = await cursor.next()) {
      for (const stored of batch) {
        seq++;
        const event = numbering ? await numbering.next(stored, seq) : plainUpdate(stored);
        if (event) yield { event, seq };
        const status = statusOf(stored);
        if (status && isLast(status)) return;
      }
    }
  } finally {
    log.release(cursor);
  }
}

export const endsTask = ({ state }: TaskStatus) => isTerminal(state);

/** The events after `seq`, to the task's end, with no snapshot. */
export async function* resume(
  log: TaskLog,
  after: LogPoint,
  { timeline }: Pick<TaskView, 'timeline'>,
  signal: AbortSignal,
): AsyncGenerator<LogEntry> {
  const { id, seq } = after;
  const cursor = log.follow(id);
  try {
    cursor.seek(seq);
    const numbering = timeline ? new ResumedNumbering(log.store, id) : undefined;
    cursor.notify((await log.store.head(id))?.seq ?? seq);
    yield* entriesOf({ log, cursor, seq, known: [], numbering }, endsTask, signal);
  } finally {
    log.release(cursor);
  }
}

/** A snapshot of a task and the events after it, each once and in order. It must be closed. */
export class TaskReader {
  readonly #log: TaskLog;
  readonly #cursor: Cursor;
  readonly #view: TaskView;
  readonly snapshot: Task;
  /** The number of the last event that the snapshot holds. */
  readonly seq: number;
  /** Events after the snapshot that the cursor will not give. */
  readonly #known: LogEvent[];

  private constructor(
    log: TaskLog,
    cursor: Cursor,
    view: TaskView,
    snapshot: Task,
    seq: number,
    known: LogEvent[],
  ) {
    this.seq = seq;
    this.#log = log;
    this.#cursor = cursor;
    this.#view = view;
    this.snapshot = snapshot;
    this.#known = known;
  }

  static async open(log: TaskLog, taskId: string, view: TaskView): Promise<TaskReader> {
    const cursor = log.follow(taskId);
    try {
      const { head, task } = await readSnapshot(log.store, taskId, view);
      cursor.seek(head.seq);
      return new TaskReader(log, cursor, view, task, head.seq, []);
    } catch (error) {
      log.release(cursor);
      throw error;
    }
  }

  /** For a task that has just been committed with these updates, and whose turn has not begun. It reads nothing. */
  static ofNewTask(log: TaskLog, task: Task, updates: LogEvent[], view: TaskView): TaskReader {
    const cursor = log.follow(task.id);
    cursor.seek(1 + updates.length);
    return new TaskReader(log, cursor, view, view.timeline ? firstGeneration(task) : task, 1, updates);
  }

  /** The snapshot, and the updates up to the first status that `isLast` holds for. It closes the reader. */
  entries(isLast: (status: TaskStatus) => boolean, signal: AbortSignal): AsyncGenerator<LogEntry> {
    const snapshot = withLengths(this.snapshot, this.#view);
    const reading = { log: this.#log, cursor: this.#cursor, seq: this.seq, known: this.#known };
    return entriesOf({ ...reading, snapshot, numbering: this.#numbering() }, isLast, signal);
  }

  /** The task as far as it is known without waiting. */
  current(): Task {
    return isLarge(this.snapshot)
      ? this.snapshot
      : withLengths(this.#foldKnown(this.#numbering()).task, this.#view);
  }

  /** Waits for the task to finish or to need its caller. A task that grows large is let go, and read again then. */
  async settled(caller: { readonly signal: AbortSignal }): Promise<Task> {
    const numbering = this.#numbering();
    let fold = isLarge(this.snapshot) ? undefined : this.#foldKnown(numbering);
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
          if (fold) applyTo(fold, event, seq, numbering);
        }
      }
    } finally {
      clearTimeout(watch);
    }
    if (fold || seq === this.seq) return withLengths(fold?.task ?? this.snapshot, this.#view);
    return readFromLog(this.#log.store, { id: this.snapshot.id, seq }, this.#view);
  }

  close(): void {
    this.#log.release(this.#cursor);
  }

  #numbering(): Numbering | undefined {
    return this.#view.timeline ? new Numbering(this.snapshot) : undefined;
  }

  #foldKnown(numbering: Numbering | undefined): TaskFold {
    const fold = new TaskFold(this.snapshot);
    let { seq } = this;
    for (const event of this.#known) applyTo(fold, event, ++seq, numbering);
    return fold;
  }
}

function applyTo(fold: TaskFold, event: LogEvent, seq: number, numbering: Numbering | undefined): void {
  if (numbering) numbering.apply(fold, event, seq);
  else fold.apply(event);
}
