import ipaddr from 'ipaddr.js';
import type { CheckOptions } from './options.ts';

/** As ipaddr.js names them: `loopback`, `unspecified`, `private`, `unicast`. Any name but localhost is `name`. */
export function rangeOf({ hostname }: URL): string {
  const bare = hostname.replace(/^\[|\]$/g, '');
  if (ipaddr.isValid(bare)) return ipaddr.process(bare).range();
  return hostname === 'localhost' ? 'loopback' : 'name';
}

const THIS_MACHINE = ['localhost', '127.0.0.1', '[::1]'];

export function isSameHost(one: URL, other: URL): boolean {
  return one.hostname === other.hostname || [one, other].every((url) => THIS_MACHINE.includes(url.hostname));
}

export function hostRule(given: URL, { isAllowed, connect }: CheckOptions): (url: URL) => boolean {
  const trusted = (connect.trustedOrigins ?? []).map((origin) => new URL(origin).hostname);
  return (url) => isSameHost(url, given) || trusted.includes(url.hostname) || isAllowed?.(url) === true;
}

export function notAllowed({ hostname }: URL): string {
  return `${hostname} is another host, so it was not contacted. Allow it with --allow-host`;
}
