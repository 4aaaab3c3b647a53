import { on } from 'node:events';
import type { Writable } from 'node:stream';
import { type CallOptions, type ClientReadableStream, Metadata, type StatusObject } from '@grpc/grpc-js';
import { A2AError, invalidField, invalidResponse, messageOf } from '../../protocol/errors.ts';
import { repairResult } from '../../protocol/lenient/repair-result.ts';
import type { Operation } from '../../protocol/service.ts';
import type { StreamResponse } from '../../protocol/types.ts';
import { generationOf } from '../../protocol/v1_1/timeline-fold.ts';
import { protocolOf } from '../../protocol/versions.ts';
import type { GrpcOptions, Peer, Transport, TransportOptions } from '../transport.ts';
import { idleLimitOf, Watchdog } from '../watchdog.ts';
import { channelTo, connected } from './channels.ts';
import { asIs, decode, encode, type GrpcMethod, methodsOf } from './schema.ts';
import { errorOfStatus } from './status.ts';

/** A server sends its headers before it knows whether it can serve a stream. One that lasts longer than this was accepted. */
const REFUSED_WITHIN_MS = 1000;

export function grpcTransport({ url: address, version, quirks }: Peer, settings: GrpcOptions): Transport {
  const url = new URL(address);
  const dialect = protocolOf(version).protoDialect(quirks);
  const methods = new Map(methodsOf(version).map((method) => [method.operation, method]));

  function requestBytes({ input }: GrpcMethod, params: unknown): Buffer {
    try {
      return encode(input, params);
    } catch (error) {
      throw invalidField('', messageOf(error));
    }
  }

  function resultIn({ operation, output }: GrpcMethod, bytes: Buffer): unknown {
    try {
      return repairResult(operation, decode(output, bytes), dialect);
    } catch (error) {
      throw invalidResponse(`The agent's answer is not valid protobuf: ${messageOf(error)}`);
    }
  }

  /** The caller bounds the inputs that are not yet acknowledged, so no write has to wait. */
  async function writeInputs(
    stream: Writable,
    method: GrpcMethod,
    first: Buffer,
    later: AsyncIterable<object>,
  ) {
    stream.write(first);
    for await (const input of later) stream.write(requestBytes(method, input));
    stream.end();
  }

  /** On the wire, a call with one answer is a stream of one. */
  async function* answers(
    operation: Operation,
    request: object,
    options: TransportOptions,
    call: CallOptions,
  ) {
    const { signal, position, headers, laterInputs } = options;
    const params = dialect.writeRequest(operation, request);
    const method = methods.get(operation) as GrpcMethod;
    const bytes = requestBytes(method, params);
    const resume = position?.lastEventId ? { 'last-event-id': position.lastEventId } : undefined;
    const metadata = Metadata.fromHttp2Headers({ ...(await settings.headers()), ...headers, ...resume });
    const client = channelTo(url, settings);
    const watchdog = new Watchdog(signal, idleLimitOf(options, settings.idleTimeoutMs));
    let stream: ClientReadableStream<Buffer> | undefined;
    let resumedAt: number | undefined;
    try {
      await Promise.race([connected(client, url, settings.connectTimeoutMs), watchdog.aborted()]);
      if (laterInputs) {
        const duplex = client.makeBidiStreamRequest(method.path, asIs, asIs, metadata, call);
        stream = duplex;
        writeInputs(duplex, method, bytes, laterInputs).catch((error) => duplex.emit('error', error));
      } else stream = client.makeServerStreamRequest(method.path, asIs, asIs, bytes, metadata, call);
      // The stream's own iterator would drop the answers that it holds when a failure follows them.
      const messages = on(stream, 'data', { close: ['end'], highWaterMark: 16, signal: watchdog.signal });
      stream.on('error', () => {});
      watchdog.signal.addEventListener('abort', () => stream?.cancel());
      if (resume) stream.once('metadata', () => (resumedAt = performance.now()));
      for (
        let next = await watchdog.during(messages.next());
        !next.done;
        next = await watchdog.during(messages.next())
      ) {
        const result = resultIn(method, next.value[0]);
        // gRPC has no ids for events, but a generation serves as one.
        if (position) position.lastEventId = generationOf(result as StreamResponse);
        yield result;
      }
    } catch (error) {
      if (watchdog.signal.aborted) throw watchdog.signal.reason;
      throw error instanceof A2AError ? error : errorOfStatus(error as StatusObject);
    } finally {
      // A resumed stream may have nothing to say, and gRPC has no heartbeat.
      if (resumedAt && (watchdog.signal.aborted || performance.now() - resumedAt > REFUSED_WITHIN_MS))
        position?.opened();
      watchdog.release();
      stream?.cancel();
    }
  }

  return {
    async call(operation, request, options) {
      const limitMs = idleLimitOf(options, settings.idleTimeoutMs);
      const deadline = limitMs && Date.now() + limitMs;
      let result: unknown;
      for await (result of answers(operation, request, options, { deadline }));
      return result;
    },
    stream: (operation, request, options) => answers(operation, request, options, {}),
  };
}
