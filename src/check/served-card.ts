import { peerError } from '../bindings/peer-error.ts';
import { cardNotFound, cardUrlsFor } from '../client/discover.ts';
import type { AgentCard, AgentInterface } from '../protocol/card-types.ts';
import { A2AError, messageOf } from '../protocol/errors.ts';
import { agentCard, readCard } from '../protocol/read-card.ts';
import type { Metadata } from '../protocol/types.ts';
import { CURRENT_VERSION } from '../protocol/version-names.ts';
import { PROTOCOLS, protocolAt } from '../protocol/versions.ts';
import { isRecord } from '../support/json.ts';
import { describeUrl } from '../support/urls.ts';
import type { Caller } from './callers.ts';
import type { CheckSettings } from './options.ts';
import { type Exchange, type HttpHead, newExchange } from './wire/answer.ts';
import { exchangeHttp } from './wire/http.ts';

type Fetched = Exchange & { http: HttpHead };

export interface ServedCard extends Fetched {
  /** Where it was asked for, less any query. */
  askedUrl: string;
  /** The headers of the request that fetched it. */
  headers: Record<string, string>;
  /** The JSON as sent, if it is an object. */
  document?: Metadata;
  /** As much of it as can be read. */
  card: AgentCard;
  unreadable?: string;
}

/** Throws an `A2AError` if there is no answer. */
export async function get(
  caller: Caller,
  url: string,
  headers: Record<string, string>,
  { signal: stop, briefWaitMs }: CheckSettings,
): Promise<Fetched> {
  const exchange = newExchange();
  const late = new AbortController();
  const silence = new A2AError(
    'UNREACHABLE',
    `${describeUrl(url)} gave no answer in ${briefWaitMs / 1000} s`,
  );
  const timer = setTimeout(() => late.abort(silence), briefWaitMs);
  const signal = AbortSignal.any([stop, late.signal]);
  try {
    await exchangeHttp(caller, { method: 'GET', url, headers, signal }, exchange);
    return exchange as Fetched;
  } finally {
    clearTimeout(timer);
  }
}

/** Keeps each field that can be read, so that one fault in the card does not hide the agent's other faults. */
function readableFields(document: Metadata): AgentCard {
  const empty = { name: '?', supportedInterfaces: [{ url: '?', protocolBinding: '?' }] };
  const sound = Object.entries(document)
    .slice(0, 100)
    .filter(([name, value]) => agentCard.safeParse({ ...empty, [name]: value }).success);
  const readable = { name: '?', ...Object.fromEntries(sound) };
  return (
    agentCard.safeParse(readable).data ?? { ...readCard({ ...readable, ...empty }), supportedInterfaces: [] }
  );
}

export function cardIn(frame: unknown): Pick<ServedCard, 'card' | 'document' | 'unreadable'> {
  if (!isRecord(frame)) return { card: readableFields({}), unreadable: 'The card is not a JSON object' };
  try {
    return { document: frame, card: readCard(frame, 'The card') };
  } catch (error) {
    return { document: frame, card: readableFields(frame), unreadable: messageOf(error) };
  }
}

/** Looks where a client would. Throws an `A2AError` if no card is served. */
export async function findServedCard(url: URL, caller: Caller, settings: CheckSettings): Promise<ServedCard> {
  const headers = { accept: 'application/json', 'a2a-version': CURRENT_VERSION };
  const candidates = cardUrlsFor(url);
  for (const candidate of candidates) {
    const fetched = await get(caller, candidate, headers, settings);
    const { status } = fetched.http;
    if (status < 300)
      return { ...fetched, askedUrl: describeUrl(candidate), headers, ...cardIn(fetched.frames[0]) };
    if (status === 404 || status === 405) continue;
    const refusal = peerError(fetched.frames[0], fetched.http);
    throw status < 500
      ? refusal
      : new A2AError('UNREACHABLE', `${describeUrl(candidate)} answers HTTP ${status}`);
  }
  throw cardNotFound(candidates);
}

export interface PreviewCard extends Fetched {
  /** Its interfaces in the version that it was asked for in. */
  interfaces: AgentInterface[];
}

/** An agent may list a preview only on the card that is asked for in that version. One that has none may refuse the request. */
export async function findPreviewCards(served: ServedCard, caller: Caller, settings: CheckSettings) {
  const cards: PreviewCard[] = [];
  for (const protocol of PROTOCOLS) {
    if (!protocol.isPreview || settings.connect.versions?.includes(protocol.version) === false) continue;
    const headers = { ...served.headers, 'a2a-version': protocol.version };
    const fetched = await get(caller, served.http.url, headers, settings).catch((error) =>
      error instanceof A2AError ? undefined : Promise.reject(error),
    );
    if (!fetched || fetched.http.status >= 300) continue;
    const { supportedInterfaces } = cardIn(fetched.frames[0]).card;
    const interfaces = supportedInterfaces.filter((listed) => protocolAt(listed) === protocol);
    if (interfaces.length > 0) cards.push({ ...fetched, interfaces });
  }
  return cards;
}
