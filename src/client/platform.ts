import { Readable } from 'node:stream';
import { LRUCache } from 'lru-cache';
import type { Dispatcher } from 'undici/index.js';
import type { GrpcOptions, Peer, TlsIdentity, Transport } from '../bindings/transport.ts';
import { A2AError, messageOf } from '../protocol/errors.ts';
import type { RawHttp } from './raw-http.ts';

const END_EXPECTED_WITHIN_MS = 50;

const dispatchers = new LRUCache<string, Dispatcher>({ max: 100 });

async function checkIdentity(tls: TlsIdentity): Promise<void> {
  const { createSecureContext } = await import('node:tls');
  try {
    createSecureContext(tls);
  } catch (cause) {
    throw new A2AError(
      'UNREACHABLE',
      `tls.cert and tls.key are not a PEM certificate and its key: ${messageOf(cause)}`,
    );
  }
}

/** A reader stops at the last event, just before the body ends. Waiting for the end lets the connection be reused. */
async function* chunksIn(body: Readable): AsyncGenerator<Uint8Array> {
  try {
    yield* body.iterator({ destroyOnReturn: false });
  } finally {
    if (!body.destroyed) {
      const giveUp = setTimeout(() => body.destroy(), END_EXPECTED_WITHIN_MS).unref();
      body.once('close', () => clearTimeout(giveUp)).resume();
    }
  }
}

/** Node's own `fetch` gives up on an answer after five minutes, which a blocking send may outlast. */
export async function platformHttp(connectTimeoutMs: number, tls?: TlsIdentity): Promise<RawHttp> {
  const { Agent, request } = await import('undici/index.js');
  const key = JSON.stringify([connectTimeoutMs, tls]);
  if (tls?.cert && !dispatchers.has(key)) await checkIdentity(tls);
  const dispatcher =
    dispatchers.get(key) ??
    new Agent({ connect: { ...tls, timeout: connectTimeoutMs }, headersTimeout: 0, bodyTimeout: 0 });
  dispatchers.set(key, dispatcher);
  return async ({ url, upload, ...init }) => {
    const file = upload && {
      body: Readable.from(upload.chunks, { objectMode: false }),
      headers: {
        ...init.headers,
        ...(upload.size !== undefined && { 'content-length': String(upload.size) }),
      },
    };
    const { statusCode, headers, body } = await request(url, { ...init, ...file, dispatcher });
    // Leaving a body unread aborts it. That error is expected.
    body.on('error', () => {});
    return {
      status: statusCode,
      headers: { get: (name) => headers[name]?.toString() ?? null },
      body: chunksIn(body),
    };
  };
}

/** gRPC is loaded at its first call. */
export const platformGrpc: ((peer: Peer, settings: GrpcOptions) => Transport) | undefined = (
  peer,
  settings,
) => {
  let loaded: Promise<Transport> | undefined;
  const load = () => {
    loaded ??= import('../bindings/grpc/client.ts').then(({ grpcTransport }) =>
      grpcTransport(peer, settings),
    );
    return loaded;
  };
  return {
    call: async (...given) => (await load()).call(...given),
    async *stream(...given) {
      yield* (await load()).stream(...given);
    },
  };
};
