import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { IMPLIED_VERSION, majorMinor } from '../../../protocol/version-names.ts';
import { type Protocol, protocolOf } from '../../../protocol/versions.ts';
import type { Endpoint } from '../../agents/endpoint.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { refuseWebPages } from '../origins.ts';
import { requestedVersion, type Site } from '../requests.ts';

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

/** A public card, with the headers that let it be cached. A request for no known version gets the hybrid card. */
export function cardAnswerer({ services, serverUrl }: Site, endpoint: Endpoint, tenant?: string) {
  let [described, lastModified] = [endpoint.profile, new Date().toUTCString()];
  const documents = new LRUCache<string, Promise<CardDocument>>({ max: 32 });

  async function write(url: string, protocol: Protocol): Promise<CardDocument> {
    const card = protocol.writeCard(endpoint.card({ serverUrl: url, tenant }));
    // Signatures differ each time that they are made, so the tag is over the content and the keys, and is weak.
    const keys = services.signingKeys.map(({ publicJwk }) => publicJwk);
    const etag = `${keys.length > 0 ? 'W/' : ''}"${hash('sha256', JSON.stringify([card, keys]), 'base64url')}"`;
    return { body: JSON.stringify(await services.sign(card, url)), etag };
  }

  return async (http: Exchange): Promise<HttpReply> => {
    if (!services.access.authenticator.enabled) refuseWebPages(http, services.settings);
    await endpoint.learn();
    if (endpoint.profile !== described) {
      [described, lastModified] = [endpoint.profile, new Date().toUTCString()];
      documents.clear();
    }
    const isStandIn = endpoint.upstream?.known === false;
    const url = serverUrl(http);
    const protocol = protocolOf(majorMinor(requestedVersion(http) ?? ''), IMPLIED_VERSION);
    const key = `${protocol.version} ${url}`;
    const document = documents.get(key) ?? write(url, protocol);
    documents.set(key, document);
    const { body, etag } = await document;
    const headers = {
      etag,
      vary: 'A2A-Version',
      'last-modified': lastModified,
      'cache-control': isStandIn ? 'no-store' : `public, max-age=${services.settings.cardMaxAgeSeconds}`,
    };
    if (isUnchanged(http, etag, lastModified)) return { status: 304, headers };
    return { status: 200, headers: { ...headers, 'content-type': 'application/json' }, body };
  };
}

export function answerKeys({ services }: Site): HttpReply {
  return {
    status: 200,
    headers: {
      'content-type': 'application/jwk-set+json',
      'cache-control': `public, max-age=${services.settings.cardMaxAgeSeconds}`,
    },
    body: JSON.stringify({ keys: services.signingKeys.map(({ publicJwk }) => publicJwk) }),
  };
}
