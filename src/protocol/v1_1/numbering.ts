/** Turns a task's log into the events of A2A 1.1. Each event of the log becomes one, and its number is the generation. */

import type { LogEvent } from '../log-event.ts';
import type { TaskFold } from '../task-fold.ts';
import type {
  Message,
  StreamResponse,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatusUpdateEvent,
} from '../types.ts';
import { OpenQuestions } from './elicitations.ts';
import { messageUpdateEvent } from './timeline-fold.ts';

/** The caller's message in an event, with the hint that it came with. */
export function callerMessageIn({
  task,
  message = task?.history?.[0],
  elicitationIds,
}: LogEvent): Message | undefined {
  return message && elicitationIds ? { ...message, elicitationIds } : message;
}

/** The chunk in an event, whoever wrote it. */
export function chunkIn({ artifactUpdate, callerChunk }: LogEvent): TaskArtifactUpdateEvent | undefined {
  return callerChunk
    ? { ...callerChunk, artifact: { ...callerChunk.artifact, role: 'ROLE_USER' } }
    : artifactUpdate;
}

/** A task as it was created. */
export function firstGeneration(task: Task): Task {
  const generation = '1';
  return {
    ...task,
    generation,
    timeline: task.history?.slice(0, 1).map((message) => ({ message, generation })),
  };
}

export class Numbering {
  readonly #questions: OpenQuestions;

  /** `task` is as of the event before the first that is to be numbered. */
  constructor(task: Pick<Task, 'elicitations'> = {}) {
    this.#questions = new OpenQuestions(task.elicitations);
  }

  /** Takes each event in turn. */
  next(event: LogEvent, seq: number): StreamResponse {
    const generation = String(seq);
    const { task } = event;
    if (task && seq === 1) return { task: firstGeneration(task) };
    const chunk = chunkIn(event);
    if (chunk) return { artifactUpdate: { ...chunk, generation } };
    if (event.message) {
      const { taskId = '', contextId } = event.message;
      return messageUpdateEvent({
        taskId,
        contextId,
        message: callerMessageIn(event) as Message,
        generation,
      });
    }
    // A later snapshot changes the task's metadata. A stream has only one task, so it becomes a status update.
    const update = task
      ? { taskId: task.id, contextId: task.contextId, status: task.status, metadata: task.metadata }
      : (event.statusUpdate as TaskStatusUpdateEvent);
    const elicitations = this.#questions.changesAt(update.status, event, seq);
    const status = elicitations.length > 0 ? { ...update.status, elicitations } : update.status;
    return { statusUpdate: { ...update, status, generation } };
  }

  /** As `next`, into a fold. */
  apply(fold: TaskFold, event: LogEvent, seq: number): void {
    if (event.task && seq > 1) fold.apply(event);
    fold.apply(this.next(event, seq));
  }
}
