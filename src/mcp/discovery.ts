import { LRUCache } from 'lru-cache';
import { connect } from '../client/connect.ts';
import { addressesOn } from '../client/interfaces.ts';
import type { ConnectOptions } from '../client/options.ts';
import { A2AError, quote } from '../protocol/errors.ts';
import { allowedHosts } from '../support/allowed-hosts.ts';
import { outboundFetch } from '../support/outbound-fetch.ts';
import { requireHttpUrl } from '../support/urls.ts';
import type { Directory } from './agent.ts';
import { ConnectedAgent } from './connected-agent.ts';

/** Agents at URLs that a model names. They get no credentials, and every request to them stays on the hosts. */
export function discoveryOn(hosts: string[], given: ConnectOptions): NonNullable<Directory['discovery']> {
  const isAllowed = allowedHosts(hosts);
  const agents = new LRUCache<string, ConnectedAgent>({ max: 100, ttl: 5 * 60_000 });
  // With this reason the client goes on to the card's next interface.
  const refusal = (what: string) =>
    new A2AError('UNREACHABLE', `${what} is not on an allowed host: ${hosts.join(', ')}`);

  const { trustedKeys, versions, extensions, connectTimeoutMs, idleTimeoutMs, signal } = given;
  const keySet = trustedKeys instanceof URL ? trustedKeys.href : undefined;
  const options: ConnectOptions = {
    ...{ trustedKeys, versions, extensions, connectTimeoutMs, idleTimeoutMs, signal },
    // The client follows redirects itself, so each hop comes through here.
    fetch: async (target, init) => {
      const url = new URL(String(target));
      if (!isAllowed(url) && url.href !== keySet) throw refusal(quote(url.origin));
      return outboundFetch(url, init);
    },
  };

  async function connectWithin(url: URL) {
    const client = await connect(url, options);
    if (addressesOn(client.card, client.cardUrl).some((address) => address && isAllowed(address)))
      return client;
    throw refusal(`The card's address ${quote(client.interface.url)}`);
  }

  return {
    hosts,
    at(text) {
      const url = requireHttpUrl(text);
      url.hash = '';
      if (!isAllowed(url)) throw refusal(quote(url.origin));
      const agent = agents.get(url.href) ?? new ConnectedAgent(url.href, url, () => connectWithin(url));
      agents.set(url.href, agent, { noUpdateTTL: true });
      return agent;
    },
  };
}
