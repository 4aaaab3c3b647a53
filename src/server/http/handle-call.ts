import type { Writable } from 'node:stream';
import type { HttpBinding, HttpCall, ServerCodec } from '../../bindings/http-binding.ts';
import { A2AError } from '../../protocol/errors.ts';
import { jsonPieces } from '../../protocol/json-pieces.ts';
import { hasLargeTask } from '../../protocol/large-task.ts';
import { isStreaming, type LogEntry } from '../../protocol/service.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { Call } from '../calls/call.ts';
import type { ServerServices } from '../services/services.ts';
import { EventWriter, HEARTBEAT_MS, writePieces } from './event-writer.ts';
import type { Exchange, HttpReply } from './exchange.ts';
import { readJsonBody, readJsonInputs } from './json-body.ts';
import { checkOrigin } from './origins.ts';
import { errorReply } from './replies.ts';

function piecesOf(call: Call, codec: ServerCodec, result: object): AsyncIterable<string> {
  return jsonPieces(result, {
    dialect: codec.dialect,
    present: (piece) => call.present(piece as StreamResponse) as typeof piece,
    encode: (small) => codec.encode(small),
  });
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
        const id = seq !== undefined && call.protocol.hasEventIds ? `id: ${seq}\n` : '';
        const backlog = hasLargeTask(event)
          ? writer.writePieces(piecesOf(call, codec, event), id)
          : writer.write(codec.encode(call.present(event)), id);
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

async function* paramsOfInputs(
  bodies: AsyncIterable<unknown>,
  open: () => ServerCodec,
  call: Call,
): AsyncGenerator<unknown> {
  for await (const body of bodies) {
    const codec = open();
    codec.accept(body);
    yield liveParams(codec.decode(call.quirks));
  }
}

function liveParams({ operation, params }: ReturnType<ServerCodec['decode']>): unknown {
  if (operation === 'SendLiveMessage') return params;
  throw new A2AError(
    'INVALID_REQUEST',
    `A body with many requests takes only SendLiveMessage, not ${operation}`,
  );
}

/** Never rejects. The body is not read until the caller is known. */
export async function handleCall(
  services: ServerServices,
  endpoint: Endpoint,
  binding: HttpBinding,
  http: Exchange,
): Promise<HttpReply> {
  const call = new Call(services, binding.name, http, endpoint);
  const httpCall: HttpCall = {
    method: http.method,
    path: http.pathname.slice(http.options.basePath.length + endpoint.path.length + binding.path.length),
    query: http.query,
    version: call.version,
    header: (name) => http.header(name),
  };
  const codec = binding.open(httpCall);
  try {
    checkOrigin(services, http);
    await call.authenticate();
    const { limits } = services.settings;
    const inputs = binding.isLive(httpCall) ? readJsonInputs(http, limits) : undefined;
    codec.accept(inputs ? (await inputs.next()).value : await readJsonBody(http, limits));
    call.checkVersion();
    const { operation, params } = codec.decode(call.quirks);
    if (inputs) call.laterParams = paramsOfInputs(inputs, () => binding.open(httpCall), call);
    const request = await call.admit(operation, inputs ? liveParams({ operation, params }) : params);
    if (isStreaming(operation))
      return await streamReply(services, call, codec, call.stream(operation, request));
    const result = await call.unary(operation, request);
    const headers = { 'content-type': codec.contentType, 'cache-control': 'no-store' };
    if (hasLargeTask(result)) {
      const write = (out: Writable) =>
        writePieces(out, piecesOf(call, codec, result), limits.stalledReaderMs).then(
          () => {
            call.finish();
            out.end();
          },
          (error) => call.fail(error),
        );
      return { status: 200, headers, body: write };
    }
    const body = codec.encode(result);
    call.finish();
    return { status: 200, headers, body };
  } catch (error) {
    return errorReply(services, call.fail(error), codec);
  }
}
