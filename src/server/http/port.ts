import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import type { TLSSocket, TlsOptions } from 'node:tls';
import { messageOf } from '../../protocol/errors.ts';

/** Node's own limit of five minutes for a whole request would cut a large upload off. */
const REQUEST_TIMEOUT_MS = 3600_000;

/** How long a new connection may take to send the first bytes, which show its protocol. */
const PEEK_TIMEOUT_MS = 60_000;

/** How long the last responses may take before their connections are destroyed. */
const CLOSE_GRACE_MS = 1000;

/** HTTP/2 opens with `PRI * HTTP/2.0`, and no method of HTTP/1 begins like that. */
const HTTP2_START = 'PRI';

function detectProtocol(socket: Socket, onDetected: (isHttp2: boolean) => void): void {
  const drop = () => socket.destroy();
  const onReadable = () => {
    const start: Buffer | null = socket.read(HTTP2_START.length);
    if (!start) return;
    socket
      .setTimeout(0)
      .off('timeout', drop)
      .off('error', drop)
      .off('end', drop)
      .off('readable', onReadable)
      .unshift(start);
    onDetected(start.toString('latin1') === HTTP2_START);
  };
  socket
    .setTimeout(PEEK_TIMEOUT_MS)
    .on('timeout', drop)
    .on('error', drop)
    .on('end', drop)
    .on('readable', onReadable);
}

interface PortOptions {
  tls?: TlsOptions;
  keepAliveMs: number;
  http: RequestListener;
  /** Gets the connections that speak HTTP/2. */
  http2?: (socket: Socket) => void;
}

/** One listening port, which HTTP/1 and gRPC may share. */
export class Port {
  readonly #server: Server;
  readonly #sockets = new Set<Socket>();

  constructor({ tls, keepAliveMs, http, http2 }: PortOptions) {
    const options = { keepAliveTimeout: keepAliveMs, requestTimeout: REQUEST_TIMEOUT_MS };
    // A client that offers both gets HTTP/1.1, so only clients that need HTTP/2, such as gRPC's, use it.
    const ALPNProtocols = http2 ? ['http/1.1', 'h2'] : ['http/1.1'];
    const server = tls
      ? createSecureServer({ ...options, ...tls, ALPNProtocols }, http)
      : createServer(options, http);
    if (http2) {
      const event = tls ? 'secureConnection' : 'connection';
      const [http1] = server.listeners(event) as ((socket: Socket) => void)[];
      const dispatch = (socket: Socket, isHttp2: boolean) =>
        isHttp2 ? http2(socket) : http1?.call(server, socket);
      server.removeAllListeners(event).on(event, (socket: TLSSocket) => {
        if (tls) dispatch(socket, socket.alpnProtocol === 'h2');
        else detectProtocol(socket, (isHttp2) => dispatch(socket, isHttp2));
      });
    }
    this.#server = server.on('connection', (socket) => {
      this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    });
  }

  async listen(host: string, port: number, onError: (error: Error) => void): Promise<AddressInfo> {
    try {
      await once(this.#server.listen({ host, port, backlog: 4096 }), 'listening');
    } catch (cause) {
      const why =
        (cause as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'the port is in use' : messageOf(cause);
      throw new Error(`Cannot listen on ${host}:${port}: ${why}`, { cause });
    }
    return this.#server.on('error', onError).address() as AddressInfo;
  }

  /** Closes each connection once it is idle, and destroys the rest after the grace period. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    const sweep = setInterval(() => this.#server.closeIdleConnections(), 5);
    const deadline = setTimeout(() => {
      for (const socket of this.#sockets) socket.destroy();
    }, CLOSE_GRACE_MS);
    await closed;
    clearInterval(sweep);
    clearTimeout(deadline);
  }
}
