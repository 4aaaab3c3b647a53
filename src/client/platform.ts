import { Readable } from 'node:stream';
import { LRUCache } from 'lru-cache';
import type { GrpcOptions, Peer, TlsIdentity, Transport } from '../bindings/transport.ts';
import { A2AError, messageOf } from '../protocol/errors.ts';
import type { Connections } from '../support/connections.ts';
import { USER_AGENT } from '../support/product.ts';
import { sharedTick } from '../support/shared-tick.ts';
import type { RawHttp } from './raw-http.ts';

const END_EXPECTED_WITHIN_MS = 50;

const pools = new LRUCache<string, Connections>({ max: 100 });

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

/** Only JSON is asked for in compressed form, since a server that compresses a stream holds its events back. */
function withUsualHeaders(given: Record<string, string>): Record<string, string> {
  const encodings = given.accept === 'application/json' ? 'gzip, br' : 'identity';
  return { 'user-agent': USER_AGENT, accept: '*/*', 'accept-encoding': encodings, ...given };
}

/** Node's own `fetch` gives up on an answer after five minutes, which a blocking send may outlast. */
export async function platformHttp(connectTimeoutMs: number, tls?: TlsIdentity): Promise<RawHttp> {
  const key = JSON.stringify([connectTimeoutMs, tls]);
  if (!pools.has(key)) {
    const { Connections } = await import('../support/connections.ts');
    if (tls?.cert) await checkIdentity(tls);
    const connect = { ...tls, timeout: connectTimeoutMs };
    if (!pools.has(key)) pools.set(key, new Connections({ connect, headersTimeout: 0, bodyTimeout: 0 }));
  }
  const connections = pools.get(key) as Connections;
  return async ({ method, url, upload, signal, ...given }) => {
    const target = new URL(url);
    const sent = withUsualHeaders(given.headers);
    if (upload?.size !== undefined) sent['content-length'] = String(upload.size);
    const { statusCode, headers, body } = await connections.dispatcherFor(target).request({
      origin: target.origin,
      path: target.pathname + target.search,
      method,
      headers: sent,
      body: upload ? Readable.from(upload.chunks, { objectMode: false }) : given.body,
      signal,
    });
    // Leaving a body unread aborts it. That error is expected.
    body.on('error', () => {});
    await sharedTick();
    const encoding = headers['content-encoding']?.toString();
    return {
      status: statusCode,
      headers: { get: (name) => headers[name]?.toString() ?? null },
      body: chunksIn(encoding ? (await import('./decompress.ts')).decompress(body, encoding) : body),
    };
  };
}

/** Whether a request's body can still be written while its response is read. */
export const platformIsDuplex: boolean = true;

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
