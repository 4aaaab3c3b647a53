import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { invalidResponse } from '../protocol/errors.ts';

function tooLarge(limit: number) {
  return invalidResponse(`The agent's answer is longer than the limit of ${limit} characters`);
}

export async function readText(chunks: AsyncIterable<string>, limit: number): Promise<string> {
  let text = '';
  for await (const chunk of chunks) {
    text += chunk;
    if (text.length > limit) throw tooLarge(limit);
  }
  return text;
}

/** Yields the server-sent events that carry data. An incomplete event at the end of the stream is dropped. */
export async function* readEvents(
  chunks: AsyncIterable<string>,
  limit: number,
): AsyncGenerator<EventSourceMessage> {
  const events: EventSourceMessage[] = [];
  const parser = createParser({
    maxBufferSize: limit,
    onEvent: (event) => event.data.trim() && events.push(event),
    onError(error) {
      if (error.type === 'max-buffer-size-exceeded') throw tooLarge(limit);
    },
  });
  let endsInReturn = false;
  for await (const chunk of chunks) {
    parser.feed(chunk);
    if (chunk) endsInReturn = chunk.endsWith('\r');
    yield* events.splice(0);
  }
  // The parser holds back a last CR, in case an LF follows.
  if (endsInReturn) parser.feed('\n');
  yield* events;
}
