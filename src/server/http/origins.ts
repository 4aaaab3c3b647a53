import { isIPv6 } from 'node:net';
import { A2AError, quote } from '../../protocol/errors.ts';
import type { Settings } from '../options/options.ts';
import type { Exchange } from './exchange.ts';

/** For a host name, or an address in the form that sockets and URLs give it. */
export function isLoopback(host: string): boolean {
  return /^(([\w-]+\.)*localhost|(::ffff:)?127(\.\d+){3}|::1|\[::1\])$/i.test(host);
}

export function originOf(host: string, port: number, protocol = 'http:'): string {
  return `${protocol}//${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** A web-standard handler cannot tell how a request came, and assumes the stricter case. */
export function cameByLoopback(http: Exchange): boolean {
  return isLoopback(http.socket?.localAddress ?? '::1');
}

/** The origin for the card's addresses. On loopback, a foreign Host is a proxy's or a forger's, so it is not echoed. */
export function ownOrigin(http: Exchange, isSigned: boolean): string {
  const { localAddress, localPort } = http.socket ?? {};
  const { hostname, port, protocol, origin } = new URL(http.origin);
  const isOurs = isSigned ? hostname === 'localhost' && Number(port) === localPort : isLoopback(hostname);
  if (!localAddress || !localPort || !isLoopback(localAddress) || isOurs) return origin;
  return originOf(localAddress, localPort, protocol);
}

/**
 * Without credentials to withhold, only these checks keep a web page from driving a local agent:
 * Origin stops a cross-site request, and Host stops DNS rebinding.
 */
export function refuseWebPages(http: Exchange, { publicUrl, allowedOrigins }: Settings): void {
  const published = publicUrl === undefined ? undefined : new URL(publicUrl);
  const { hostname, origin: addressed } = new URL(http.origin);
  if (cameByLoopback(http) && !isLoopback(hostname) && hostname !== published?.hostname) {
    throw new A2AError(
      'PERMISSION_DENIED',
      `The host ${quote(hostname)} is not this agent's. If it should be, set publicUrl`,
    );
  }
  const origin = http.header('origin');
  if (origin === undefined || [addressed, published?.origin, ...allowedOrigins].includes(origin)) return;
  throw new A2AError(
    'PERMISSION_DENIED',
    `Pages from ${quote(origin)} may not call this agent. See allowedOrigins`,
  );
}

/** Lets the pages of an allowed origin read the answer. Returns whether the request is their preflight. */
export function allowOrigin(http: Exchange, allowedOrigins: string[]): boolean {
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
