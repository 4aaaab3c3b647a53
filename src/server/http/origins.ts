import { A2AError, quote } from '../../protocol/errors.ts';
import type { ServerServices } from '../services/services.ts';
import { isLoopback } from './addresses.ts';
import type { Exchange } from './exchange.ts';

/** A web-standard handler cannot tell how a request came, and assumes the stricter case. */
export function arrivedOnLoopback(http: Exchange): boolean {
  return isLoopback(http.socket?.localAddress ?? '::1');
}

/**
 * Without authentication, only these checks stop a web page from calling a local agent:
 * Origin stops a cross-site request, and Host stops DNS rebinding.
 */
export function checkOrigin(services: ServerServices, http: Exchange): void {
  if (services.access.authenticator.enabled) return;
  const { publicUrl } = services.settings;
  const published = publicUrl === undefined ? undefined : new URL(publicUrl);
  const { hostname } = new URL(http.origin);
  if (arrivedOnLoopback(http) && !isLoopback(hostname) && hostname !== published?.hostname) {
    throw new A2AError(
      'PERMISSION_DENIED',
      `The host ${quote(hostname)} is not this agent's. If it should be, set publicUrl`,
    );
  }
  checkPageOrigin(services, http);
}

export function checkPageOrigin({ settings }: ServerServices, http: Exchange): void {
  const origin = http.header('origin');
  if (origin === undefined || settings.allowedOrigins.includes(origin)) return;
  if ([http.origin, settings.publicUrl].some((own) => own && new URL(own).origin === origin)) return;
  throw new A2AError(
    'PERMISSION_DENIED',
    `Pages from ${quote(origin)} may not call this agent. See allowedOrigins`,
  );
}

/** Sets the CORS headers for an allowed origin. Returns whether the request is a preflight. */
export function applyCors(http: Exchange, allowedOrigins: string[]): boolean {
  if (allowedOrigins.length === 0) return false;
  const origin = http.header('origin');
  http.replyHeaders.vary = 'Origin, A2A-Version';
  if (origin === undefined || !allowedOrigins.includes(origin)) return false;
  http.replyHeaders['access-control-allow-origin'] = origin;
  http.replyHeaders['access-control-expose-headers'] = '*';
  if (http.method !== 'OPTIONS') return false;
  http.replyHeaders['access-control-allow-methods'] = 'GET, POST, DELETE';
  http.replyHeaders['access-control-allow-headers'] = 'Authorization, *';
  http.replyHeaders['access-control-max-age'] = '600';
  return true;
}
