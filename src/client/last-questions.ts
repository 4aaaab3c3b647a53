import { answerFor, confirmationsIn } from '../protocol/lenient/confirmations.ts';
import { answersNothing, inReplyToOf, questionIdOf, withInReplyTo } from '../protocol/questions.ts';
import { isSettled } from '../protocol/task-state.ts';
import type { Message, StreamResponse } from '../protocol/types.ts';

const MAX_TASKS = 10_000;

/** Keeps the latest `MAX_TASKS` entries. */
function keep<Value>(map: Map<string, Value>, taskId: string, value: Value | undefined): void {
  map.delete(taskId);
  if (value !== undefined) map.set(taskId, value);
  if (map.size > MAX_TASKS) map.delete(map.keys().next().value as string);
}

/** The question that a client last gave its program for each task, so that an answer can name it. */
export class LastQuestions {
  readonly #questions = new Map<string, { id: string; needsAnswer: boolean; confirmation?: Message }>();
  readonly #lastAnswers = new Map<string, { messageId: string; inReplyTo: string | undefined }>();

  observe({ task, statusUpdate }: StreamResponse): void {
    const taskId = task?.id ?? statusUpdate?.taskId;
    const status = (task ?? statusUpdate)?.status;
    if (taskId === undefined || !status) return;
    const last = this.#questions.get(taskId);
    // An answer that comes after its question has closed must still name it.
    const isUnanswered = last?.needsAnswer && this.#lastAnswers.get(taskId)?.inReplyTo !== last.id;
    if (isUnanswered && !isSettled(status.state)) return;
    const id = questionIdOf(status);
    const confirmation = confirmationsIn(status.message).length > 0 ? status.message : undefined;
    keep(
      this.#questions,
      taskId,
      id === undefined ? id : { id, needsAnswer: status.state === 'TASK_STATE_INPUT_REQUIRED', confirmation },
    );
  }

  /** Names the question that a message answers, and puts a confirmation in the form that its agent takes. */
  bind(given: Message): Message {
    const message = this.#withQuestion(given);
    const { confirmation } = this.#questions.get(message.taskId ?? '') ?? {};
    if (!confirmation || answersNothing(message)) return message;
    return { ...message, parts: answerFor(confirmation, message.parts, inReplyToOf(message)) };
  }

  /** A retry names the same question as the first attempt, so that a server sees the same message. */
  #withQuestion(message: Message): Message {
    const { taskId, messageId, metadata } = message;
    if (taskId === undefined || metadata?.inReplyTo !== undefined || message.elicitationIds?.length)
      return message;
    const last = this.#lastAnswers.get(taskId);
    const bound = withInReplyTo(
      message,
      last?.messageId === messageId ? last.inReplyTo : this.#questions.get(taskId)?.id,
    );
    keep(this.#lastAnswers, taskId, { messageId, inReplyTo: inReplyToOf(bound) });
    return bound;
  }
}
