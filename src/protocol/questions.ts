/** An answer may name its question in `metadata.inReplyTo`, so that it can never answer another. */
import { A2AError, ERROR_INFO, infoOf, invalidParams, quote } from './errors.ts';
import { isInterrupted } from './task-state.ts';
import type { Message, TaskStatus } from './types.ts';

/** The `messageId` of the question that a status asks, if it asks one. */
export function questionIdOf({ state, message }: TaskStatus): string | undefined {
  return (isInterrupted(state) && message?.messageId) || undefined;
}

/** The `messageId` of the question that a message answers, if it says. */
export function inReplyToOf({ metadata }: Pick<Message, 'metadata'>): string | undefined {
  const inReplyTo = metadata?.inReplyTo ?? undefined;
  if (inReplyTo === false) return undefined;
  if (inReplyTo === undefined || typeof inReplyTo === 'string') return inReplyTo;
  throw invalidParams({
    field: 'message.metadata.inReplyTo',
    description: "expected a question's messageId, or false",
  });
}

/** `inReplyTo: false` keeps a message from answering a question that its sender has not seen. */
export const answersNothing = ({ metadata }: Message) => metadata?.inReplyTo === false;

const ASKED_AGAIN = /~again-\d+$/;

/** A question that is asked again after a wrong answer is a new message, so it has an id of its own. */
export const askedAgain = (questionId: string, times: number) =>
  `${questionId.replace(ASKED_AGAIN, '')}~again-${times}`;

export const isSameQuestion = (one: string, other: string | undefined) =>
  one.replace(ASKED_AGAIN, '') === other?.replace(ASKED_AGAIN, '');

export function withInReplyTo(message: Message, inReplyTo: string | false | undefined): Message {
  return inReplyTo === undefined ? message : { ...message, metadata: { ...message.metadata, inReplyTo } };
}

export function withoutInReplyTo(message: Message): Message {
  if (message.taskId === undefined || message.metadata?.inReplyTo === undefined) return message;
  const { inReplyTo: _named, ...metadata } = message.metadata;
  return { ...message, metadata: Object.keys(metadata).length > 0 ? metadata : undefined };
}

export function questionNotOpen(inReplyTo: string): A2AError {
  return new A2AError(
    'UNSUPPORTED_OPERATION',
    `The question ${quote(inReplyTo)} is no longer open, so this answer was not taken. Read the task to see what it needs now`,
    { details: [{ '@type': ERROR_INFO, metadata: { closedQuestion: inReplyTo.slice(0, 256) } }] },
  );
}

export function isQuestionNotOpen(error: unknown): boolean {
  return error instanceof A2AError && infoOf(error, 'closedQuestion') !== undefined;
}
