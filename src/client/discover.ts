import { peerError } from '../bindings/peer-error.ts';
import { readText } from '../bindings/read-body.ts';
import type { SendHttp } from '../bindings/transport.ts';
import { A2AError } from '../protocol/errors.ts';
import { CARD_PATH, parseCard } from '../protocol/read-card.ts';
import { CURRENT_VERSION } from '../protocol/version-names.ts';
import { parseJson } from '../support/json.ts';
import { describeUrl } from '../support/urls.ts';
import { type CachedCard, cardCache, freshUntil } from './card-cache.ts';

const OLD_CARD_PATH = '/.well-known/agent.json';
const MAX_CARD_LENGTH = 4 * 1024 * 1024;

/** A full card URL is used as given. Otherwise: under the path, at the origin, and then by the old name. */
export function cardUrlsFor(url: URL): string[] {
  if (url.pathname.endsWith('.json')) return [url.href];
  const bases = [url.origin + url.pathname.replace(/\/+$/, ''), url.origin];
  const usual = [CARD_PATH, OLD_CARD_PATH].flatMap((path) => bases.map((base) => base + path + url.search));
  return [...new Set(url.pathname === '/' ? usual : [...usual, url.href])];
}

export const cardNotFound = (urls: string[]) =>
  new A2AError('CARD_NOT_FOUND', `There is no agent card at ${urls.map(describeUrl).join(' or ')}`);

interface Discovery {
  send: SendHttp;
  signal?: AbortSignal;
  /** Absent if the cache is not to be used. */
  cacheKey?: string;
}

async function fetchCard(askedUrl: string, { send, signal, cacheKey }: Discovery, cached?: CachedCard) {
  const headers = {
    accept: 'application/json',
    'a2a-version': CURRENT_VERSION,
    ...(cached?.etag && { 'if-none-match': cached.etag }),
  };
  const response = await send({ method: 'GET', url: askedUrl, headers, signal });
  const { url, status } = response;
  const body = await readText(response.chunks, MAX_CARD_LENGTH);
  const refusal = () => peerError(parseJson(body), response);
  if ((status === 404 || status === 405) && refusal().reason !== 'CARD_NOT_FOUND') return undefined;
  const text = status === 304 && cached ? cached.text : body;
  if (text === body && (status < 200 || status > 299)) throw refusal();

  const found = { url, ...parseCard(text, `The agent card at ${describeUrl(url)}`) };
  const until = freshUntil(response);
  if (cacheKey && until !== undefined) {
    const etag = response.headers.get('etag') ?? (status === 304 ? cached?.etag : undefined);
    cardCache.set(cacheKey, { url, askedUrl, text, etag, freshUntil: until });
  } else if (cacheKey) cardCache.delete(cacheKey);
  return found;
}

/** Finds an agent's card, and says which address had it. */
export async function discover(url: URL, discovery: Discovery) {
  const cached = discovery.cacheKey ? cardCache.get(discovery.cacheKey) : undefined;
  if (cached && cached.freshUntil > Date.now()) return { url: cached.url, ...parseCard(cached.text) };

  const candidates = cardUrlsFor(url);
  for (const candidate of new Set(cached ? [cached.askedUrl, ...candidates] : candidates)) {
    const found = await fetchCard(candidate, discovery, candidate === cached?.askedUrl ? cached : undefined);
    if (found) return found;
  }
  throw cardNotFound(candidates);
}
