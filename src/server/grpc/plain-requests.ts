import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import {
  Http2ServerRequest,
  Http2ServerResponse,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import type { Server } from '@grpc/grpc-js';

/** Adds what Node's HTTP/2 response lacks, and the routes need to notice a caller who has left or stalled. */
class Response extends Http2ServerResponse {
  /** HTTP/2 has no Connection header, and Node prints a warning for one. The MCP SDK sets it. */
  override writeHead(status: number, headers?: OutgoingHttpHeaders | string): this {
    const { connection: _connection, ...rest } = typeof headers === 'object' ? headers : {};
    return super.writeHead(status, rest);
  }

  static {
    const getters: Record<string, (response: Response) => boolean> = {
      destroyed: ({ stream }) => stream.destroyed,
      writableNeedDrain: ({ stream }) => stream.writableNeedDrain,
      // The stream's own flag is also set when the caller resets it.
      writableFinished: ({ stream, writableEnded }) => writableEnded && stream.writableFinished,
    };
    for (const [name, get] of Object.entries(getters))
      Object.defineProperty(Response.prototype, name, {
        get() {
          return get(this);
        },
      });
  }
}

/**
 * A proxy may send everything over HTTP/2, and gRPC and other requests on one connection. grpc-js owns that connection
 * and has no public hook for other requests, so this replaces the method in which it would refuse them with 415.
 */
export function passOnPlainRequests(server: Server, http: RequestListener): void {
  Object.assign(server, {
    _verifyContentType(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): boolean {
      if (headers['content-type']?.startsWith('application/grpc')) return true;
      headers.host ??= headers[':authority'];
      const rawHeaders = Object.entries(headers).flatMap(([name, value]) => [name, String(value)]);
      const request = new Http2ServerRequest(stream, headers, {}, rawHeaders);
      http(request as unknown as IncomingMessage, new Response(stream) as unknown as ServerResponse);
      return false;
    },
  });
}
