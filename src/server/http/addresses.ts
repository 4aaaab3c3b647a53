import { isIPv6, type Socket } from 'node:net';

/** For a host name, or an address in the form that sockets and URLs give it. */
export function isLoopback(host: string): boolean {
  return /^(([\w-]+\.)*localhost|(::ffff:)?127(\.\d+){3}|::1|\[::1\])$/i.test(host);
}

export function originOf(host: string, port: number, protocol = 'http:'): string {
  return `${protocol}//${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** The origin for the card's addresses. On loopback, any other Host comes from a proxy or is forged, so it is not used. */
export function ownOrigin(requested: string, socket: Socket | undefined, isSigned: boolean): string {
  const { localAddress, localPort } = socket ?? {};
  const { hostname, port, protocol, origin } = new URL(requested);
  const isOurs = isSigned ? hostname === 'localhost' && Number(port) === localPort : isLoopback(hostname);
  if (!localAddress || !localPort || !isLoopback(localAddress) || isOurs) return origin;
  return originOf(localAddress, localPort, protocol);
}
