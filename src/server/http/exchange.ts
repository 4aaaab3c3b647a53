import type { IncomingMessage, ServerResponse } from 'node:http';
import { PassThrough, Readable, type Writable } from 'node:stream';
import type { PeerCertificate, TLSSocket } from 'node:tls';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { A2AError } from '../../protocol/errors.ts';
import { VERSION_HEADER } from '../../protocol/version-names.ts';
import { FREE_BYTES, type MeteredBody, type RequestBudget } from '../access/request-budget.ts';
import type { TransportRequest } from '../calls/call.ts';
import { ownOrigin } from './addresses.ts';
import { hasMuchUnread, replyAndClose } from './early-reply.ts';

const requestTooLarge = (limit: number) =>
  new A2AError('REQUEST_TOO_LARGE', `The request is larger than the limit of ${limit} bytes`);

export interface NodeBindings {
  incoming?: IncomingMessage;
  outgoing?: ServerResponse;
}

export interface App {
  fetch(request: Request, node?: NodeBindings): Response | Promise<Response>;
}

interface ExchangeOptions {
  basePath: string;
  publicUrl: string | undefined;
  signsCards: boolean;
  requestBudget: RequestBudget;
}

export interface HttpReply {
  status: number;
  headers: Record<string, string>;
  /** A function writes a stream, and ends it. */
  body?: string | ((out: Writable) => void);
}

/**
 * One HTTP request and its response. On Node it uses `IncomingMessage` and `ServerResponse` directly, since the
 * web-standard objects cost more than the rest of a call.
 */
export class Exchange implements TransportRequest {
  readonly request: Request;
  readonly method: string;
  /** The origin that the request was addressed to. */
  readonly origin: string;
  readonly pathname: string;
  readonly query: string;
  readonly options: ExchangeOptions;
  readonly replyHeaders: Record<string, string> = {};
  readonly #node: NodeBindings;
  #controller: AbortController | undefined;
  #streamAborted = false;
  #body: MeteredBody | undefined;

  constructor(options: ExchangeOptions, request: Request, node: NodeBindings = {}) {
    const { url } = request;
    const pathStart = url.indexOf('/', 8);
    const queryStart = url.indexOf('?', pathStart);
    this.options = options;
    this.request = request;
    this.method = request.method;
    this.origin = url.slice(0, pathStart);
    this.pathname = url.slice(pathStart, queryStart < 0 ? undefined : queryStart);
    this.query = queryStart < 0 ? '' : url.slice(queryStart + 1);
    this.#node = node;
  }

  /** The URL at which this request's sender reaches the server, with no trailing slash. */
  get serverUrl(): string {
    const { publicUrl, signsCards, basePath } = this.options;
    return publicUrl ?? ownOrigin(this.origin, this.socket, signsCards) + basePath;
  }

  get version(): string | undefined {
    const inHeader = this.header('a2a-version');
    if (inHeader || !this.query) return inHeader || undefined;
    const query = new URLSearchParams(this.query);
    return (query.get(VERSION_HEADER) ?? query.get(VERSION_HEADER.toLowerCase())) || undefined;
  }

  /** A web-standard handler has no socket. */
  get socket(): IncomingMessage['socket'] | undefined {
    return this.#node.incoming?.socket;
  }

  get remoteAddress(): string | undefined {
    return this.socket?.remoteAddress;
  }

  get certificate(): PeerCertificate | undefined {
    const socket = this.socket as TLSSocket | undefined;
    const certificate = socket?.authorized ? socket.getPeerCertificate() : undefined;
    return certificate?.raw ? certificate : undefined;
  }

  get certificateError(): string | undefined {
    const socket = this.socket as TLSSocket | undefined;
    return socket?.authorized === false && socket.getPeerCertificate().raw
      ? String(socket.authorizationError)
      : undefined;
  }

