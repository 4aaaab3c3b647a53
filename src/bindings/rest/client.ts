import { CURRENT_DIALECT } from '../../protocol/dialect.ts';
import { invalidParams } from '../../protocol/errors.ts';
import { protoDialect } from '../../protocol/v0_3/proto-dialect.ts';
import { oldOperation } from '../../protocol/v0_3/translations.ts';
import { OLD_VERSION } from '../../protocol/version.ts';
import type { ClientCodec, Peer } from '../transport.ts';
import { OLD_PREFIX, OLD_ROUTES, PATH_FIELD, ROUTES } from './routes.ts';

/** A URL parser would resolve `.` and `..`, encoded or not, and the request would go elsewhere. */
function pathSegment(field: string, value: unknown): string {
  if (typeof value === 'string' && !/^\.{0,2}$/.test(value)) return encodeURIComponent(value);
  throw invalidParams({ field, description: 'is not an id that a URL can hold' });
}

export function restCodec({ url: baseUrl, version, quirks }: Peer): ClientCodec {
  const isOld = version === OLD_VERSION;
  const dialect = isOld ? protoDialect(quirks) : CURRENT_DIALECT;
  return {
    requests(operation, request) {
      const { methods, path } = isOld ? OLD_ROUTES[oldOperation(operation)] : ROUTES[operation];
      const prefix = isOld ? OLD_PREFIX : request.tenant ? '/{tenant}' : '';
      const rest = { ...request };
      const url = new URL(baseUrl);
      url.pathname =
        url.pathname.replace(/\/$/, '') +
        (prefix + path).replace(PATH_FIELD, (_braces, field: string) => {
          delete rest[field];
          return pathSegment(field, request[field]);
        });
      return methods.map((method) => {
        const body = isOld ? dialect.writeRequest(operation, request) : rest;
        if (method === 'POST') return { method, url: url.href, body: JSON.stringify(body) };
        for (const [name, value] of Object.entries(rest)) {
          if (value !== undefined) url.searchParams.set(name, String(value));
        }
        return { method, url: url.href };
      });
    },
    unwrap: dialect.readResult,
  };
}
