import { appendParts } from './joined-text.ts';
import type {
  Artifact,
  Message,
  StreamResponse,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatus,
} from './types.ts';

/** In the metadata of a status update that shows a question again. The history has that question already. */
export const RESTATED = 'tasuki/restated';

/** The message that an update adds to its task's history. Progress notes are transient and add none. */
export function historyEntryOf(event: StreamResponse): Message | undefined {
  if (event.statusUpdate?.metadata?.[RESTATED] === true) return undefined;
  const status = event.statusUpdate?.status;
  return event.message ?? (status?.state === 'TASK_STATE_WORKING' ? undefined : status?.message);
}

/** An artifact must have a part, so a stream with no more content sends empty text as its last chunk. */
export function isEmptyLastChunk({ lastChunk, artifact: { parts } }: TaskArtifactUpdateEvent): boolean {
  return lastChunk === true && parts.length === 1 && parts[0]?.text === '';
}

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

  constructor(snapshot: Task) {
    this.#base = snapshot;
    this.#status = snapshot.status;
    this.#applySnapshot(snapshot);
  }

  get status() {
    return this.#status;
  }

  artifact(artifactId: string): Artifact | undefined {
    return this.#artifacts.get(artifactId);
  }

  /** The task so far. Its lists are the fold's own, and grow with later events. */
  get task(): Task {
    const { id, contextId, metadata } = this.#base;
    const task: Task =
      contextId === undefined ? { id, status: this.#status } : { id, contextId, status: this.#status };
    if (metadata) task.metadata = metadata;
    if (this.#artifacts.size > 0) task.artifacts = [...this.#artifacts.values()];
    if (this.#history.length > 0) task.history = this.#history;
    return task;
  }

  apply(event: StreamResponse): void {
    if (event.task) {
      this.#applySnapshot(event.task);
    } else if (event.artifactUpdate) {
      this.#applyChunk(event.artifactUpdate);
    } else {
      if (event.statusUpdate) this.#status = event.statusUpdate.status;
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

  #replace(artifact: Artifact): void {
    this.#artifacts.set(artifact.artifactId, appendParts({ ...artifact, parts: [] }, artifact.parts));
  }

  #applyChunk(update: TaskArtifactUpdateEvent): void {
    const begun = update.append ? this.#artifacts.get(update.artifact.artifactId) : undefined;
    if (!begun) {
      this.#replace(update.artifact);
      return;
    }
    const { parts, metadata, ...fields } = update.artifact;
    Object.assign(begun, fields);
    if (metadata) begun.metadata = { ...begun.metadata, ...metadata };
    if (!isEmptyLastChunk(update)) appendParts(begun, parts);
  }
}

/** The task with only its latest messages (§3.2.4). */
export function withHistoryLength(task: Task, historyLength: number | undefined): Task {
  if (historyLength === undefined || !task.history) return task;
  const { history, ...rest } = task;
  return historyLength === 0 ? rest : { ...rest, history: history.slice(-historyLength) };
}
