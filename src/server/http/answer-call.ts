import type { HttpBinding, HttpCall, ServerCodec } from '../../bindings/http-binding.ts';
import { isStreaming } from '../../protocol/service.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import { ASSUMED_VERSION, VERSION_HEADER } from '../../protocol/version.ts';
import { type Arrival, Call } from '../call.ts';
import type { Core, Endpoint } from '../core.ts';
import { errorReply } from './error-reply.ts';
import { EventWriter, HEARTBEAT_MS } from './event-writer.ts';
import type { Exchange, HttpReply } from './exchange.ts';
import { readJsonBody } from './json-body.ts';
import { refuseWebPages } from './origins.ts';

/** An agent at its place in the server's paths. */
export interface Mount {
  core: Core;
  endpoint: Endpoint;
  path: string;
  baseUrl(http: Exchange): string;
}

export function requestedVersion(http: Exchange): string | undefined {
  const inQuery = () => {
    const query = new URLSearchParams(http.query);
    return query.get(VERSION_HEADER) ?? query.get(VERSION_HEADER.toLowerCase());
  };
  return http.header('a2a-version') || (http.query && inQuery()) || undefined;
}

class HttpArrival implements Arrival, HttpCall {
  readonly method: string;
  readonly path: string;
  readonly query: string;
  readonly version: string | undefined;
  readonly #mount: Mount;
  readonly #http: Exchange;

  constructor(mount: Mount, binding: HttpBinding, http: Exchange) {
    this.method = http.method;
    this.path = http.pathname.slice(mount.path.length + binding.path.length);
    this.query = http.query;
    this.version = requestedVersion(http);
    this.#mount = mount;
    this.#http = http;
  }

  get baseUrl(): string {
    return this.#mount.baseUrl(this.#http);
  }

  get left(): boolean {
    return this.#http.left;
  }

  get signal(): AbortSignal {
    return this.#http.signal;
  }

  header(name: string): string | undefined {
    return this.#http.header(name);
  }
}

/** Waits for the first event, so that a refusal gets its own HTTP status, but never longer than a heartbeat. */
async function streamReply(
  core: Core,
  call: Call,
  codec: ServerCodec,
  stream: AsyncIterable<StreamResponse>,
): Promise<HttpReply> {
  const events = stream[Symbol.asyncIterator]();
  let first: Promise<IteratorResult<StreamResponse>> | undefined = events.next();
  await new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, HEARTBEAT_MS);
    first?.then(resolve, reject).finally(() => clearTimeout(timer));
  });

  const pump = async (writer: EventWriter) => {
    try {
      let next = (await first) as IteratorResult<StreamResponse>;
      first = undefined;
      if (!next.done) call.sawFirst(next.value);
      for (; !next.done && writer.open; next = await events.next()) {
        const backlog = writer.write(codec.encode(next.value));
        if (backlog) await backlog;
      }
      await events.return?.();
      call.finish();
    } catch (error) {
      await events.return?.();
      await writer.write(codec.encodeError(call.fail(error)).body, 'error');
    }
    writer.end();
  };
  return {
    status: 200,
    headers: {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store, no-transform',
      'x-accel-buffering': 'no',
    },
    body: (out) => void pump(new EventWriter(out, core.settings.limits.stalledReaderMs)),
  };
}

/** Never rejects. The body is not read until the caller is known. */
export async function answerCall(mount: Mount, binding: HttpBinding, http: Exchange): Promise<HttpReply> {
  const { core } = mount;
  const arrival = new HttpArrival(mount, binding, http);
  const call = new Call(core, mount.endpoint, binding.name, arrival);
  const codec = binding.open(arrival);
  if (!arrival.version) http.replyHeaders['a2a-version'] = ASSUMED_VERSION;
  try {
    if (!core.authenticator.enabled) refuseWebPages(http, core.settings);
    await call.authenticate();
    codec.accept(await readJsonBody(http, core.settings.limits));
    call.checkVersion();
    http.replyHeaders['a2a-version'] = call.version;
    const { operation, params } = codec.decode();
    if (isStreaming(operation)) return await streamReply(core, call, codec, call.stream(operation, params));
    const body = codec.encode(await call.unary(operation, params));
    call.finish();
    return { status: 200, headers: { 'content-type': codec.contentType, 'cache-control': 'no-store' }, body };
  } catch (error) {
    return errorReply(core, call.fail(error), codec);
  }
}
