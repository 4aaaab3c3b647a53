import type { HttpBinding, ServerCodec } from '../../bindings/http-binding.ts';
import { isStreaming, type LogEntry } from '../../protocol/service.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { type Arrival, Call } from '../calls/call.ts';
import type { ServerServices } from '../services/services.ts';
import { EventWriter, HEARTBEAT_MS } from './event-writer.ts';
import type { Exchange, HttpReply } from './exchange.ts';
import { readJsonBody } from './json-body.ts';
import { refuseWebPages } from './origins.ts';
import { errorReply } from './replies.ts';
import { requestedVersion, type Site } from './requests.ts';

class HttpArrival implements Arrival {
  readonly binding: string;
  readonly endpoint: Endpoint;
  readonly version: string | undefined;
  readonly #site: Site;
  readonly #http: Exchange;

  constructor(site: Site, endpoint: Endpoint, binding: HttpBinding, http: Exchange) {
    this.binding = binding.name;
    this.endpoint = endpoint;
    this.version = requestedVersion(http);
    this.#site = site;
    this.#http = http;
  }

  get serverUrl(): string {
    return this.#site.serverUrl(this.#http);
  }

  get certificate() {
    return this.#http.certificate;
  }

  get certificateError() {
    return this.#http.certificateError;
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
  services: ServerServices,
  call: Call,
  codec: ServerCodec,
  stream: AsyncIterable<LogEntry>,
): Promise<HttpReply> {
  const events = stream[Symbol.asyncIterator]();
  let first: Promise<IteratorResult<LogEntry>> | undefined = events.next();
  await new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, HEARTBEAT_MS);
    first?.then(resolve, reject).finally(() => clearTimeout(timer));
  });

  const pump = async (writer: EventWriter) => {
    try {
      let next = (await first) as IteratorResult<LogEntry>;
      first = undefined;
      for (; !next.done && writer.open; next = await events.next()) {
        const { event, seq } = next.value;
        call.saw(event);
        const id = seq !== undefined && call.protocol.hasEventIds ? `id: ${seq}\n` : '';
        const backlog = writer.write(codec.encode(event), id);
        if (backlog) await backlog;
      }
      await events.return?.();
      call.finish();
    } catch (error) {
      await events.return?.();
      await writer.write(codec.encodeError(call.fail(error)).body, 'event: error\n');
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
    body: (out) => void pump(new EventWriter(out, services.settings.limits.stalledReaderMs)),
  };
}

/** Never rejects. The body is not read until the caller is known. */
export async function answerCall(
  site: Site,
  endpoint: Endpoint,
  binding: HttpBinding,
  http: Exchange,
): Promise<HttpReply> {
  const { services } = site;
  const call = new Call(services, new HttpArrival(site, endpoint, binding, http), http.replyHeaders);
  const codec = binding.open({
    method: http.method,
    path: http.pathname.slice(site.basePath.length + endpoint.path.length + binding.path.length),
    query: http.query,
    version: call.version,
    header: (name) => http.header(name),
  });
  try {
    if (!services.access.authenticator.enabled) refuseWebPages(http, services.settings);
    await call.authenticate();
    codec.accept(await readJsonBody(http, services.settings.limits));
    call.checkVersion();
    const { operation, params } = codec.decode(call.quirks);
    const request = await call.admit(operation, params);
    if (isStreaming(operation))
      return await streamReply(services, call, codec, call.stream(operation, request));
    const body = codec.encode(await call.unary(operation, request));
    call.finish();
    return { status: 200, headers: { 'content-type': codec.contentType, 'cache-control': 'no-store' }, body };
  } catch (error) {
    return errorReply(services, call.fail(error), codec);
  }
}
