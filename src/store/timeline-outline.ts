import { type Piece, sizeOfEvent } from '../protocol/large-task.ts';
import type { LogEvent } from '../protocol/log-event.ts';
import { artifactKey, TaskFold } from '../protocol/task-fold.ts';
import { statusOf } from '../protocol/task-state.ts';
import type {
  Artifact,
  Message,
  StreamResponse,
  Task,
  TaskStatus,
  TimelineEntry,
} from '../protocol/types.ts';
import { callerMessageIn, Numbering } from '../protocol/v1_1/numbering.ts';
import { messageUpdateEvent } from '../protocol/v1_1/timeline-fold.ts';

const NO_MESSAGE: Message = { messageId: '', role: 'ROLE_USER', parts: [] };

function withoutContent({ statusUpdate, artifactUpdate, messageUpdate }: StreamResponse): StreamResponse {
  const taskId = '';
  if (statusUpdate) {
    const { state, elicitations } = statusUpdate.status;
    return { statusUpdate: { taskId, status: { state, elicitations }, generation: statusUpdate.generation } };
  }
  if (!artifactUpdate)
    return messageUpdateEvent({ taskId, message: NO_MESSAGE, generation: messageUpdate?.generation ?? '1' });
  const { artifactId, role } = artifactUpdate.artifact;
  return { artifactUpdate: { ...artifactUpdate, artifact: { artifactId, role, parts: [] } } };
}

const withChanges = (status: TaskStatus, { elicitations }: TaskStatus) =>
  elicitations ? { ...status, elicitations } : status;

/** What A2A 1.1 adds to a large task: the fold of its events without their content. */
export class TimelineOutline {
  readonly #numbering = new Numbering();
  readonly #fold = new TaskFold({ id: '', status: { state: 'TASK_STATE_SUBMITTED' }, generation: '1' });
  /** The size of each entry's content. */
  readonly sizes: number[] = [];

  get entries(): TimelineEntry[] {
    return this.#fold.task.timeline ?? [];
  }

  add(event: LogEvent, seq: number): void {
    const bare = withoutContent(this.#numbering.next(event, seq));
    this.#fold.apply(bare);
    const message = callerMessageIn(event);
    if (!bare.artifactUpdate) this.sizes.push(sizeOfEvent(message ? { message } : event));
  }

  completeFields(fields: Task): Task {
    const { generation, elicitations, status } = this.#fold.task;
    return {
      ...fields,
      status: withChanges(fields.status, status),
      generation,
      ...(elicitations && { elicitations }),
    };
  }

  completeArtifact(artifact: Artifact): Artifact {
    const { startGeneration, endGeneration } = this.#fold.artifact(artifactKey(artifact)) ?? {};
    return { ...artifact, startGeneration, ...(endGeneration && { endGeneration }) };
  }

  completeEntry({ generation, status }: TimelineEntry, event: LogEvent): Piece {
    const entry = status
      ? { status: withChanges(statusOf(event) as TaskStatus, status), generation }
      : { message: callerMessageIn(event), generation };
    return { entry } as Piece;
  }
}
