import type { Dialect, Quirks } from '../protocol/dialect.ts';
import type { A2AError } from '../protocol/errors.ts';
import type { Operation } from '../protocol/service.ts';

export interface HttpCall {
  readonly method: string;
  /** Below the binding's address, and still percent-encoded. */
  readonly path: string;
  readonly query: string;
  /** The version that the request speaks, which may be one that is not served. */
  readonly version: string;
  header(lowerCaseName: string): string | undefined;
}

/** Translates one HTTP request and its answer. It does no I/O, and knows nothing of what the call does. */
export interface ServerCodec {
  readonly contentType: string;
  /** Receives the parsed body, if there is one. After this, an error can carry the id of its request. */
  accept(body: unknown): void;
  /** The parameters are in 1.0's shape, whatever the version. */
  decode(quirks: Quirks): { operation: Operation; params: unknown };
  /** Known after `decode`. */
  readonly dialect: Dialect;
  /** A result, or one event of a stream, as JSON text. */
  encode(result: object): string;
  encodeError(error: A2AError): { status: number; body: string };
}

/** The server's side of a binding that is carried by HTTP. */
export interface HttpBinding {
  /** As a card names it. */
  readonly name: string;
  /** Below the agent's base. */
  readonly path: string;
  /** Whether the request's body is the inputs of a live stream, one JSON object after another. Each gets a codec of its own. */
  isLive(call: HttpCall): boolean;
  open(call: HttpCall): ServerCodec;
}
