/** Reads the tasks that one query cannot give: large ones, and those with a timeline. */
import { hasReason } from '../protocol/errors.ts';
import { SMALL_TASK_BYTES, sizeOfEvent } from '../protocol/large-task.ts';
import type { LogEvent } from '../protocol/log-event.ts';
import { TaskFold, withLengths } from '../protocol/task-fold.ts';
import { statusOf } from '../protocol/task-state.ts';
import type { StreamResponse, Task } from '../protocol/types.ts';
import { mayChangeQuestions } from '../protocol/v1_1/elicitations.ts';
import { chunkIn, firstGeneration, Numbering } from '../protocol/v1_1/numbering.ts';
import { readLargeTask } from './large-tasks.ts';
import { type LogPoint, type LogReads, scanLog } from './log-pages.ts';
import type { TaskHead, TaskView } from './task-store.ts';

/** The memory for the tasks of one page. */
const PAGE_MEMORY_BYTES = 16 * 1024 * 1024;

/** Gives nothing if the task is larger than `maxBytes`. */
async function foldWithTimeline(
  store: LogReads,
  at: LogPoint,
  view: TaskView,
  maxBytes: number,
): Promise<Task | undefined> {
  const numbering = new Numbering();
  let fold = undefined as TaskFold | undefined;
  let bytes = 0;
  await scanLog(store, at, (event, seq) => {
    if (!view.artifacts && chunkIn(event)) return true;
    if (fold) numbering.apply(fold, event, seq);
    else fold = new TaskFold(firstGeneration(event.task as Task));
    bytes += sizeOfEvent(event.task?.history?.[0] ? { message: event.task.history[0] } : event);
    return bytes <= maxBytes;
  });
  return fold && bytes <= maxBytes
    ? withLengths({ ...fold.task, generation: String(at.seq) }, view)
    : undefined;
}

export async function readFromLog(
  store: LogReads,
  at: LogPoint,
  view: TaskView,
  maxBytes = SMALL_TASK_BYTES,
): Promise<Task> {
  const small = view.timeline ? await foldWithTimeline(store, at, view, maxBytes) : undefined;
  return small ?? readLargeTask(store, at, view);
}

/** A `Numbering` for a reader who begins in mid-log, with no snapshot. The earlier log is read only for an event that needs it. */
export class ResumedNumbering {
  readonly #store: LogReads;
  readonly #taskId: string;
  readonly #numbering = new Numbering();
  #knowsQuestions = false;

  constructor(store: LogReads, taskId: string) {
    this.#store = store;
    this.#taskId = taskId;
  }

  async next(event: LogEvent, seq: number): Promise<StreamResponse> {
    const status = statusOf(event);
    if (!this.#knowsQuestions && status && mayChangeQuestions(status)) {
      const before = { id: this.#taskId, seq: seq - 1 };
      await scanLog(
        this.#store,
        before,
        (earlier, at) => chunkIn(earlier) ?? this.#numbering.next(earlier, at),
      );
      this.#knowsQuestions = true;
    }
    return this.#numbering.next(event, seq);
  }
}

/** Gives the tasks of a page. Those that could not be read with it are read now, and left out if they are gone. */
export async function completePage(
  store: LogReads,
  page: { head: TaskHead; task: Task | undefined }[],
  view: TaskView,
): Promise<Task[]> {
  const tasks: Task[] = [];
  const maxBytes = Math.min(SMALL_TASK_BYTES, PAGE_MEMORY_BYTES / page.length);
  for (const { head, task } of page) {
    try {
      tasks.push(task ?? (await readFromLog(store, head, view, maxBytes)));
    } catch (error) {
      if (!hasReason(error, 'TASK_NOT_FOUND')) throw error;
    }
  }
  return tasks;
}
