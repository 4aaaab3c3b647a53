import type { Quirks } from '../protocol/dialect.ts';
import type { Operation, StreamingOperation, UnaryOperation } from '../protocol/service.ts';
import type { Metadata } from '../protocol/types.ts';
import type { Version } from '../protocol/version-names.ts';

export interface TransportOptions {
  signal?: AbortSignal;
  /** Set when the answer may take as long as the task does. */
  noIdleTimeout?: boolean;
  /** For how much longer than usual the peer may be silent. */
  extraIdleMs?: number;
  position?: StreamPosition;
  /** On a live stream, the inputs after the request. They may be read from the start again, on another interface. */
  laterInputs?: AsyncIterable<Metadata>;
  /** For this call only, with their names in lower case. */
  headers?: Record<string, string>;
}

/** A reader's position in a task's events, kept from one stream to the next. */
export interface StreamPosition {
  /** The id of the last event that was given, if it had one. A subscription asks for what follows it. */
  lastEventId?: string;
  /** Called when the peer has accepted a stream, which may then be silent for long. */
  opened(): void;
}

/** One interface of a remote agent. */
export interface Peer {
  url: string;
  version: Version;
  quirks: Quirks;
}

/** The client's side of a binding. What it returns has not been validated yet. */
export interface Transport {
  call(operation: UnaryOperation, request: Metadata, options: TransportOptions): Promise<unknown>;
  stream(operation: StreamingOperation, request: Metadata, options: TransportOptions): AsyncIterable<unknown>;
}

/** A file as a request's body. `whole` is there if the file is not a stream. */
export interface Upload {
  chunks: AsyncIterable<Uint8Array>;
  whole: Uint8Array | Blob | undefined;
  size: number | undefined;
}

export interface HttpRequest extends Omit<TransportOptions, 'position' | 'laterInputs'> {
  method: string;
  url: string;
  body?: string;
  upload?: Upload;
  /** `false` for a request that carries a secret of its own. */
  followRedirects?: boolean;
}

export interface HttpResponse {
  /** After redirects. */
  url: string;
  status: number;
  headers: Pick<Headers, 'get'>;
  /** The body as text. Read it, or leave its loop, to free the connection. */
  chunks: AsyncIterable<string>;
  /** The body as it came, to be read in place of `chunks`. */
  bytes: AsyncIterable<Uint8Array>;
}

/** Sends a request with credentials and timeouts. Network failures are `A2AError`s. */
export type SendHttp = (request: HttpRequest) => Promise<HttpResponse>;

/** One request of a binding, and how to read the answers to it. */
export interface ClientCodec {
  /** In order. The next is tried only if the peer has no route for the one before. */
  requests(operation: Operation, request: Metadata): HttpRequest[];
  /** Gives the result in a successful body or event, in 1.0's shape. */
  unwrap(operation: Operation, body: unknown): unknown;
}

/** In PEM. */
export interface TlsIdentity {
  ca?: string;
  cert?: string;
  key?: string;
}

export interface GrpcOptions {
  /** For each call, credentials included. */
  headers(): Promise<Record<string, string>>;
  tls?: TlsIdentity;
  connectTimeoutMs: number;
  idleTimeoutMs: number;
  maxResponseLength: number;
}
