import { appendParts } from './joined-text.ts';
import type {
  Artifact,
  Message,
  StreamResponse,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatus,
  TaskStatusUpdateEvent,
} from './types.ts';
import { markChunk, TimelineFold } from './v1_1/timeline-fold.ts';

/** In the metadata of a status update that shows a question again. The history has that question already. */
export const RESTATED = 'tasuki/restated';

/** The message that an update adds to its task's history. Progress notes are transient and add none. */
export function historyEntryOf(event: StreamResponse): Message | undefined {
  if (event.statusUpdate?.metadata?.[RESTATED] === true) return undefined;
  const status = event.statusUpdate?.status;
  return (
    event.message ??
    event.messageUpdate?.message ??
    (status?.state === 'TASK_STATE_WORKING' ? undefined : status?.message)
  );
}

/** An artifact must have a part, so a stream with no more content sends empty text as its last chunk. */
export function isEmptyLastChunk({ lastChunk, artifact: { parts } }: TaskArtifactUpdateEvent): boolean {
  return lastChunk === true && parts.length === 1 && parts[0]?.text === '';
}

/** Whether the caller wrote the artifact, on a live stream. It is then no part of the task's output. */
export const isFromCaller = ({ role }: Pick<Artifact, 'role'>) => role === 'ROLE_USER';

/** Tells a task's artifacts apart. A caller's never replaces the agent's, whatever id it is given. */
export const artifactKey = (artifact: Pick<Artifact, 'artifactId' | 'role'>) =>
  isFromCaller(artifact) ? `\0${artifact.artifactId}` : artifact.artifactId;

/** The task to start a fold from. A 0.3 stream may begin with an update, and not with the task. */
export function firstTask({ task, statusUpdate, artifactUpdate }: StreamResponse): Task {
  const { taskId = '', contextId } = statusUpdate ?? artifactUpdate ?? {};
  return task ?? { id: taskId, contextId, status: { state: 'TASK_STATE_WORKING' } };
}

/**
 * Builds a task from a snapshot and the events after it, at a constant cost for each event.
 * Events are never changed, so readers may share them.
 */
export class TaskFold {
  #base: Task;
  #status: TaskStatus;
  #history: Message[] = [];
  readonly #artifacts = new Map<string, Artifact>();
  /** Only a task of A2A 1.1 has one. */
  readonly #timeline: TimelineFold | undefined;

  constructor(snapshot: Task) {
    this.#base = snapshot;
    this.#status = snapshot.status;
    this.#applySnapshot(snapshot);
    if (snapshot.generation) this.#timeline = new TimelineFold();
    this.#timeline?.apply({ task: snapshot });
  }

  get status() {
    return this.#status;
  }

  /** `key` is from `artifactKey`. For the agent's own artifact, that is its id. */
  artifact(key: string): Artifact | undefined {
    return this.#artifacts.get(key);
  }

  /** The task so far. Its lists are the fold's own, and grow with later events. */
  get task(): Task {
    const { id, contextId, metadata } = this.#base;
    const task: Task =
      contextId === undefined ? { id, status: this.#status } : { id, contextId, status: this.#status };
    if (metadata) task.metadata = metadata;
    if (this.#artifacts.size > 0) task.artifacts = [...this.#artifacts.values()];
    if (this.#history.length > 0) task.history = this.#history;
    this.#timeline?.addTo(task);
    return task;
  }

  apply(event: StreamResponse): void {
    this.#timeline?.apply(event);
    if (event.task) {
      this.#applySnapshot(event.task);
    } else if (event.artifactUpdate) {
      const { artifact, generation, lastChunk } = event.artifactUpdate;
      const start = generation && this.#artifacts.get(artifactKey(artifact))?.startGeneration;
      const changed = this.#applyChunk(event.artifactUpdate);
      if (generation) markChunk(changed, start, generation, lastChunk);
    } else {
      if (event.statusUpdate) this.#applyStatus(event.statusUpdate);
      const entry = historyEntryOf(event);
      if (entry) this.#history.push(entry);
    }
  }

  /** A snapshot may leave out artifacts and history. That does not take back what has arrived. */
  #applySnapshot(task: Task): void {
    this.#base = task;
    this.#status = task.status;
    if (task.history?.length) this.#history = [...task.history];
    for (const artifact of task.artifacts ?? []) this.#replace(artifact);
  }

  #applyStatus({ status, generation }: TaskStatusUpdateEvent): void {
    this.#status = status;
    // Many agents never mark a last chunk.
    if (generation && status.state === 'TASK_STATE_COMPLETED')
      for (const artifact of this.#artifacts.values()) artifact.endGeneration ??= generation;
  }

  #replace(artifact: Artifact): Artifact {
    const own = appendParts({ ...artifact, parts: [] }, artifact.parts);
    this.#artifacts.set(artifactKey(artifact), own);
    return own;
  }

  #applyChunk(update: TaskArtifactUpdateEvent): Artifact {
    const begun = update.append ? this.#artifacts.get(artifactKey(update.artifact)) : undefined;
    if (!begun) return this.#replace(update.artifact);
    const { parts, metadata, ...fields } = update.artifact;
    Object.assign(begun, fields);
    if (metadata) begun.metadata = { ...begun.metadata, ...metadata };
    return isEmptyLastChunk(update) ? begun : appendParts(begun, parts);
  }
}

function withLatest(task: Task, list: 'history' | 'timeline', length: number | undefined): Task {
  if (length === undefined || !task[list]) return task;
  const { [list]: all = [], ...rest } = task;
  return length === 0 ? rest : { ...rest, [list]: all.slice(-length) };
}

/** The task with only its latest messages and timeline entries (§3.2.4). */
export function withLengths(
  task: Task,
  lengths: { historyLength?: number; timelineLength?: number } | undefined,
): Task {
  return withLatest(withLatest(task, 'history', lengths?.historyLength), 'timeline', lengths?.timelineLength);
}
