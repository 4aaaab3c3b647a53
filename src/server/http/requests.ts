import type { Caller } from '../../protocol/service.ts';
import { VERSION_HEADER } from '../../protocol/version-names.ts';
import type { ServerServices } from '../services/services.ts';
import type { Exchange, HttpReply } from './exchange.ts';
import { refuseWebPages } from './origins.ts';

/** A server at its place in an application's paths. */
export interface Site {
  services: ServerServices;
  basePath: string;
  /** The address under which this request's sender reaches the server, with no trailing slash. */
  serverUrl(http: Exchange): string;
}

export function requestedVersion(http: Exchange): string | undefined {
  const inQuery = () => {
    const query = new URLSearchParams(http.query);
    return query.get(VERSION_HEADER) ?? query.get(VERSION_HEADER.toLowerCase());
  };
  return http.header('a2a-version') || (http.query && inQuery()) || undefined;
}

/** For routes outside the bindings. */
export function callerOf(services: ServerServices, http: Exchange): Promise<Caller> {
  if (!services.access.authenticator.enabled) refuseWebPages(http, services.settings);
  return services.access.authenticator.authenticate(http);
}

export function jsonReply(value: unknown): HttpReply {
  return {
    status: 200,
    headers: { 'content-type': 'application/json', 'cache-control': 'no-store' },
    body: JSON.stringify(value),
  };
}