  get disconnected(): boolean {
    const { outgoing } = this.#node;
    return outgoing
      ? outgoing.destroyed && !outgoing.writableFinished
      : this.#streamAborted || this.request.signal.aborted;
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController();
      if (this.#node.outgoing) this.#node.outgoing.once('close', () => this.#abortIfDisconnected());
      else this.request.signal.addEventListener('abort', () => this.#abortIfDisconnected());
    }
    this.#abortIfDisconnected();
    return this.#controller.signal;
  }

  /** A framework may have read the body already. */
  get hasUnreadBody(): boolean {
    return !this.#node.incoming?.readableDidRead;
  }

  /** Reads the whole body, as the server's budget has room for it. */
  readBody(limit: number): Promise<Uint8Array> {
    const { incoming, outgoing } = this.#node;
    const declared = this.header('content-length');
    if (Number(declared) > limit) return Promise.reject(requestTooLarge(limit));
    // Reading Node's stream directly is much cheaper, unless a framework has read it already.
    const isUnread = incoming && !incoming.readableDidRead && !incoming.readableEnded && !incoming.destroyed;
    const source = isUnread
      ? incoming
      : Readable.from(this.request.body?.values({ preventCancel: true }) ?? [], { objectMode: false });
    const size = declared === undefined ? limit : Number(declared);
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let length = 0;
      const refuse = (error: unknown) => {
        source.off('data', take).off('end', end).pause();
        chunks.length = 0;
        this.releaseBody();
        reject(error);
      };
      const take = (chunk: Buffer) => {
        length += chunk.length;
        if (length > limit) return refuse(requestTooLarge(limit));
        chunks.push(chunk);
        this.#body?.add(chunk.length);
      };
      const end = () => {
        // The listeners would keep the body in memory for as long as the call lasts.
        source.off('data', take).off('end', end).off('error', refuse);
        this.#body?.end();
        resolve(Buffer.concat(chunks.splice(0)));
      };
      if (size > FREE_BYTES) {
        this.#body = this.options.requestBudget.meter(source, size, refuse);
        outgoing?.once('close', () => this.releaseBody());
      }
      source.on('data', take).on('error', refuse).on('end', end);
    });
  }

  releaseBody(): void {
    this.#body?.release();
    this.#body = undefined;
  }

  /** The body as it comes. Leaving the loop keeps the connection, so that a refusal can still be sent. */
  async *bodyChunks(): AsyncGenerator<Uint8Array> {
    const incoming: (IncomingMessage & { body?: unknown }) | undefined = this.#node.incoming;
    if (!incoming) yield* this.request.body?.values({ preventCancel: true }) ?? [];
    else if (!incoming.readableDidRead) yield* incoming.iterator({ destroyOnReturn: false });
    else if (Buffer.isBuffer(incoming.body)) yield incoming.body;
    else {
      const message =
        'The application has parsed the body, so its bytes are lost. Send it as application/octet-stream';
      throw new A2AError('CONTENT_TYPE_NOT_SUPPORTED', message);
    }
  }

  header(lowerCaseName: string): string | undefined {
    const { incoming } = this.#node;
    return (
      (incoming ? incoming.headers[lowerCaseName]?.toString() : this.request.headers.get(lowerCaseName)) ??
      undefined
    );
  }

  send({ status, headers, body }: HttpReply): Response {
    Object.assign(headers, this.replyHeaders);
    const { incoming, outgoing } = this.#node;
    if (!outgoing) {
      this.releaseBody();
      return new Response(typeof body === 'function' ? this.#webStream(body) : body, { status, headers });
    }

    if (typeof body === 'function') {
      outgoing.writeHead(status, headers).flushHeaders();
      body(outgoing);
    } else {
      if (body !== undefined) headers['content-length'] = String(Buffer.byteLength(body));
      if (incoming && hasMuchUnread(incoming)) replyAndClose(incoming, outgoing, { status, headers, body });
      else outgoing.writeHead(status, headers).end(body);
    }
    return RESPONSE_ALREADY_SENT;
  }

  #webStream(write: (out: Writable) => void): ReadableStream {
    const pipe = new PassThrough().once('close', () => {
      this.#streamAborted = !pipe.readableEnded;
      this.#abortIfDisconnected();
    });
    write(pipe);
    return Readable.toWeb(pipe, { strategy: { highWaterMark: 1 } }) as ReadableStream;
  }

  #abortIfDisconnected(): void {
    if (this.disconnected) this.#controller?.abort();
  }
}
