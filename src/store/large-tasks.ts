/** Reads a large task in two passes over its log, each a page at a time. The first finds the events that the second needs. */
import { setImmediate as nextTurn } from 'node:timers/promises';
import { hasReason, taskNotFound } from '../protocol/errors.ts';
import { largeTask, sizeOfParts, wholeTask } from '../protocol/large-task.ts';
import { historyEntryOf } from '../protocol/task-fold.ts';
import { statusOf } from '../protocol/task-state.ts';
import type { Artifact, Message, StreamResponse, Task } from '../protocol/types.ts';
import type { TaskHead, TaskStore, TaskView } from './task-store.ts';

const PAGE_BYTES = 256 * 1024;
const PAGE_EVENTS = 1000;

export type LogReads = Pick<TaskStore, 'events' | 'eventsAt'>;

/** Where a task's content is in its log. It takes a few bytes for each event. */
class Outline {
  fields!: Task;
  readonly artifacts = new Map<string, { seqs: number[]; size: number }>();
  /** `index` is the message's place in a snapshot's history. */
  history: { seq: number; index: number; size: number }[] = [];
  readonly #view: TaskView;

  constructor(view: TaskView) {
    this.#view = view;
  }

  /** It follows the rules of `TaskFold`. */
  add(event: StreamResponse, seq: number): void {
    const { task, artifactUpdate } = event;
    if (task) {
      const { id, contextId, status, metadata, history, artifacts = [] } = task;
      this.fields = { id, contextId, status, ...(metadata && { metadata }) };
      if (history?.length)
        this.history = history.map(({ parts }, index) => ({ seq, index, size: sizeOfParts(parts) }));
      for (const artifact of artifacts) this.#addChunk(artifact, seq, false);
    } else if (artifactUpdate) this.#addChunk(artifactUpdate.artifact, seq, artifactUpdate.append);
    else {
      this.fields.status = statusOf(event) ?? this.fields.status;
      const message = historyEntryOf(event);
      if (message) this.history.push({ seq, index: 0, size: sizeOfParts(message.parts) });
    }
  }

  /** Drops the messages that the view leaves out. */
  trimHistory(): void {
    const { historyLength = Number.POSITIVE_INFINITY, trimToBytes = Number.POSITIVE_INFINITY } = this.#view;
    let room = [...this.artifacts.values()].reduce((left, { size }) => left - size, trimToBytes);
    const lastLeftOut = this.history.findLastIndex(({ size }, index) => {
      room -= size;
      return room < 0 || this.history.length - index > historyLength;
    });
    this.history.splice(0, lastLeftOut + 1);
  }

  #addChunk({ artifactId, parts }: Artifact, seq: number, append: boolean | undefined): void {
    if (!this.#view.artifacts || this.#view.artifactIds?.has(artifactId) === false) return;
    const sources = (append && this.artifacts.get(artifactId)) || { seqs: [], size: 0 };
    sources.seqs.push(seq);
    sources.size += sizeOfParts(parts);
    this.artifacts.set(artifactId, sources);
  }
}

/** An event's number, and how to take a piece of the task from that event. */
type Source = [seq: number, take: (event: StreamResponse) => StreamResponse];

function* sourcesOf({ fields, artifacts, history }: Outline): Generator<Source> {
  for (const [id, { seqs }] of artifacts) {
    const take = (event: StreamResponse): StreamResponse => {
      const artifact = event.task?.artifacts?.findLast(({ artifactId }) => artifactId === id);
      return artifact ? { artifactUpdate: { taskId: fields.id, artifact } } : event;
    };
    for (const seq of seqs) yield [seq, take];
  }
  for (const { seq, index } of history)
    yield [seq, (event) => ({ message: (event.task?.history?.[index] ?? historyEntryOf(event)) as Message })];
}

/** SQLite answers at once, so other calls are let in before each page. */
async function readPage(taskId: string, read: () => Promise<StreamResponse[]>): Promise<StreamResponse[]> {
  await nextTurn();
  const events = await read();
  // The log has no gaps, so the task has been deleted.
  if (events.length === 0) throw taskNotFound(taskId);
  return events;
}

async function* piecesOf(
  store: LogReads,
  taskId: string,
  outline: Outline,
): AsyncGenerator<StreamResponse[]> {
  const sources = sourcesOf(outline);
  const wanted: Source[] = [];
  for (;;) {
    while (wanted.length < PAGE_EVENTS) {
      const next = sources.next();
      if (next.done) break;
      wanted.push(next.value);
    }
    if (wanted.length === 0) return;
    const seqs = [...new Set(wanted.map(([seq]) => seq))];
    const events = await readPage(taskId, () => store.eventsAt(taskId, seqs, PAGE_BYTES));
    const bySeq = new Map(events.map((event, index) => [seqs[index], event]));
    const unread = wanted.findIndex(([seq]) => !bySeq.has(seq));
    yield wanted
      .splice(0, unread < 0 ? wanted.length : unread)
      .map(([seq, take]) => take(bySeq.get(seq) as StreamResponse));
  }
}

/** The task as it was at `seq`. It is a `LargeTask` if the view asks for pieces. */
export async function readLargeTask(
  store: LogReads,
  { id, seq: end }: Pick<TaskHead, 'id' | 'seq'>,
  view: TaskView,
): Promise<Task> {
  const outline = new Outline(view);
  for (let seq = 0; seq < end; ) {
    const events = await readPage(id, () => store.events(id, seq, PAGE_BYTES));
    for (const event of events.slice(0, end - seq)) outline.add(event, ++seq);
  }
  outline.trimHistory();
  const task = largeTask(outline.fields, () => piecesOf(store, id, outline));
  return view.inPieces ? task : wholeTask(task);
}

/** Gives the tasks of a page. Those that were too large to read with it are read now, and left out if they are gone. */
export async function completePage(
  store: LogReads,
  page: { head: TaskHead; task: Task | undefined }[],
  view: TaskView,
): Promise<Task[]> {
  const tasks: Task[] = [];
  for (const { head, task } of page) {
    try {
      tasks.push(task ?? (await readLargeTask(store, head, view)));
    } catch (error) {
      if (!hasReason(error, 'TASK_NOT_FOUND')) throw error;
    }
  }
  return tasks;
}
