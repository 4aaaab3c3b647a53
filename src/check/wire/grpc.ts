import { Metadata, type StatusObject, status } from '@grpc/grpc-js';
import { channelTo, connected } from '../../bindings/grpc/channels.ts';
import { asIs, decode, encode, type GrpcMethod, methodsOf } from '../../bindings/grpc/schema.ts';
import { errorOfStatus } from '../../bindings/grpc/status.ts';
import type { Peer } from '../../bindings/transport.ts';
import { errorInfoIn, messageOf } from '../../protocol/errors.ts';
import { protocolOf } from '../../protocol/versions.ts';
import { MAX_ANSWER_LENGTH, record, type Wire } from './answer.ts';
import { headerLines } from './http.ts';

export function grpcWire({ url: address, version, quirks }: Peer, timeoutMs: number): Wire {
  const url = new URL(address);
  const methods = new Map(methodsOf(version).map((method) => [method.operation, method]));

  return async ({ request, caller, headers, signal, laterInputs, onPayload }, answer) => {
    const { path, input, output } = methods.get(answer.operation) as GrpcMethod;
    const params = protocolOf(version).protoDialect(quirks).writeRequest(answer.operation, request);
    const auth = await caller.authFor(url);
    answer.evidence.request = `gRPC ${url.host}${path}\n${headerLines(headers, auth.headers)}\n${JSON.stringify(params)}`;
    const client = channelTo(url, { tls: caller.tlsFor(url), maxResponseLength: MAX_ANSWER_LENGTH });
    await connected(client, url, timeoutMs);
    signal.throwIfAborted();

    const metadata = Metadata.fromHttp2Headers({ ...auth.headers, ...headers });
    // On the wire, a call with one request is a stream that ends after it.
    const stream = client.makeBidiStreamRequest(path, asIs, asIs, metadata);
    async function writeInputs() {
      stream.write(encode(input, params));
      for await (const later of laterInputs ?? []) {
        answer.evidence.request += `\n${JSON.stringify(later)}`;
        stream.write(encode(input, later));
      }
      stream.end();
    }
    let [length, failure]: [number, Error?] = [0];
    signal.addEventListener('abort', () => stream.cancel());
    stream.on('error', () => {});
    stream.on('data', (bytes: Buffer) => {
      try {
        length += bytes.length;
        if (length > MAX_ANSWER_LENGTH) throw new Error(`it is longer than ${MAX_ANSWER_LENGTH} bytes`);
        const payload = decode(output, bytes);
        record(answer, `${JSON.stringify(payload)}\n`);
        answer.frames.push(payload);
        onPayload(payload);
      } catch (error) {
        failure ??= new Error(`its protobuf cannot be read: ${messageOf(error)}`);
        stream.cancel();
      }
    });
    writeInputs().catch((error) => {
      failure ??= error;
      stream.cancel();
    });
    const [ended] = await Promise.all([
      new Promise<StatusObject>((resolve) => stream.on('status', resolve)),
      new Promise((resolve) => stream.on('end', resolve).on('error', resolve)),
    ]);
    if (failure) throw failure;
    signal.throwIfAborted();
    record(answer, `grpc-status: ${status[ended.code]}\n`);
    if (ended.code === status.OK) return;
    const { reason, message, details } = errorOfStatus(ended);
    record(answer, headerLines({ 'grpc-message': ended.details, details: JSON.stringify(details) }));
    const info = errorInfoIn(details);
    answer.error = { code: status[ended.code], info, message, meaning: reason };
  };
}
