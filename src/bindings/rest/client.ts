import { missingOperation } from '../../protocol/dialect.ts';
import { invalidField } from '../../protocol/errors.ts';
import { repairResult } from '../../protocol/lenient/repair-result.ts';
import { PATH_FIELD, protocolOf } from '../../protocol/versions.ts';
import type { ClientCodec, Peer } from '../transport.ts';

/** A URL parser would resolve `.` and `..`, encoded or not, and the request would go elsewhere. */
function pathSegment(field: string, value: unknown): string {
  if (typeof value === 'string' && !/^\.{0,2}$/.test(value)) return encodeURIComponent(value);
  throw invalidField(field, 'is not an id that a URL can hold');
}

export function restCodec({ url: baseUrl, version, quirks }: Peer): ClientCodec {
  const { routes, routePrefix, hasTenants, bodyRepeatsPath, protoDialect } = protocolOf(version);
  const dialect = protoDialect(quirks);
  return {
    requests(operation, request) {
      const [methods, path] = routes[operation] ?? missingOperation(version, operation);
      const prefix = routePrefix + (hasTenants && request.tenant ? '/{tenant}' : '');
      const rest = { ...request };
      const url = new URL(baseUrl);
      url.pathname =
        url.pathname.replace(/\/$/, '') +
        (prefix + path).replace(PATH_FIELD, (_braces, field: string) => {
          delete rest[field];
          return pathSegment(field, request[field]);
        });
      return methods.map((method) => {
        const body = dialect.writeRequest(operation, bodyRepeatsPath ? request : rest);
        if (method === 'POST') return { method, url: url.href, body: JSON.stringify(body) };
        for (const [name, value] of Object.entries(rest)) {
          if (value !== undefined) url.searchParams.set(name, String(value));
        }
        return { method, url: url.href };
      });
    },
    unwrap: (operation, body) => repairResult(operation, body, dialect),
  };
}
