import type { Operation, StreamingOperation, UnaryOperation } from '../protocol/service.ts';
import type { Metadata } from '../protocol/types.ts';

export interface TransportOptions {
  signal?: AbortSignal;
  /** The answer may take as long as the task does, so silence is no fault. */
  patient?: boolean;
}

/** The client's side of a binding. What it returns has not been validated yet. */
export interface Transport {
  call(operation: UnaryOperation, request: Metadata, options: TransportOptions): Promise<unknown>;
  stream(operation: StreamingOperation, request: Metadata, options: TransportOptions): AsyncIterable<unknown>;
}

export interface HttpRequest extends TransportOptions {
  method: string;
  url: string;
  headers?: Record<string, string>;
  body?: string;
}

export interface HttpResponse {
  /** After redirects. */
  url: string;
  status: number;
  headers: Pick<Headers, 'get'>;
  /** The body as text. Read it, or leave its loop, to free the connection. */
  chunks: AsyncIterable<string>;
}

/** Adds credentials and timeouts. Failures to reach or to hear the peer are `A2AError`s. */
export type SendHttp = (request: HttpRequest) => Promise<HttpResponse>;

/** One request of a binding, and how to read the answers to it. */
export interface ClientCodec {
  /** In order. The next is tried only if the peer has no route for the one before. */
  requests(operation: Operation, request: Metadata): HttpRequest[];
  /** Gives the result in a successful body or event. */
  unwrap(body: unknown): unknown;
}
