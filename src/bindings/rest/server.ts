import type { Dialect } from '../../protocol/dialect.ts';
import { A2AError, ERROR_TABLE, invalidField, quote, wireDetails } from '../../protocol/errors.ts';
import type { Operation } from '../../protocol/service.ts';
import { CURRENT_VERSION } from '../../protocol/version-names.ts';
import { PATH_FIELD, PROTOCOLS, type Protocol, protocolOf, wrongVersion } from '../../protocol/versions.ts';
import { isRecord } from '../../support/json.ts';
import type { HttpBinding, HttpCall, ServerCodec } from '../http-binding.ts';

const A2A_JSON = 'application/a2a+json';

function matchersOf({ routes, routePrefix, hasTenants }: Protocol) {
  return (hasTenants ? ['', '/{tenant}'] : ['']).flatMap((tenant) =>
    Object.entries(routes).map(([operation, [methods, path]]) => ({
      operation: operation as Operation,
      methods,
      pattern: new RegExp(`^${(routePrefix + tenant + path).replace(PATH_FIELD, '(?<$1>[^/]+)')}/?$`),
    })),
  );
}

const MATCHERS = new Map(PROTOCOLS.map((protocol) => [protocol.version as string, matchersOf(protocol)]));

function decodeField([field, encoded]: [string, string]): [string, string] {
  try {
    return [field, decodeURIComponent(encoded)];
  } catch {
    throw invalidField(field, 'is not correctly percent-encoded');
  }
}

/** Matches before decoding, so that an encoded colon or slash stays part of an id. */
function route({ method, path, version }: HttpCall) {
  const matchers = MATCHERS.get(version) ?? [];
  for (const { operation, methods, pattern } of matchers) {
    const match = methods.includes(method) && pattern.exec(path);
    if (match)
      return { operation, fields: Object.fromEntries(Object.entries(match.groups ?? {}).map(decodeField)) };
  }
  const hasPath = ({ pattern }: { pattern: RegExp }) => pattern.test(path);
  if (matchers.some(hasPath))
    throw new A2AError('METHOD_NOT_ALLOWED', `${quote(path)} does not take ${method}`);
  if (MATCHERS.get(CURRENT_VERSION)?.some(hasPath)) throw wrongVersion(quote(path), CURRENT_VERSION, version);
  throw new A2AError('METHOD_NOT_FOUND', `A2A ${version} has no path ${quote(path)}`);
}

/** Encodes the error as `google.rpc.Status` (§11.6). The fields of `beside` are added at the top level. */
export function encodeStatus(failure: A2AError, beside?: object): { status: number; body: string } {
  const { httpStatus: code, message } = failure;
  const error = { code, status: ERROR_TABLE[failure.reason].status, message, details: wireDetails(failure) };
  return { status: code, body: JSON.stringify({ ...beside, error }) };
}

function openCodec(call: HttpCall): ServerCodec {
  const protocol = protocolOf(call.version);
  let body: unknown;
  let write = (result: object): unknown => result;
  const codec: ServerCodec & { dialect: Dialect } = {
    dialect: protocol.protoDialect({}),
    // Stock JSON clients skip the newer type, so only those that ask get it.
    contentType: call.header('accept')?.includes(A2A_JSON) ? A2A_JSON : 'application/json',
    accept(parsed) {
      body = parsed;
    },
    decode(quirks) {
      const { operation, fields } = route(call);
      const given = body ?? {};
      if (!isRecord(given)) throw new A2AError('INVALID_REQUEST', 'The body must be a JSON object');
      const query = call.query ? Object.fromEntries(new URLSearchParams(call.query)) : undefined;
      const dialect = protocol.protoDialect(quirks);
      codec.dialect = dialect;
      write = (result) => dialect.writeResult(operation, result);
      return { operation, params: dialect.readRequest(operation, { ...query, ...given, ...fields }) };
    },
    encode: (result) => JSON.stringify(write(result)),
    encodeError(error) {
      // 0.3 clients look for a JSON-RPC code at the top.
      const isLegacy = protocol.isLegacy && call.path.startsWith(`${protocol.routePrefix}/`);
      return encodeStatus(error, isLegacy ? { code: error.code, message: error.message } : undefined);
    },
  };
  return codec;
}

function isLive({ method, path, version }: HttpCall): boolean {
  const isRoute = ({ operation, methods, pattern }: ReturnType<typeof matchersOf>[number]) =>
    operation === 'SendLiveMessage' && methods.includes(method) && pattern.test(path);
  return MATCHERS.get(version)?.some(isRoute) ?? false;
}

export const restBinding: HttpBinding = { name: 'HTTP+JSON', path: '/a2a/rest', isLive, open: openCodec };
