import type { HttpBinding, ServerCodec } from '../../bindings/http-binding.ts';
import { isStreaming, type LogEntry } from '../../protocol/service.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { Call } from '../calls/call.ts';
import type { ServerServices } from '../services/services.ts';
import { EventWriter, HEARTBEAT_MS } from './event-writer.ts';
import type { Exchange, HttpReply } from './exchange.ts';
import { readJsonBody } from './json-body.ts';
import { checkOrigin } from './origins.ts';
import { errorReply } from './replies.ts';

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
        const id = seq !== undefined && call.protocol.hasEventIds ? `id: ${seq}\n` : '';
        const backlog = writer.write(codec.encode(call.present(event)), id);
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
export async function handleCall(
  services: ServerServices,
  endpoint: Endpoint,
  binding: HttpBinding,
  http: Exchange,
): Promise<HttpReply> {
  const call = new Call(services, binding.name, http, endpoint);
  const codec = binding.open({
    method: http.method,
    path: http.pathname.slice(http.options.basePath.length + endpoint.path.length + binding.path.length),
    query: http.query,
    version: call.version,
    header: (name) => http.header(name),
  });
  try {
    checkOrigin(services, http);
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
