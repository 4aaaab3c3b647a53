import { isRecord } from '../../support/json.ts';
import type { LogEvent } from '../log-event.ts';
import { isInterrupted, isTerminal } from '../task-state.ts';
import type { Elicitation, Message, TaskStatus } from '../types.ts';

/** In an elicitation's metadata: the message that asks it. The draft has no other place for a question that no status shows. */
export const QUESTION = 'tasuki/question';

const [WAITING, BLOCKED, RESOLVED] = [
  'ELICITATION_STATE_WAITING',
  'ELICITATION_STATE_BLOCKED',
  'ELICITATION_STATE_RESOLVED',
] as const;

export const isOpen = ({ state }: Elicitation) => state === WAITING || state === BLOCKED;

const isPart = (part: unknown) => isRecord(part) && (part.url === undefined || typeof part.url === 'string');

/** Metadata is not validated, so another agent may have put anything there. */
export function questionOf({ metadata }: Elicitation): Message | undefined {
  const question = metadata?.[QUESTION] as Message | undefined;
  return Array.isArray(question?.parts) && question.parts.every(isPart) ? question : undefined;
}

/** A progress note changes no question, so a reader can pass it on without knowing which are open. */
export const mayChangeQuestions = ({ state, message }: TaskStatus) =>
  state !== 'TASK_STATE_WORKING' || !message;

/** Follows a task's open questions through its log, and gives the changes at each status. */
export class OpenQuestions {
  readonly #open: Map<string, Elicitation>;

  constructor(known: Elicitation[] = []) {
    this.#open = new Map(known.filter(isOpen).map((one) => [one.elicitationId, one]));
  }

  changesAt(status: TaskStatus, { questions }: LogEvent, seq: number): Elicitation[] {
    if (!mayChangeQuestions(status)) return [];
    const isAsking = isInterrupted(status.state);
    const next = new Map<string, Elicitation['metadata']>();
    if (isAsking)
      next.set(
        status.message?.messageId ?? `question-${seq}`,
        status.message && { [QUESTION]: status.message },
      );
    for (const message of questions?.open ?? []) next.set(message.messageId, { [QUESTION]: message });
    if (!isAsking && !isTerminal(status.state) && !questions?.open) {
      // A driver that says nothing has one question at a time, and it is over once the task goes on.
      for (const [id, { state, metadata }] of this.#open)
        if (questions ? id !== questions.closed : state === WAITING) next.set(id, metadata);
    }

    const changes: Elicitation[] = [];
    for (const [elicitationId, known] of this.#open) {
      if (next.has(elicitationId)) continue;
      changes.push({ ...known, state: RESOLVED });
      this.#open.delete(elicitationId);
    }
    const state = isAsking ? BLOCKED : WAITING;
    for (const [elicitationId, metadata] of next) {
      if (this.#open.get(elicitationId)?.state === state) continue;
      const elicitation = { elicitationId, state, ...(metadata && { metadata }) };
      changes.push(elicitation);
      this.#open.set(elicitationId, elicitation);
    }
    return changes;
  }
}
