import { connect } from '../client/connect.ts';
import { fallbackNotice } from '../client/discover.ts';
import type { ConnectOptions } from '../client/options.ts';
import { describeUrl, parseHttpUrl, requireHttpUrl } from '../support/urls.ts';
import { type Directory, type Listing, waitForCard } from './agent.ts';
import { ConnectedAgent } from './connected-agent.ts';
import { discoveryOn } from './discovery.ts';
import { explain } from './results.ts';
import { fingerprint, toolNames } from './tool-names.ts';

export interface RemoteAgents {
  urls: string[];
  /** Where a model may discover others. */
  allowedHosts: string[];
  /** Their credentials are for `urls` alone. */
  options: ConnectOptions;
  warn(text: string): void;
}

/** An agent that is down keeps its tool, which works once the agent is back. */
function member(url: URL, { options, warn }: RemoteAgents) {
  // The URL itself may hold a secret.
  const agent = new ConnectedAgent(fingerprint(url.href, 10), url, async () => {
    const client = await connect(url, options);
    const notice = fallbackNotice(url, client.card, client.cardUrl);
    if (notice) warn(notice);
    return client;
  });
  let problem = 'It has not answered yet';
  const read = () =>
    waitForCard(
      agent.card(options.signal).catch((error) => {
        problem = explain(error);
        if (!options.signal?.aborted) warn(`Could not read the card of ${describeUrl(url)}: ${problem}`);
      }),
    );
  const firstRead = read();
  let listings = 0;
  const summarize = async () => {
    if (listings++ > 0 && !agent.summary) await read();
    const description = `The card at ${describeUrl(url)} could not be read. A call tries again. ${problem}`;
    return agent.summary ?? { name: agent.name, description, skills: [], capabilities: {} };
  };
  return { agent, firstRead, summarize };
}

/** Begins to read the cards. The tools are named once, so that a name never passes to another agent. */
export function remoteDirectory(remote: RemoteAgents): Directory {
  const { allowedHosts, options } = remote;
  const discovery = allowedHosts.length > 0 ? discoveryOn(allowedHosts, options) : undefined;
  const urls = new Set(remote.urls.map((url) => requireHttpUrl(url).href));
  const members = [...urls].map((url) => member(new URL(url), remote));
  const listings = Promise.all(members.map(({ firstRead }) => firstRead)).then(() => {
    const names = toolNames(members.map(({ agent }) => agent));
    return members.map(
      ({ agent, summarize }, at): Listing => ({ tool: names[at] as string, agent, summarize }),
    );
  });
  return {
    discovery,
    list: () => listings,
    find: (key) =>
      parseHttpUrl(key) ? discovery?.at(key) : members.find(({ agent }) => agent.key === key)?.agent,
  };
}
