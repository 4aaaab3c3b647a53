import { BlockList, isIP } from 'node:net';
import { unescape as unescapeText } from 'node:querystring';
import { parseUrl } from './urls.ts';

/** A failure on the way to a proxy's tunnel. Nothing was sent to the server behind it. */
export class ProxyError extends Error {
  readonly code = 'ERR_PROXY';
}

const LOOPBACK = ['localhost', '127.0.0.0/8', '::1', '0.0.0.0', '::'];

/** Chromium's entry for sending loopback through the proxy too. */
const PROXY_LOOPBACK = '<-loopback>';

function isInRange(address: string, range: string): boolean {
  const [base = '', bits] = range.split('/');
  if (!isIP(address) || !isIP(base)) return false;
  const familyOf = (one: string) => (isIP(one) === 6 ? 'ipv6' : 'ipv4');
  const allBits = isIP(base) === 6 ? 128 : 32;
  const prefix = bits === undefined ? allBits : Number.parseInt(bits, 10);
  if (!(prefix >= 0 && prefix <= allBits)) return false;
  const list = new BlockList();
  list.addSubnet(base, prefix, familyOf(base));
  return list.check(address, familyOf(address));
}

const bare = (host: string) => host.replace(/^\[|\]$|\.$/g, '');

function isListed(url: URL, entry: string): boolean {
  const [, name = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  const [host, domain] = [bare(url.hostname), bare(name).replace(/^\*?\./, '')];
  if (domain === '*') return true;
  return isIP(host) ? isInRange(host, domain) : host === domain || host.endsWith(`.${domain}`);
}

/** The proxy that `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` give for a URL. Lower-case names come first. */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const read = (name: string) => (env[name.toLowerCase()] || env[name])?.trim();
  const variable = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const value = read(variable);
  if (!value) return undefined;
  const entries =
    read('NO_PROXY')
      ?.toLowerCase()
      .split(/[\s,]+/) ?? [];
  const direct = entries.includes(PROXY_LOOPBACK) ? entries : [...entries, ...LOOPBACK];
  if (direct.some((entry) => entry && isListed(url, entry))) return undefined;
  const proxy = parseUrl(value.includes('://') ? value : `http://${value}`);
  if (proxy?.protocol === 'http:' || proxy?.protocol === 'https:') return proxy;
  // The value is not quoted, since it may hold a password.
  throw new ProxyError(`${variable} must be an http:// or https:// URL`);
}

/** The `user:password` in a proxy's URL, if it has one. */
export function proxyCredentials({ username, password }: URL): string | undefined {
  return username ? unescapeText(`${username}:${password}`) : undefined;
}
