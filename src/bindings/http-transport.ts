import { type A2AError, invalidResponse } from '../protocol/errors.ts';
import { resultOfStream } from '../protocol/lenient/streamed-result.ts';
import { taskIdFiller } from '../protocol/lenient/task-ids.ts';
import { readResult } from '../protocol/read-result.ts';
import type { Operation } from '../protocol/service.ts';
import type { Metadata } from '../protocol/types.ts';
import { NDJSON } from '../protocol/v1_1/live.ts';
import { isRecord, nestsDeeperThan, parseJson } from '../support/json.ts';
import { essenceOf } from '../support/media-types.ts';
import { isUnrouted, peerError } from './peer-error.ts';
import { readEvents, readText } from './read-body.ts';
import type {
  ClientCodec,
  HttpRequest,
  HttpResponse,
  SendHttp,
  Transport,
  TransportOptions,
  Upload,
} from './transport.ts';

interface HttpOptions {
  send: SendHttp;
  /** Sent with every request. */
  headers: Record<string, string>;
  /** For a whole answer, or for one event. */
  maxResponseLength: number;
}

/** This is far above what any server accepts, and far below the depth at which a reader's stack overflows. */
const MAX_DEPTH = 512;

function parseAnswer(text: string): unknown {
  if (!nestsDeeperThan(text, MAX_DEPTH)) return parseJson(text);
  throw invalidResponse(`The agent's answer is nested deeper than the limit of ${MAX_DEPTH}`);
}

const isEventStream = ({ headers }: HttpResponse) =>
  essenceOf(headers.get('content-type') ?? '') === 'text/event-stream';

/** What JSON-RPC and REST share: an answer is JSON or an event stream, and either may hold an error. */
export function httpTransport(
  codec: ClientCodec,
  { send, headers, maxResponseLength }: HttpOptions,
): Transport {
  function linesOf({ body }: HttpRequest, laterInputs: AsyncIterable<Metadata>): Upload {
    const line = (json: string | undefined) => new TextEncoder().encode(`${json}\n`);
    async function* lines() {
      yield line(body);
      for await (const input of laterInputs) yield line(codec.requests('SendLiveMessage', input)[0]?.body);
    }
    return { chunks: { [Symbol.asyncIterator]: lines }, whole: undefined, size: undefined };
  }

  async function open(operation: Operation, request: Metadata, accept: string, options: TransportOptions) {
    const { position, laterInputs, ...sending } = options;
    const resume = position?.lastEventId ? { 'last-event-id': position.lastEventId } : undefined;
    let refusal: A2AError | undefined;
    for (const attempt of codec.requests(operation, request)) {
      const type =
        attempt.body === undefined
          ? undefined
          : { 'content-type': laterInputs ? NDJSON : 'application/json' };
      const response = await send({
        ...attempt,
        ...(laterInputs && { body: undefined, upload: linesOf(attempt, laterInputs) }),
        ...sending,
        headers: { ...headers, ...sending.headers, ...type, ...resume, accept },
      });
      if (response.status >= 200 && response.status < 300) return response;
      refusal = peerError(parseAnswer(await readText(response.chunks, maxResponseLength)), response);
      if (!isUnrouted(refusal)) break;
    }
    throw refusal;
  }

  function resultIn(operation: Operation, text: string, response: HttpResponse, isError = false): unknown {
    const body = text === '' ? {} : parseAnswer(text);
    if (isError || (isRecord(body) && body.error)) throw peerError(body ?? { message: text }, response);
    if (body !== undefined) return codec.unwrap(operation, body);
    const type = response.headers.get('content-type') ?? 'no content type';
    throw invalidResponse(`The agent's answer is not JSON (${type})`);
  }

  /** The events are one answer, so the limit is for all of them together. */
  async function* eventsOfSend(response: HttpResponse) {
    let length = 0;
    const withTaskId = taskIdFiller();
    for await (const { event, data } of readEvents(response.chunks, maxResponseLength)) {
      length += data.length;
      if (length > maxResponseLength)
        throw invalidResponse(
          `The agent's answer is longer than the limit of ${maxResponseLength} characters`,
        );
      yield readResult(
        'SendStreamingMessage',
        withTaskId(resultIn('SendMessage', data, response, event === 'error')),
      );
    }
  }

  return {
    async call(operation, request, options) {
      const response = await open(operation, request, 'application/json', options);
      if (operation === 'SendMessage' && isEventStream(response))
        return resultOfStream(eventsOfSend(response));
      return resultIn(operation, await readText(response.chunks, maxResponseLength), response);
    },

    async *stream(operation, request, options) {
      const response = await open(operation, request, 'text/event-stream', options);
      if (!isEventStream(response)) {
        return yield resultIn(operation, await readText(response.chunks, maxResponseLength), response);
      }
      const { position } = options;
      position?.opened();
      for await (const { event, data, id } of readEvents(response.chunks, maxResponseLength)) {
        const result = resultIn(operation, data, response, event === 'error');
        if (position) position.lastEventId = /^[!-~]{1,256}$/.test(id ?? '') ? id : undefined;
        yield result;
      }
    },
  };
}
