import { A2AError, ERROR_TABLE, invalidParams, quote, wireDetails } from '../../protocol/errors.ts';
import { isRecord } from '../../protocol/json.ts';
import type { Operation } from '../../protocol/service.ts';
import type { HttpBinding, HttpCall, ServerCodec } from '../http-binding.ts';
import { PATH_FIELD, ROUTES } from './routes.ts';

const A2A_JSON = 'application/a2a+json';

const MATCHERS = ['', '/{tenant}'].flatMap((prefix) =>
  Object.entries(ROUTES).map(([operation, { methods, path }]) => ({
    operation: operation as Operation,
    methods,
    pattern: new RegExp(`^${(prefix + path).replace(PATH_FIELD, '(?<$1>[^/]+)')}/?$`),
  })),
);

function decodeField([field, encoded]: [string, string]): [string, string] {
  try {
    return [field, decodeURIComponent(encoded)];
  } catch {
    throw invalidParams({ field, description: 'is not correctly percent-encoded' });
  }
}

/** Matches before decoding, so that an encoded colon or slash stays part of an id. */
function route({ method, path }: HttpCall) {
  for (const { operation, methods, pattern } of MATCHERS) {
    const match = methods.includes(method) && pattern.exec(path);
    if (match)
      return { operation, fields: Object.fromEntries(Object.entries(match.groups ?? {}).map(decodeField)) };
  }
  throw MATCHERS.some(({ pattern }) => pattern.test(path))
    ? new A2AError('METHOD_NOT_ALLOWED', `${quote(path)} does not take ${method}`)
    : new A2AError('METHOD_NOT_FOUND', `A2A 1.0 has no path ${quote(path)}`);
}

/** The error as `google.rpc.Status` (§11.6). */
export function encodeStatus(failure: A2AError): { status: number; body: string } {
  const { httpStatus: code, message } = failure;
  const error = { code, status: ERROR_TABLE[failure.reason].status, message, details: wireDetails(failure) };
  return { status: code, body: JSON.stringify({ error }) };
}

function openCodec(call: HttpCall): ServerCodec {
  let body: unknown;
  return {
    // Stock JSON clients skip the newer type, so only those that ask get it.
    contentType: call.header('accept')?.includes(A2A_JSON) ? A2A_JSON : 'application/json',
    accept(parsed) {
      body = parsed;
    },
    decode() {
      const { operation, fields } = route(call);
      const given = body ?? {};
      if (!isRecord(given)) throw new A2AError('INVALID_REQUEST', 'The body must be a JSON object');
      const query = call.query ? Object.fromEntries(new URLSearchParams(call.query)) : undefined;
      return { operation, params: { ...query, ...given, ...fields } };
    },
    encode: (result) => JSON.stringify(result),
    encodeError: encodeStatus,
  };
}

export const restBinding: HttpBinding = { name: 'HTTP+JSON', path: '/a2a/rest', open: openCodec };
