import { peerError } from '../bindings/peer-error.ts';
import { readText } from '../bindings/read-body.ts';
import type { SendHttp } from '../bindings/transport.ts';
import type { AgentCard } from '../protocol/card-types.ts';
import { A2AError, hasReason, invalidResponse, quote } from '../protocol/errors.ts';
import { readPeerCard } from '../protocol/lenient/repair-card.ts';
import { CARD_PATH, OLD_CARD_PATH, parseCard } from '../protocol/read-card.ts';
import { CURRENT_VERSION, type Version } from '../protocol/version-names.ts';
import { isRecord, parseJson } from '../support/json.ts';
import { describeUrl, parseHttpUrl } from '../support/urls.ts';
import { type CachedCard, cardCache, freshUntil } from './card-cache.ts';

const CARD_MEMBERS = ['name', 'url', 'skills', 'supportedInterfaces'];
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

/** Whether the card of the whole origin was used for a path that it does not list, and so may be another agent's. */
function isOriginsCard(given: URL, { supportedInterfaces }: AgentCard, cardUrl: string): boolean {
  const path = given.pathname.replace(/\/*$/, '/');
  if (path === '/' || given.pathname.endsWith('.json')) return false;
  const isUnderPath = (url: string) => `${parseHttpUrl(url, cardUrl)?.pathname}/`.startsWith(path);
  return (
    [CARD_PATH, OLD_CARD_PATH].includes(new URL(cardUrl).pathname) &&
    !supportedInterfaces.some(({ url }) => isUnderPath(url))
  );
}

/** Tells a person whose card was used, if a mistyped path could have led to it. */
export function fallbackNotice(given: URL, card: AgentCard, cardUrl: string | undefined): string | undefined {
  if (cardUrl === undefined || !isOriginsCard(given, card, cardUrl)) return undefined;
  return `There is no card under ${describeUrl(given)}, so this is the agent ${quote(card.name)}, from ${describeUrl(cardUrl)}`;
}

interface Discovery {
  send: SendHttp;
  signal?: AbortSignal;
  /** Absent if the cache is not to be used. */
  cacheKey?: string;
  /** The version to ask for the card in. */
  version?: Version;
}

/** Gives nothing or an error if the card may yet be at another address, and throws if it cannot be. */
async function fetchCard(
  askedUrl: string,
  { send, signal, cacheKey, version = CURRENT_VERSION }: Discovery,
  cached?: CachedCard,
  refusedAt?: URL,
) {
  const headers = {
    accept: 'application/json',
    'a2a-version': version,
    ...(cached?.etag && { 'if-none-match': cached.etag }),
  };
  const response = await send({ method: 'GET', url: askedUrl, headers, signal });
  const { url, status } = response;
  const body = await readText(response.chunks, MAX_CARD_LENGTH);
  const refusal = () => peerError(parseJson(body), response);
  if ((status === 404 || status === 405) && refusal().reason !== 'CARD_NOT_FOUND') return undefined;
  const text = status === 304 && cached ? cached.text : body;
  if (status === 401 || status === 403) return refusal();
  if (text === body && (status < 200 || status > 299)) throw refusal();
  // A site may answer every path with its home page, or with its status.
  const document = parseJson(text);
  if (!isRecord(document) || !CARD_MEMBERS.some((name) => name in document)) {
    const type = response.headers.get('content-type') ?? 'no content type';
    return invalidResponse(
      `What ${describeUrl(url)} serves is not usable JSON for an agent card (${quote(type)})`,
    );
  }

  const found = { url, ...parseCard(text, `The agent card at ${describeUrl(url)}`, readPeerCard) };
  if (refusedAt && isOriginsCard(refusedAt, found.card, url)) return undefined;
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
  if (cached && cached.freshUntil > Date.now())
    return { url: cached.url, ...parseCard(cached.text, undefined, readPeerCard) };

  const candidates = cardUrlsFor(url);
  let obstacle: A2AError | undefined;
  // A card that needs credentials may belong to an agent at this path. The origin's agent must not stand in for it.
  let refusedAt: URL | undefined;
  for (const candidate of new Set(cached ? [cached.askedUrl, ...candidates] : candidates)) {
    const found = await fetchCard(
      candidate,
      discovery,
      candidate === cached?.askedUrl ? cached : undefined,
      refusedAt,
    );
    if (found && !(found instanceof A2AError)) return found;
    if (!refusedAt && hasReason(found, 'UNAUTHENTICATED', 'PERMISSION_DENIED'))
      [refusedAt, obstacle] = [url, found];
    obstacle ??= found;
  }
  throw obstacle ?? cardNotFound(candidates);
}
