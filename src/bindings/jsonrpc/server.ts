import type { Dialect } from '../../protocol/dialect.ts';
import { A2AError, type ErrorReason, quote, wireDetails } from '../../protocol/errors.ts';
import type { Operation } from '../../protocol/service.ts';
import { NDJSON } from '../../protocol/v1_1/live.ts';
import { PROTOCOLS, protocolOf, wrongVersion } from '../../protocol/versions.ts';
import { isRecord } from '../../support/json.ts';
import { essenceOf } from '../../support/media-types.ts';
import type { HttpBinding, HttpCall, ServerCodec } from '../http-binding.ts';

/** Proxies and HTTP clients act on these, so they keep their status. Other errors travel in a 200. */
const HTTP_LEVEL = new Set<ErrorReason>([
  'UNAUTHENTICATED',
  'PERMISSION_DENIED',
  'METHOD_NOT_ALLOWED',
  'REQUEST_TOO_LARGE',
  'RESOURCE_EXHAUSTED',
  'UNAVAILABLE',
]);

/** By version, and then by method. */
const OPERATIONS = new Map<string, Map<string, Operation>>(
  PROTOCOLS.map(({ version, methods }) => [
    version,
    new Map(Object.entries(methods).map(([operation, method]) => [method, operation as Operation])),
  ]),
);

function operationOf(method: string, spoken: string): Operation {
  const operation = OPERATIONS.get(spoken)?.get(method);
  if (operation) return operation;
  const other = PROTOCOLS.find(({ version }) => OPERATIONS.get(version)?.has(method));
  if (other) throw wrongVersion(quote(method), other.version, spoken);
  throw new A2AError('METHOD_NOT_FOUND', `A2A has no method ${quote(method)}`);
}

const invalidRequest = (why: string) => new A2AError('INVALID_REQUEST', `Invalid JSON-RPC request: ${why}`);

class JsonRpcCodec implements ServerCodec {
  readonly contentType = 'application/json';
  readonly dialect: Dialect;
  readonly #call: HttpCall;
  #id: string | number | null = null;
  #method = '';
  #params: unknown;
  #operation!: Operation;

  constructor(call: HttpCall) {
    this.#call = call;
    this.dialect = protocolOf(call.version).jsonDialect;
  }

  accept(body: unknown): void {
    if (this.#call.method !== 'POST') throw new A2AError('METHOD_NOT_ALLOWED', 'JSON-RPC requests use POST');
    if (body === undefined) throw new A2AError('PARSE_ERROR', 'The request has no body');
    if (!isRecord(body))
      throw invalidRequest(Array.isArray(body) ? 'A2A has no batches' : 'expected an object');
    const { id = null, jsonrpc, method, params } = body;
    if (id !== null && typeof id !== 'string' && typeof id !== 'number') {
      throw invalidRequest('id must be a string, a number or null');
    }
    this.#id = id;
    if (jsonrpc !== '2.0') throw invalidRequest('jsonrpc must be "2.0"');
    if (typeof method !== 'string') throw invalidRequest('method must be a string');
    this.#method = method;
    this.#params = params;
  }

  decode() {
    const operation = operationOf(this.#method, this.#call.version);
    this.#operation = operation;
    return { operation, params: this.dialect.readRequest(operation, this.#params) };
  }

  encode(result: object): string {
    return JSON.stringify({
      jsonrpc: '2.0',
      id: this.#id,
      result: this.dialect.writeResult(this.#operation, result),
    });
  }

  encodeError(failure: A2AError) {
    const error = { code: failure.code, message: failure.message, data: wireDetails(failure) };
    return {
      status: HTTP_LEVEL.has(failure.reason) ? failure.httpStatus : 200,
      body: JSON.stringify({ jsonrpc: '2.0', id: this.#id, error }),
    };
  }
}

export const jsonRpcBinding: HttpBinding = {
  name: 'JSONRPC',
  path: '/a2a/jsonrpc',
  isLive: (call) =>
    'SendLiveMessage' in protocolOf(call.version).methods &&
    essenceOf(call.header('content-type') ?? '') === NDJSON,
  open: (call) => new JsonRpcCodec(call),
};
