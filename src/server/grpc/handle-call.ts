import { Metadata, type ServerDuplexStream } from '@grpc/grpc-js';
import type { GrpcMethod } from '../../bindings/grpc/schema.ts';
import { openGrpcCodec } from '../../bindings/grpc/server.ts';
import { statusOfError } from '../../bindings/grpc/status.ts';
import { A2AError } from '../../protocol/errors.ts';
import { isStreaming } from '../../protocol/service.ts';
import type { ListTasksResponse } from '../../protocol/types.ts';
import { inputTooLarge, MAX_INPUT_BYTES } from '../../protocol/v1_1/live.ts';
import { protocolOf, wrongVersion } from '../../protocol/versions.ts';
import { drained } from '../../support/drained.ts';
import { Call, challengeFor, type TransportRequest } from '../calls/call.ts';
import type { ServerServices } from '../services/services.ts';
import { loadTask } from './load-task.ts';
import { RequestMessage } from './request-message.ts';

export type GrpcStream = ServerDuplexStream<Buffer, Buffer>;

class GrpcRequest implements TransportRequest {
  readonly replyHeaders = {};
  readonly version: string | undefined;
  readonly serverUrl: string;
  readonly message: RequestMessage;
  readonly #maxTaskBytes: number;
  readonly #stream: GrpcStream;
  #controller: AbortController | undefined;

  constructor(stream: GrpcStream, serverUrl: string, maxTaskBytes: number) {
    this.#stream = stream;
    this.message = new RequestMessage(stream);
    this.#maxTaskBytes = maxTaskBytes;
    this.version = this.header('a2a-version') || undefined;
    this.serverUrl = serverUrl;
  }

  get disconnected(): boolean {
    return this.#stream.cancelled;
  }

  /** Also aborts when the caller's deadline passes. */
  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      this.#stream.once('cancelled', () => this.#controller?.abort());
    }
    if (this.disconnected) this.#controller.abort();
    return this.#controller.signal;
  }

  get remoteAddress(): string {
    return this.#stream.getPeer().replace(/:\d+$/, '');
  }

  get certificate() {
    return this.#stream.getAuthContext().sslPeerCertificate;
  }

  readonly loadTask: TransportRequest['loadTask'] = (task) => loadTask(task, this.#maxTaskBytes);

  releaseBody(): void {
    this.message.release();
  }

  header(name: string): string | undefined {
    const values = this.#stream.metadata.get(name);
    return values.length > 0 ? values.join(',') : undefined;
  }
}

/** What a gRPC client takes unless it is set up for more. */
const MAX_PAGE_BYTES = 4 * 1024 * 1024;

/** A page may be shorter than was asked for. Only a single task can still be too large. */
async function pageThatFits(call: Call, request: object, encode: (page: object) => Buffer): Promise<Buffer> {
  const page = (await call.unary('ListTasks', request)) as ListTasksResponse;
  const bytes = encode(page);
  if (bytes.length <= MAX_PAGE_BYTES || page.tasks.length === 1) return bytes;
  const pageSize = Math.max(1, Math.floor((page.tasks.length * MAX_PAGE_BYTES) / bytes.length));
  return pageThatFits(call, { ...request, pageSize }, encode);
}

/** Leaving the loop keeps the call, so that its status can still be sent. */
async function* laterMessages(
  stream: GrpcStream,
  decode: (bytes: Buffer) => unknown,
): AsyncGenerator<unknown> {
  const messages = stream.iterator({ destroyOnReturn: false });
  try {
    for await (const bytes of messages) yield decode(bytes);
  } catch (error) {
    if (!stream.cancelled) throw error;
  }
}

/** Never rejects. The request is not read until the caller is known. */
export async function handleGrpcCall(
  services: ServerServices,
  method: GrpcMethod,
  stream: GrpcStream,
  serverUrl: string,
): Promise<void> {
  const { operation, version, path } = method;
  const { jsonDepth, stalledReaderMs, grpcTaskBytes } = services.settings.limits;
  const transport = new GrpcRequest(stream, serverUrl, grpcTaskBytes);
  const call = new Call(services, 'GRPC', transport);
  try {
    await call.authenticate();
    call.checkVersion();
    if (
      call.protocol.grpcService !== protocolOf(version).grpcService ||
      !(operation in call.protocol.methods)
    )
      throw wrongVersion(path, version, call.version);
    const codec = openGrpcCodec(method, call.quirks);
    const isLive = operation === 'SendLiveMessage';
    const decode = (bytes: Buffer) => {
      if (isLive && bytes.length > MAX_INPUT_BYTES) throw inputTooLarge(MAX_INPUT_BYTES);
      return codec.decode(bytes, jsonDepth);
    };
    const request = await call.admit(operation, decode(await transport.message.read(services.requestBudget)));
    if (isLive) call.laterParams = laterMessages(stream, decode);
    stream.sendMetadata(Metadata.fromHttp2Headers(transport.replyHeaders));
    if (isStreaming(operation)) {
      for await (const { event } of call.stream(operation, request)) {
        let stalled = false;
        if (!stream.write(codec.encode(call.present(event))) && !stream.destroyed)
          await drained(stream, stalledReaderMs, () => (stalled = true));
        if (stalled) throw new A2AError('UNAVAILABLE', 'The stream was not read for too long');
        if (stream.cancelled) break;
      }
    } else if (operation === 'ListTasks') stream.write(await pageThatFits(call, request, codec.encode));
    else stream.write(codec.encode(await call.unary(operation, request)));
    call.finish();
    stream.end();
  } catch (error) {
    const failure = call.fail(error);
    const status = statusOfError(failure);
    const challenge = challengeFor(services, failure);
    if (challenge) status.metadata.set('www-authenticate', challenge);
    stream.emit('error', status);
  } finally {
    transport.releaseBody();
  }
}
