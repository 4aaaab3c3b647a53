import { CURRENT_DIALECT, type Dialect } from '../../protocol/dialect.ts';
import { A2AError, type ErrorReason, quote, wireDetails } from '../../protocol/errors.ts';
import { isOperation } from '../../protocol/read-request.ts';
import type { Operation } from '../../protocol/service.ts';
import { JSON_DIALECT } from '../../protocol/v0_3/json-dialect.ts';
import { CURRENT_VERSION, OLD_VERSION, wrongVersion } from '../../protocol/version.ts';
import { isRecord } from '../../support/json.ts';
import type { HttpBinding, HttpCall, ServerCodec } from '../http-binding.ts';
import { OLD_METHODS } from './methods.ts';

/** Proxies and HTTP clients act on these, so they keep their status. Other errors travel in a 200. */
const HTTP_LEVEL = new Set<ErrorReason>([
  'UNAUTHENTICATED',
  'PERMISSION_DENIED',
  'METHOD_NOT_ALLOWED',
  'REQUEST_TOO_LARGE',
  'RESOURCE_EXHAUSTED',
  'UNAVAILABLE',
]);

const OLD_OPERATIONS = new Map(
  Object.entries(OLD_METHODS).map(([operation, method]) => [method, operation as Operation]),
);

const invalidRequest = (why: string) => new A2AError('INVALID_REQUEST', `Invalid JSON-RPC request: ${why}`);

class JsonRpcCodec implements ServerCodec {
  readonly contentType = 'application/json';
  readonly #call: HttpCall;
  readonly #dialect: Dialect;
  #id: string | number | null = null;
  #method = '';
  #params: unknown;
  #operation!: Operation;

  constructor(call: HttpCall) {
    this.#call = call;
    this.#dialect = call.version === OLD_VERSION ? JSON_DIALECT : CURRENT_DIALECT;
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
    const method = this.#method;
    const [operation, version] = isOperation(method)
      ? ([method, CURRENT_VERSION] as const)
      : ([OLD_OPERATIONS.get(method), OLD_VERSION] as const);
    if (!operation) throw new A2AError('METHOD_NOT_FOUND', `A2A has no method ${quote(method)}`);
    if (version !== this.#call.version) throw wrongVersion(quote(method), version);
    this.#operation = operation;
    return { operation, params: this.#dialect.readRequest(operation, this.#params) };
  }

  encode(result: object): string {
    return JSON.stringify({
      jsonrpc: '2.0',
      id: this.#id,
      result: this.#dialect.writeResult(this.#operation, result),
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
  open: (call) => new JsonRpcCodec(call),
};
