import { lookup } from 'node:dns/promises';
import type { LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';

export type Resolver = (host: string) => Promise<string[]>;

export const systemResolver: Resolver = async (host) =>
  (await lookup(host, { all: true })).map(({ address }) => address);

/** It does not say which address, as that would map the private network for whoever asked. */
export class RefusedAddress extends Error {
  constructor() {
    super('points to an address that is not public, and push.allow does not list it');
  }
}

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

function isPublic(address: ipaddr.IPv4 | ipaddr.IPv6): boolean {
  return address.range() === 'unicast' && (address.kind() === 'ipv4' || address.match(GLOBAL_IPV6));
}

const bare = (host: string) => host.replace(/^\[|\]$|\.$/g, '').toLowerCase();

export function isAllowEntry(entry: string): boolean {
  return ipaddr.isValidCIDR(entry) || ipaddr.isValid(bare(entry)) || /^[a-z_][\w.-]*$/i.test(entry);
}

/** Keeps webhooks away from addresses that are not public. `allow` has addresses, ranges and host names. */
export class AddressGuard {
  readonly #names: Set<string>;
  readonly #ranges: ReturnType<typeof ipaddr.parseCIDR>[];
  readonly #resolve: Resolver;

  constructor(allow: string[], resolve: Resolver) {
    const entries = allow.map(bare);
    this.#names = new Set(entries.filter((entry) => !ipaddr.isValid(entry)));
    this.#ranges = entries
      .map((entry) => (ipaddr.isValid(entry) ? `${entry}/${entry.includes(':') ? 128 : 32}` : entry))
      .filter((entry) => ipaddr.isValidCIDR(entry))
      .map((entry) => ipaddr.parseCIDR(entry));
    this.#resolve = resolve;
  }

  /** The addresses of a URL's host, if every one of them may be called. */
  async addressesOf(hostname: string): Promise<string[]> {
    const host = bare(hostname);
    const addresses = ipaddr.isValid(host) ? [host] : await this.#resolve(host);
    if (this.#names.has(host)) return addresses;
    if (!addresses.every((address) => this.#permits(address))) throw new RefusedAddress();
    return addresses;
  }

  needsLookup(hostname: string): boolean {
    const host = bare(hostname);
    return !ipaddr.isValid(host) && !this.#names.has(host);
  }

  /** A socket does not call `lookup` for an IP address, so this must be called before each connection. */
  checkLiteral(hostname: string): void {
    const host = bare(hostname);
    if (ipaddr.isValid(host) && !this.#permits(host)) throw new RefusedAddress();
  }

  /** A socket's DNS lookup. The socket connects to the addresses checked here, even if the DNS answer changes. */
  readonly lookup: LookupFunction = (hostname, { all }, callback) => {
    this.addressesOf(hostname).then(
      (found) => {
        const addresses = found.map((address) => ({ address, family: address.includes(':') ? 6 : 4 }));
        if (all) callback(null, addresses);
        else callback(null, addresses[0]?.address ?? '', addresses[0]?.family);
      },
      (error) => callback(error, ''),
    );
  };

  #permits(text: string): boolean {
    const address = ipaddr.parse(text);
    return (
      isPublic(address) ||
      this.#ranges.some((range) => range[0].kind() === address.kind() && address.match(range))
    );
  }
}
