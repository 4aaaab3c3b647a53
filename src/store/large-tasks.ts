/** Reads a large task in two passes over its log, each a page at a time. The first finds the events that the second needs. */
import { largeTask, type Piece, sizeOfParts, wholeTask } from '../protocol/large-task.ts';
import type { LogEvent } from '../protocol/log-event.ts';
import { artifactKey, historyEntryOf } from '../protocol/task-fold.ts';
import { statusOf } from '../protocol/task-state.ts';
import type { Artifact, Message, Task, TaskArtifactUpdateEvent, TimelineEntry } from '../protocol/types.ts';
import { callerMessageIn, chunkIn } from '../protocol/v1_1/numbering.ts';
import { type LogPoint, type LogReads, PAGE_BYTES, readPage, scanLog } from './log-pages.ts';
import type { TaskView } from './task-store.ts';
import { TimelineOutline } from './timeline-outline.ts';

const PAGE_EVENTS = 1000;

/** Where a task's content is in its log. It takes a few bytes for each event. */
class Outline {
  fields!: Task;
  readonly artifacts = new Map<string, { seqs: number[]; size: number }>();
  /** `index` is the message's place in a snapshot's history. */
  history: { seq: number; index: number; size: number }[] = [];
  readonly timeline: TimelineOutline | undefined;
  entries: TimelineEntry[] = [];
  readonly #view: TaskView;

  constructor(view: TaskView) {
    this.#view = view;
    if (view.timeline) this.timeline = new TimelineOutline();
  }

  /** It follows the rules of `TaskFold`. */
  add(event: LogEvent, seq: number): void {
    this.timeline?.add(event, seq);
    const { task } = event;
    const artifactUpdate = this.timeline ? chunkIn(event) : event.artifactUpdate;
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

  /** Drops the messages and timeline entries that the view leaves out. */
  trim(): void {
    const { historyLength, timelineLength, trimToBytes = Number.POSITIVE_INFINITY } = this.#view;
    let room = [...this.artifacts.values()].reduce((left, { size }) => left - size, trimToBytes);
    const firstKept = (sizes: number[], most = Number.POSITIVE_INFINITY) =>
      1 +
      sizes.findLastIndex((size, index) => {
        if (sizes.length - index > most) return true;
        room -= size;
        return room < 0;
      });
    this.history.splice(
      0,
      firstKept(
        this.history.map(({ size }) => size),
        historyLength,
      ),
    );
    if (this.timeline)
      this.entries = this.timeline.entries.slice(firstKept(this.timeline.sizes, timelineLength));
  }

  #addChunk(artifact: Artifact, seq: number, append: boolean | undefined): void {
    if (!this.#view.artifacts || this.#view.artifactIds?.has(artifact.artifactId) === false) return;
    const sources = (append && this.artifacts.get(artifactKey(artifact))) || { seqs: [], size: 0 };
    sources.seqs.push(seq);
    sources.size += sizeOfParts(artifact.parts);
    this.artifacts.set(artifactKey(artifact), sources);
  }
}

/** An event's number, and how to take a piece of the task from that event. */
type Source = [seq: number, take: (event: LogEvent) => Piece];

function* sourcesOf({ fields, artifacts, history, timeline, entries }: Outline): Generator<Source> {
  for (const [key, { seqs }] of artifacts) {
    const take = (event: LogEvent): Piece => {
      const artifact = event.task?.artifacts?.findLast(({ artifactId }) => artifactId === key);
      const update = artifact ? { taskId: fields.id, artifact } : (chunkIn(event) as TaskArtifactUpdateEvent);
      return {
        artifactUpdate: timeline
          ? { ...update, artifact: timeline.completeArtifact(update.artifact) }
          : update,
      };
    };
    for (const seq of seqs) yield [seq, take];
  }
  for (const { seq, index } of history) {
    const take = (event: LogEvent) =>
      timeline && event.message
        ? callerMessageIn(event)
        : (event.task?.history?.[index] ?? historyEntryOf(event));
    yield [seq, (event) => ({ message: take(event) as Message })];
  }
  if (timeline)
    for (const entry of entries)
      yield [Number(entry.generation), (event) => timeline.completeEntry(entry, event)];
}

async function* piecesOf(store: LogReads, taskId: string, outline: Outline): AsyncGenerator<Piece[]> {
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
      .map(([seq, take]) => take(bySeq.get(seq) as LogEvent));
  }
}

/** The task as it was at `seq`. It is a `LargeTask` if the view asks for pieces. */
export async function readLargeTask(store: LogReads, at: LogPoint, view: TaskView): Promise<Task> {
  const outline = new Outline(view);
  await scanLog(store, at, (event, seq) => outline.add(event, seq));
  outline.trim();
  const fields = outline.timeline?.completeFields(outline.fields) ?? outline.fields;
  const task = largeTask(fields, () => piecesOf(store, at.id, outline));
  return view.inPieces ? task : wholeTask(task);
}
