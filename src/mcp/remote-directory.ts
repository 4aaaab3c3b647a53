import { connect } from '../client/connect.ts';
import { fallbackNotice } from '../client/discover.ts';
import type { ConnectOptions } from '../client/options.ts';
import { pause } from '../support/pause.ts';
import { describeUrl, parseHttpUrl, requireHttpUrl } from '../support/urls.ts';
import { type Directory, type Listing, waitForCard } from './agent.ts';
import { ConnectedAgent } from './connected-agent.ts';
import { discoveryOn } from './discovery.ts';
import { explain } from './results.ts';
import { fingerprint, lateToolName, toolNames } from './tool-names.ts';

export interface RemoteAgents {
  urls: string[];
  /** Where a model may discover others. */
  allowedHosts: string[];
  /** Their credentials are for `urls` alone. */
  options: ConnectOptions;
  warn(text: string): void;
}

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 30_000;

/** An agent that is down keeps a tool, and its card is asked for until it comes. `onCard` is then called. */
function member(url: URL, { options, warn }: RemoteAgents, onCard: () => void) {
  // The URL itself may hold a secret.
  const agent = new ConnectedAgent(fingerprint(url.href, 10), url, async () => {
    const client = await connect(url, options);
    const notice = fallbackNotice(url, client.card, client.cardUrl);
    if (notice) warn(notice);
    return client;
  });
  let problem = 'It has not answered yet';
  let reading: Promise<boolean> | undefined;
  const read = () => {
    reading ??= agent.card(options.signal).then(
      () => {
        onCard();
        return true;
      },
      (error) => {
        const isNews = explain(error) !== problem && !options.signal?.aborted;
        [problem, reading] = [explain(error), undefined];
        if (isNews) warn(`Could not read the card of ${describeUrl(url)}: ${problem}`);
        return false;
      },
    );
    return reading;
  };
  const readUntilItComes = async () => {
    for (let ms = FIRST_RETRY_MS; !(await read()); ms = Math.min(ms * 2, LONGEST_RETRY_MS))
      await pause(ms, options.signal);
  };
  const firstRead = waitForCard(read());
  // It rejects only when the bridge ends.
  readUntilItComes().catch(() => {});
  let listings = 0;
  const summarize = async () => {
    if (listings++ > 0 && !agent.summary) await waitForCard(read());
    const description = `The card at ${describeUrl(url)} could not be read. A call tries again. ${problem}`;
    return agent.summary ?? { name: agent.name, description, skills: [], capabilities: {} };
  };
  return { agent, firstRead, summarize };
}

/** Begins to read the cards. A name never passes to another agent, so a late card cannot take one that is in use. */
export function remoteDirectory(remote: RemoteAgents): Directory {
  const { allowedHosts, options } = remote;
  const discovery = allowedHosts.length > 0 ? discoveryOn(allowedHosts, options) : undefined;
  const urls = new Set(remote.urls.map((url) => requireHttpUrl(url).href));
  const listeners: (() => void)[] = [];
  let listings: Listing[] | undefined;
  const unnamed = new Set<number>();

  function onCard(at: number): void {
    const listing = listings?.[at];
    if (!listings || !listing) return;
    if (unnamed.delete(at)) {
      const others = listings.filter((other) => other !== listing);
      const taken = others.flatMap(({ tool, formerTool }) => [tool, formerTool ?? tool]);
      listings = listings.with(at, {
        ...listing,
        tool: lateToolName(listing.agent, taken),
        formerTool: listing.tool,
      });
    }
    for (const listener of listeners) listener();
  }

  const members = [...urls].map((url, at) => member(new URL(url), remote, () => onCard(at)));
  const named = Promise.all(members.map(({ firstRead }) => firstRead)).then(() => {
    const names = toolNames(members.map(({ agent }) => agent));
    listings = members.map(({ agent, summarize }, at) => ({ tool: names[at] as string, agent, summarize }));
    for (const [at, { agent }] of members.entries()) if (!agent.summary) unnamed.add(at);
  });
  return {
    discovery,
    list: () => named.then(() => listings ?? []),
    onChange: (listener) => void listeners.push(listener),
    find: (key) =>
      parseHttpUrl(key) ? discovery?.at(key) : members.find(({ agent }) => agent.key === key)?.agent,
  };
}
