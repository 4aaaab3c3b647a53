import { peerError } from '../../bindings/peer-error.ts';
import { readEvents, readText } from '../../bindings/read-body.ts';
import type { ClientCodec, HttpRequest } from '../../bindings/transport.ts';
import { errorInfoIn, invalidResponse } from '../../protocol/errors.ts';
import { isStreaming } from '../../protocol/service.ts';
import type { Metadata } from '../../protocol/types.ts';
import { NDJSON } from '../../protocol/v1_1/live.ts';
import { isRecord, nestsDeeperThan, parseJson } from '../../support/json.ts';
import { essenceOf } from '../../support/media-types.ts';
import type { Caller } from '../callers.ts';
import { REDACTED } from '../secrets.ts';
import { at, type Exchange, type HttpHead, MAX_ANSWER_LENGTH, record, type Wire } from './answer.ts';

const SHOWN_HEADERS = [
  'content-type',
  'a2a-version',
  'www-authenticate',
  'cache-control',
  'etag',
  'last-modified',
  'location',
  'retry-after',
];
const MAX_DEPTH = 128;

export function headerLines(headers: Record<string, unknown>, masked: object = {}): string {
  return [...Object.entries(headers), ...Object.keys(masked).map((name) => [name, REDACTED])]
    .map(([name, value]) => (value ? `${name}: ${value}\n` : ''))
    .join('');
}

export function contentTypeOf({ http }: Exchange): string {
  return essenceOf(http?.headers.get('content-type') ?? '');
}

export function jsonIn(text: string): unknown {
  return nestsDeeperThan(text, MAX_DEPTH) ? undefined : parseJson(text);
}

async function* recorded(chunks: AsyncIterable<string>, exchange: Exchange): AsyncGenerator<string> {
  let length = 0;
  for await (const chunk of chunks) {
    record(exchange, chunk);
    length += chunk.length;
    if (length > MAX_ANSWER_LENGTH)
      throw invalidResponse(`it is longer than ${MAX_ANSWER_LENGTH} characters`);
    yield chunk;
  }
}

/** Sends a request and records both sides. `onFrame` gets the body, or each event of a stream. */
export async function exchangeHttp(
  caller: Caller,
  request: HttpRequest,
  exchange: Exchange,
  onFrame?: (frame: unknown, text: string, head: HttpHead, isErrorEvent: boolean) => void,
): Promise<void> {
  const { method, url, headers = {}, body = '' } = request;
  const auth = await caller.authFor(new URL(url));
  exchange.evidence.request = `${method} ${url}\n${headerLines(headers, auth.headers)}\n${body}`.trim();
  const { chunks, ...head } = await caller.send({ ...request, noIdleTimeout: true });
  exchange.http = head;
  const shown = Object.fromEntries(SHOWN_HEADERS.map((name) => [name, head.headers.get(name)]));
  record(exchange, `HTTP ${head.status}\n${headerLines(shown)}\n`);
  function take(text: string, isErrorEvent = false) {
    const frame = jsonIn(text);
    exchange.frames.push(frame);
    onFrame?.(frame, text, head, isErrorEvent);
  }
  const text = recorded(chunks, exchange);
  if (contentTypeOf(exchange) !== 'text/event-stream' || head.status >= 300)
    return take(await readText(text, MAX_ANSWER_LENGTH));
  for await (const { data, event } of readEvents(text, MAX_ANSWER_LENGTH)) take(data, event === 'error');
}

/** Only the writing half of the codec is used. */
export function httpWire(codec: ClientCodec, isJsonRpc: boolean): Wire {
  function errorIn(frame: unknown, head: HttpHead) {
    const sent = at(frame, 'error', 'code');
    const attached = [at(frame, 'error', isJsonRpc ? 'data' : 'details')].flat().filter(isRecord);
    const { message, reason } = peerError(frame, head);
    return {
      // Inside a stream, only the body can give a status.
      code: (isJsonRpc || head.status < 300 ? sent : undefined) ?? head.status,
      info: errorInfoIn(attached),
      message,
      meaning: head.status === 401 ? 'UNAUTHENTICATED' : head.status === 403 ? 'PERMISSION_DENIED' : reason,
    };
  }

  /** A body that stays open, with a request on each line. */
  function liveBody(first: string | undefined, laterInputs: AsyncIterable<Metadata>, { evidence }: Exchange) {
    async function* lines() {
      evidence.request += `\n\n${first}`;
      yield Buffer.from(`${first}\n`);
      for await (const input of laterInputs) {
        const line = codec.requests('SendLiveMessage', input)[0]?.body;
        evidence.request += `\n${line}`;
        yield Buffer.from(`${line}\n`);
      }
    }
    const chunks = { [Symbol.asyncIterator]: lines };
    return { body: undefined, upload: { chunks, whole: undefined, size: undefined } };
  }

  return async (
    { request, caller, headers, signal, query = {}, rewrite, laterInputs, onPayload },
    answer,
  ) => {
    for (const attempt of codec.requests(answer.operation, request)) {
      const url = new URL(attempt.url);
      for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
      const body = attempt.body && rewrite ? rewrite(attempt.body) : attempt.body;
      const negotiation = {
        accept: isStreaming(answer.operation) ? 'text/event-stream' : 'application/json',
        ...(body !== undefined && { 'content-type': laterInputs ? NDJSON : 'application/json' }),
      };
      Object.assign(answer, { error: undefined, frames: [], evidence: { request: '', response: '' } });
      if (isJsonRpc && !rewrite) answer.requestId = at(parseJson(body ?? ''), 'id');
      const sent = { ...attempt, url: url.href, body, signal, headers: { ...headers, ...negotiation } };
      if (laterInputs) Object.assign(sent, liveBody(body, laterInputs, answer));
      await exchangeHttp(caller, sent, answer, (frame, text, head, isErrorEvent) => {
        if (isErrorEvent || head.status >= 300 || at(frame, 'error')) answer.error = errorIn(frame, head);
        else if (frame === undefined && text !== '') answer.unreadable = 'it is not JSON';
        else onPayload(isJsonRpc ? at(frame, 'result') : (frame ?? {}));
      });
      // The specification gives both GET and POST for subscribing.
      if (!/^METHOD_NOT_/.test(answer.error?.meaning ?? '')) return;
    }
  };
}
