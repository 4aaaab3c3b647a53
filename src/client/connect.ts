import type { AgentCard } from '../protocol/card-types.ts';
import { markBorrowed } from '../protocol/errors.ts';
import { readCard } from '../protocol/read-card.ts';
import type { Metadata } from '../protocol/types.ts';
import { parseHttpUrl, requireHttpUrl } from './addresses.ts';
import { AgentClient } from './agent-client.ts';
import { Credentials } from './credentials.ts';
import { discover } from './discover.ts';
import { httpSender } from './http-sender.ts';
import { chooseRoutes } from './interfaces.ts';
import { type ClientSettings, type ConnectOptions, withDefaults } from './options.ts';
import { platformHttp } from './platform-http.ts';
import { overFetch } from './raw-http.ts';
import { RemoteAgent } from './remote-agent.ts';

export interface FoundCard {
  card: AgentCard;
  /** The card's JSON as it was written. */
  document: Metadata;
  url?: string;
  /** The origins that the user chose. */
  origins: string[];
}

async function senderFor(settings: ClientSettings, credentials: Credentials) {
  const raw = settings.fetch ? overFetch(settings.fetch) : await platformHttp(settings.connectTimeoutMs);
  return httpSender(raw, credentials, settings.idleTimeoutMs);
}

/** Whoever hands over a card together with credentials has chosen the card's addresses. */
function givenCard(document: object): FoundCard {
  const card = readCard(document);
  const origins = card.supportedInterfaces.flatMap(({ url }) => parseHttpUrl(url)?.origin ?? []);
  return { card, document: document as Metadata, origins };
}

export async function findCard(target: string | URL | object, options: ConnectOptions): Promise<FoundCard> {
  if (typeof target === 'object' && !(target instanceof URL)) return givenCard(target);
  const settings = withDefaults(options);
  const url = requireHttpUrl(target);
  const origins = [url.origin];
  const credentials = new Credentials(settings, origins);
  // Another `fetch` may lead to another network.
  const cached = settings.cardCache !== false && !settings.fetch;
  const cacheKey = cached ? JSON.stringify([url, await credentials.proofFor(url)]) : undefined;
  const send = await senderFor(settings, credentials);
  return { ...(await discover(url, { send, cacheKey, signal: settings.signal })), origins };
}

export async function openRemote(target: string | URL | object, options: ConnectOptions) {
  const settings = withDefaults(options);
  const found = await findCard(target, settings);
  const credentials = new Credentials(settings, found.origins, found.card);
  const send = await senderFor(settings, credentials);
  const routes = chooseRoutes(found.card, { settings, credentials, send, cardUrl: found.url });
  return { remote: new RemoteAgent(routes), found, settings };
}

/** Reads an agent's card and picks an interface. `target` is the agent's URL, its card's URL, or its card. */
export async function connect(
  target: string | URL | object,
  options: ConnectOptions = {},
): Promise<AgentClient> {
  const { remote, found, settings } = await openRemote(target, options).catch((error) =>
    Promise.reject(markBorrowed(error)),
  );
  return new AgentClient(remote, found, settings.reconnectTimeoutMs);
}
