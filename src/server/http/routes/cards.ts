import { LRUCache } from 'lru-cache';
import { BINDINGS } from '../../../protocol/binding-names.ts';
import type { AgentCard } from '../../../protocol/card-types.ts';
import { invalidField } from '../../../protocol/errors.ts';
import { IMPLIED_VERSION, majorMinor } from '../../../protocol/version-names.ts';
import { type Protocol, protocolOf } from '../../../protocol/versions.ts';
import { hash } from '../../../support/hash.ts';
import type { Endpoint } from '../../agents/endpoint.ts';
import { HTTP_BINDINGS } from '../../agents/interfaces.ts';
import type { ServerServices } from '../../services/services.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { checkOrigin } from '../origins.ts';

interface CardDocument {
  body: string;
  etag: string;
}

/** Ignores `Cache-Control: no-cache`, which fetch() adds to every conditional request. */
function isUnchanged(http: Exchange, etag: string, lastModified: string): boolean {
  const tags = http.header('if-none-match');
  if (!tags) return Date.parse(lastModified) <= Date.parse(http.header('if-modified-since') ?? '');
  const opaque = (tag: string) => tag.trim().replace(/^W\//, '');
  return tags === '*' || tags.split(',').map(opaque).includes(opaque(etag));
}

/** In a query, the plus of `HTTP+JSON` is read as a space. */
function bindingAskedFor({ query }: Exchange): string | undefined {
  const binding = new URLSearchParams(query).get('binding')?.toUpperCase().replace(' ', '+');
  if (binding === undefined || BINDINGS.some((name) => name === binding)) return binding;
  throw invalidField('binding', `expected one of ${BINDINGS.join(', ')}`);
}

/** What a card is narrowed to, for a client that cannot cope with all of it. */
interface CardView {
  binding?: string;
  streaming?: false;
}

/**
 * The narrowed cards, by their place below the agent. They have paths because ADK drops the query of a card's URL.
 * ADK also refuses a card that lists gRPC, and several frameworks garble text that comes in chunks.
 */
export const CARD_VIEWS: [path: string, view: CardView][] = [
  ['', {}],
  ...HTTP_BINDINGS.map(({ path, name }): [string, CardView] => [path, { binding: name }]),
  ['/a2a/blocking', { binding: 'JSONRPC', streaming: false }],
];

function narrowed(card: AgentCard, { binding, streaming }: CardView): AgentCard {
  if (binding === undefined) return card;
  const supportedInterfaces = card.supportedInterfaces.filter((one) => one.protocolBinding === binding);
  if (supportedInterfaces.length === 0) throw invalidField('binding', `${binding} is not served here`);
  return {
    ...card,
    supportedInterfaces,
    capabilities: { ...card.capabilities, streaming: streaming ?? true },
  };
}

/** A public card, with the headers that let it be cached. A request for no known version gets the hybrid card. */
export function cardHandler(services: ServerServices, endpoint: Endpoint, tenant?: string) {
  let [cachedProfile, lastModified] = [endpoint.profile, new Date().toUTCString()];
  const documents = new LRUCache<string, Promise<CardDocument>>({ max: 32 });

  async function write(url: string, protocol: Protocol, view: CardView): Promise<CardDocument> {
    const card = protocol.writeCard(
      narrowed(endpoint.card({ serverUrl: url, tenant, version: protocol.version }), view),
    );
    // A signature differs each time, so a signed card has a weak ETag, computed from the content and the keys.
    const keys = services.signingKeys.map(({ publicJwk }) => publicJwk);
    const etag = `${keys.length > 0 ? 'W/' : ''}"${hash('sha256', JSON.stringify([card, keys]), 'base64url')}"`;
    return { body: JSON.stringify(await services.sign(card, url)), etag };
  }

  return async (
    http: Exchange,
    { binding = bindingAskedFor(http), streaming }: CardView,
  ): Promise<HttpReply> => {
    checkOrigin(services, http);
    await endpoint.loadCard();
    if (endpoint.profile !== cachedProfile) {
      [cachedProfile, lastModified] = [endpoint.profile, new Date().toUTCString()];
      documents.clear();
    }
    const isPlaceholder = endpoint.upstream?.known === false;
    const url = http.serverUrl;
    const protocol = protocolOf(majorMinor(http.version ?? ''), IMPLIED_VERSION);
    const key = `${protocol.version} ${url} ${binding} ${streaming}`;
    const document = documents.get(key) ?? write(url, protocol, { binding, streaming });
    documents.set(key, document);
    const { body, etag } = await document;
    const headers = {
      etag,
      vary: 'A2A-Version',
      'last-modified': lastModified,
      'cache-control': isPlaceholder ? 'no-store' : `public, max-age=${services.settings.cardMaxAgeSeconds}`,
    };
    if (isUnchanged(http, etag, lastModified)) return { status: 304, headers };
    return { status: 200, headers: { ...headers, 'content-type': 'application/json' }, body };
  };
}

export function getKeys(services: ServerServices): HttpReply {
  return {
    status: 200,
    headers: {
      'content-type': 'application/jwk-set+json',
      'cache-control': `public, max-age=${services.settings.cardMaxAgeSeconds}`,
    },
    body: JSON.stringify({ keys: services.signingKeys.map(({ publicJwk }) => publicJwk) }),
  };
}
