import { hasReason } from '../../protocol/errors.ts';
import { AnswerFold } from '../../protocol/lenient/answer-fold.ts';
import { isSettled, statusOf } from '../../protocol/task-state.ts';
import type { SendMessageResponse, Task } from '../../protocol/types.ts';
import type { DelegateClient, DelegatedMessage } from './client.ts';

export interface SentMessage {
  /** What the agent said first. */
  result: SendMessageResponse;
  /** Reads the rest of the stream, and gives the task once it is finished or needs its caller. */
  settled(): Promise<Task>;
}

/**
 * Sends a message on a stream, since some agents keep their answer in no snapshot. Gives nothing if the agent takes no stream.
 * For a new task, `signal` counts only after the first event: a send that was cut off could leave a task whose id nobody knows.
 */
export async function sendOnStream(
  client: DelegateClient,
  message: DelegatedMessage,
  { messageId, to, signal }: { messageId: string; to?: Task; signal: AbortSignal },
): Promise<SentMessage | undefined> {
  if (!client.stream || !client.card.capabilities.streaming) return undefined;
  const closing = new AbortController();
  const stream = client.stream(message, {
    messageId,
    taskId: to?.id,
    contextId: to?.contextId,
    signal: to ? signal : closing.signal,
  });
  const events = stream[Symbol.asyncIterator]();
  const first = await events.next().catch((error) => {
    if (!hasReason(error, 'UNSUPPORTED_OPERATION', 'METHOD_NOT_FOUND', 'PERMISSION_DENIED')) throw error;
  });
  if (!first) return undefined;
  const { task } = stream;
  // After an answer, the first snapshot may still show the question.
  const isOver = !task || (!to && isSettled(task.status.state));
  const close = () => closing.abort(signal.reason);
  if (isOver) await events.return?.();
  else if (signal.aborted) close();
  else signal.addEventListener('abort', close);
  return {
    result: task ? { task: structuredClone(task) } : { message: first.value.message },
    async settled() {
      // An answer's stream may begin with no snapshot, and so lack the output of earlier turns.
      const fold = to && !first.value.task ? new AnswerFold(to) : undefined;
      fold?.apply(first.value);
      try {
        for await (const event of { [Symbol.asyncIterator]: () => events }) {
          fold?.apply(event);
          if (statusOf(event)?.state === 'TASK_STATE_AUTH_REQUIRED') break;
        }
        return (fold ?? stream).task as Task;
      } finally {
        signal.removeEventListener('abort', close);
      }
    },
  };
}
