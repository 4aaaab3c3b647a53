/** What a task's log holds. Stored tasks depend on these shapes. */
import type { Message, StreamResponse, TaskArtifactUpdateEvent } from './types.ts';

/** How an event changes the task's open questions. With neither member, they all stay open. */
export interface QuestionChanges {
  /** Every open question but the one that the status shows. */
  open?: Message[];
  /** The id of the question that is answered or withdrawn. */
  closed?: string;
}

/** What only A2A 1.1 shows is kept beside the 1.0 object, so that no task or event of an earlier version can hold it. */
interface Beside {
  questions?: QuestionChanges;
  /** The hint that came with a caller's message. */
  elicitationIds?: string[];
  /** A chunk of an artifact that the caller writes. Such an event has no other member. */
  callerChunk?: TaskArtifactUpdateEvent;
}

export type LogEvent = StreamResponse & Beside;

export const callerChunkEvent = (callerChunk: TaskArtifactUpdateEvent) => ({ callerChunk }) as LogEvent;

export const withQuestions = (event: StreamResponse, questions: QuestionChanges): LogEvent => ({
  ...event,
  questions,
});

/** The event as a stream before 1.1 has it, if it does. There, a Message would mean a direct reply, and only the first event is the task. */
export function plainUpdate(event: LogEvent): StreamResponse | undefined {
  if (event.artifactUpdate) return event;
  return event.statusUpdate && { statusUpdate: event.statusUpdate };
}
