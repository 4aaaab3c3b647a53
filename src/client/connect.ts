import type { SendHttp } from '../bindings/transport.ts';
import type { AgentCard } from '../protocol/card-types.ts';
import { markAsRemoteError } from '../protocol/errors.ts';
import { filesParamsOf } from '../protocol/files.ts';
import { readPeerCard } from '../protocol/lenient/repair-card.ts';
import type { CardSignature } from '../protocol/signing/verify-card.ts';
import type { Metadata } from '../protocol/types.ts';
import { protocolOf } from '../protocol/versions.ts';
import { requireHttpUrl } from '../support/urls.ts';
import { AgentClient, type Connection } from './agent-client.ts';
import { checkCard } from './card-trust.ts';
import { Credentials } from './credentials.ts';
import { discover } from './discover.ts';
import { httpSender } from './http-sender.ts';
import { addressesOn, chooseRoutes } from './interfaces.ts';
import { type ClientSettings, type ConnectOptions, withDefaults } from './options.ts';
import { platformHttp } from './platform.ts';
import { overFetch, type RawHttp } from './raw-http.ts';
import { RemoteAgent } from './remote-agent.ts';
import { RemoteFiles } from './remote-files.ts';

interface FoundCard {
  card: AgentCard;
  /** The card's JSON as it was written. */
  document: Metadata;
  url?: string;
  signature?: CardSignature;
  /** The origins that the user chose. */
  origins: string[];
}

/** A client certificate is a credential too, so only trusted origins are shown it. */
function senderFor(settings: ClientSettings, credentials = new Credentials({}, [])) {
  const { fetch, connectTimeoutMs, tls, idleTimeoutMs } = settings;
  const platform: RawHttp = async (request) => {
    const identity = !tls?.cert || credentials.trusts(new URL(request.url)) ? tls : { ca: tls.ca };
    return (await platformHttp(connectTimeoutMs, identity))(request);
  };
  return httpSender(fetch ? overFetch(fetch) : platform, credentials, idleTimeoutMs);
}

/** Sends requests that are no part of A2A, with the credentials that `url`'s origin would get. */
export function senderTo(url: URL, options: ConnectOptions): SendHttp {
  const settings = withDefaults(options);
  return senderFor(settings, new Credentials(settings, [url.origin]));
}

async function fetchCard(url: URL, settings: ClientSettings): Promise<FoundCard> {
  const origins = [url.origin];
  const credentials = new Credentials(settings, origins);
  // A custom `fetch` may reach another network, so its cards are not cached.
  const cached = settings.cardCache !== false && !settings.fetch;
  const version = settings.versions?.find((chosen) => protocolOf(chosen).isPreview);
  const cacheKey = cached
    ? JSON.stringify([url, version, await credentials.authFor(url), settings.tls])
    : undefined;
  return {
    ...(await discover(url, {
      send: senderFor(settings, credentials),
      cacheKey,
      version,
      signal: settings.signal,
    })),
    origins,
  };
}

/** A user who passes a card together with credentials trusts the addresses on that card. */
function givenCard(document: object): FoundCard {
  const card = readPeerCard(document);
  return {
    card,
    document: document as Metadata,
    origins: addressesOn(card).flatMap((url) => url?.origin ?? []),
  };
}

export async function findCard(target: string | URL | object, options: ConnectOptions): Promise<FoundCard> {
  const settings = withDefaults(options);
  const isCard = typeof target === 'object' && !(target instanceof URL);
  const found = isCard ? givenCard(target) : await fetchCard(requireHttpUrl(target), settings);
  return { ...found, ...(await checkCard(found, settings, senderFor(settings))) };
}

function connectionTo(found: FoundCard, settings: ClientSettings): Connection & { remote: RemoteAgent } {
  const credentials = new Credentials(settings, found.origins, {
    card: found.card,
    sendAnonymous: senderFor(settings),
  });
  const send = senderFor(settings, credentials);
  const routes = chooseRoutes(found.card, { settings, credentials, send, cardUrl: found.url });
  const { idleTimeoutMs } = settings;
  return {
    remote: new RemoteAgent(routes, (error) => credentials.renewAfter(error), found.card),
    files: new RemoteFiles({ params: filesParamsOf(found.card), send, credentials, idleTimeoutMs }),
    withBearer(bearer) {
      const headers = Object.entries(settings.headers ?? {}).filter(
        ([name]) => name.toLowerCase() !== 'authorization',
      );
      const others = {
        apiKey: undefined,
        basic: undefined,
        oauth: undefined,
        headers: Object.fromEntries(headers),
      };
      // With a client certificate, the card's first requirement could be met without the token.
      const card = { ...found.card, securityRequirements: undefined };
      return connectionTo({ ...found, card }, { ...settings, ...others, bearer });
    },
  };
}

export async function openRemote(target: string | URL | object, options: ConnectOptions) {
  const settings = withDefaults(options);
  const found = await findCard(target, settings);
  return { ...connectionTo(found, settings), found, settings };
}

async function extendedCard(remote: RemoteAgent, settings: ClientSettings) {
  const card = await remote.call('GetExtendedAgentCard', {}, { signal: settings.signal });
  return checkCard({ card, document: { ...card } }, settings, senderFor(settings));
}

/**
 * Reads an agent's card and gives a client for it. `target` is the agent's URL, its card's URL, or its card.
 *
 * @example
 * const client = await connect('http://127.0.0.1:4100', { bearer: process.env.TASUKI_BEARER });
 * const { task } = await client.send('Book a flight to Kyoto');
 */
export async function connect(
  target: string | URL | object,
  options: ConnectOptions = {},
): Promise<AgentClient> {
  try {
    const { found, settings, ...connection } = await openRemote(target, options);
    const extended = settings.extendedCard && found.card.capabilities.extendedAgentCard;
    const shown = extended ? { url: found.url, ...(await extendedCard(connection.remote, settings)) } : found;
    return new AgentClient(connection, shown, settings.reconnectTimeoutMs);
  } catch (error) {
    throw markAsRemoteError(error);
  }
}
