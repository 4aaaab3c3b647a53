import { invalidParams } from '../../protocol/errors.ts';
import type { ClientCodec } from '../transport.ts';
import { PATH_FIELD, ROUTES } from './routes.ts';

/** A URL parser would resolve `.` and `..`, encoded or not, and the request would go elsewhere. */
function pathSegment(field: string, value: unknown): string {
  if (typeof value === 'string' && !/^\.{0,2}$/.test(value)) return encodeURIComponent(value);
  throw invalidParams({ field, description: 'is not an id that a URL can hold' });
}

export function restCodec(baseUrl: string): ClientCodec {
  return {
    requests(operation, request) {
      const { methods, path } = ROUTES[operation];
      const rest = { ...request };
      const url = new URL(baseUrl);
      url.pathname =
        url.pathname.replace(/\/$/, '') +
        `${request.tenant ? '/{tenant}' : ''}${path}`.replace(PATH_FIELD, (_braces, field: string) => {
          delete rest[field];
          return pathSegment(field, request[field]);
        });
      return methods.map((method) => {
        if (method === 'POST') return { method, url: url.href, body: JSON.stringify(rest) };
        for (const [name, value] of Object.entries(rest)) {
          if (value !== undefined) url.searchParams.set(name, String(value));
        }
        return { method, url: url.href };
      });
    },
    unwrap: (body) => body,
  };
}
