import { invalidResponse } from '../errors.ts';
import type { Operation } from '../service.ts';
import { firstTask } from '../task-fold.ts';
import { isSettled } from '../task-state.ts';
import type { SendMessageResponse, StreamResponse } from '../types.ts';
import { AnswerFold } from './answer-fold.ts';
import { withLeadingMessages } from './leading-messages.ts';

/** Agno's card gives a JSON-RPC address that ends in `message:stream`, and takes no other send. */
export function operationAt(url: string, operation: Operation): Operation {
  return operation === 'SendMessage' && url.endsWith('/message:stream') ? 'SendStreamingMessage' : operation;
}

/** The result of a plain send that was answered with a stream. */
export async function resultOfStream(events: AsyncIterable<StreamResponse>): Promise<SendMessageResponse> {
  let fold: AnswerFold | undefined;
  for await (const event of withLeadingMessages(events)) {
    if (event.message && !fold) return { message: event.message };
    fold ??= new AnswerFold(firstTask(event));
    fold.apply(event);
    if (event.statusUpdate && isSettled(fold.status.state)) break;
  }
  if (fold) return { task: fold.task };
  throw invalidResponse('The agent answered SendMessage with an empty stream');
}
