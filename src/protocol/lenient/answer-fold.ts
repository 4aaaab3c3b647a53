import type { AgentCard } from '../card-types.ts';
import { filesParamsOf } from '../files.ts';
import { hasAnswer, textOf } from '../parts.ts';
import { isFromCaller, TaskFold } from '../task-fold.ts';
import { isInterrupted, isSettled, statusOf } from '../task-state.ts';
import type { Artifact, Message, StreamResponse, Task } from '../types.ts';
import { joinMessages, joinTokens, lastTurnOf } from './join-messages.ts';
import { isReasoning } from './reasoning.ts';

const withoutSpace = (output: Artifact | Message | undefined) => textOf(output).replace(/\s+/g, '');

/** A Tasuki server that declares files puts every answer in the task, so its progress notes are only that. */
export const notesMayAnswer = (card: Pick<AgentCard, 'capabilities'>) => filesParamsOf(card) === undefined;

/**
 * Builds another agent's task from its stream. Some agents answer in Messages between the statuses, or in the last
 * progress note. No snapshot would hold those, so the settled status is given them as its message.
 */
export class AnswerFold extends TaskFold {
  #messages: Message[] = [];
  #lastNote: Message | undefined;
  /** All the notes of the turn, since they may be the tokens of one text. */
  #notes: Message[] = [];
  #wasInterrupted = false;

  readonly #notesMayAnswer: boolean;

  constructor(task: Task, notesMayAnswer = true) {
    super(task);
    this.#notesMayAnswer = notesMayAnswer;
  }

  override apply(event: StreamResponse): void {
    super.apply(event);
    const { message, task } = event;
    const status = statusOf(event);
    // What was said before a question is no part of the answer after it.
    if (this.#wasInterrupted && !(status && isInterrupted(status.state)))
      [this.#messages, this.#notes, this.#lastNote] = [[], [], undefined];
    this.#wasInterrupted = status !== undefined && isInterrupted(status.state);
    if (message?.role === 'ROLE_AGENT' && !isReasoning(message)) this.#messages.push(message);
    const earlier = lastTurnOf(task?.history);
    if (earlier.length > this.#notes.length) this.#notes = earlier;
    if (status?.message && !isSettled(status.state) && hasAnswer(status.message)) {
      this.#lastNote = status.message;
      // A snapshot shows the last note again.
      if (!task || this.#notes.at(-1)?.messageId !== status.message.messageId)
        this.#notes.push(status.message);
    } else if (task?.history?.at(-1)?.role === 'ROLE_AGENT' && hasAnswer(task.history.at(-1)))
      this.#lastNote = undefined;
  }

  override get task(): Task {
    const task = super.task;
    const message = isSettled(task.status.state) ? this.#answerOf(task) : undefined;
    return message ? { ...task, status: { ...task.status, message } } : task;
  }

  #answerOf({ status: { state, message: own }, artifacts: all = [] }: Task): Message | undefined {
    const artifacts = all.filter((artifact) => !isFromCaller(artifact));
    if (this.#messages.length === 0) {
      const isEmpty = state === 'TASK_STATE_COMPLETED' && ![own, ...artifacts].some(hasAnswer);
      return isEmpty && this.#notesMayAnswer && this.#lastNote
        ? (joinTokens(this.#notes) ?? this.#lastNote)
        : undefined;
    }
    const said = joinMessages(this.#messages);
    // The agent may have ended by repeating it all.
    const isText = said.parts.every(({ text }) => text !== undefined);
    if (isText && [own, ...artifacts].some((output) => withoutSpace(output) === withoutSpace(said)))
      return undefined;
    return own ? { ...own, parts: [...said.parts, ...own.parts] } : said;
  }
}
