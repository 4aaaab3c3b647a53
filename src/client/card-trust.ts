import type { JSONWebKeySet, JWK } from 'jose';
import { readText } from '../bindings/read-body.ts';
import type { SendHttp } from '../bindings/transport.ts';
import type { AgentCard } from '../protocol/card-types.ts';
import { A2AError } from '../protocol/errors.ts';
import { readPeerCard } from '../protocol/lenient/repair-card.ts';
import { publicFieldsOf } from '../protocol/signing/public-key.ts';
import type { CardSignature } from '../protocol/signing/verify-card.ts';
import type { Metadata } from '../protocol/types.ts';
import { isRecord, parseJson } from '../support/json.ts';
import { describeUrl, requireHttpUrl } from '../support/urls.ts';
import type { ConnectOptions } from './options.ts';

const MAX_KEY_SET_LENGTH = 1024 * 1024;

/** From a key set, a list of keys or one key. The private half of a key is dropped. */
function keySetOf(given: unknown): JSONWebKeySet | undefined {
  const keys = [isRecord(given) && 'keys' in given ? given.keys : given].flat();
  if (keys.length === 0 || !keys.every((key) => isRecord(key) && typeof key.kty === 'string'))
    return undefined;
  return { keys: (keys as JWK[]).map(publicFieldsOf) };
}

async function loadKeys({ trustedKeys, signal }: ConnectOptions, send: SendHttp): Promise<JSONWebKeySet> {
  if (typeof trustedKeys !== 'string' && !(trustedKeys instanceof URL)) {
    const keys = keySetOf(trustedKeys);
    if (keys) return keys;
    throw new TypeError('trustedKeys must be a JWK, a list or set of them, or the URL of a set');
  }
  const url = requireHttpUrl(trustedKeys).href;
  const response = await send({ method: 'GET', url, signal });
  const keys = keySetOf(parseJson(await readText(response.chunks, MAX_KEY_SET_LENGTH)));
  if (keys) return keys;
  throw new A2AError(
    'UNTRUSTED_CARD',
    `There is no key set at ${describeUrl(url)} (HTTP status ${response.status})`,
  );
}

/** Checks a card's signature as the options ask. A verified card keeps only the fields that were signed. */
export async function checkCard(
  found: { card: AgentCard; document: Metadata },
  options: ConnectOptions,
  send: SendHttp,
): Promise<{ card: AgentCard; signature?: CardSignature }> {
  if (options.trustedKeys === undefined) {
    if (options.requireSignature) throw new TypeError('requireSignature needs trustedKeys');
    return found;
  }
  const { isSigned, verifyCard } = await import('../protocol/signing/verify-card.ts');
  if (options.requireSignature === false && !isSigned(found.document)) return found;
  const { covered, signature } = await verifyCard(found.document, await loadKeys(options, send));
  return { card: { ...readPeerCard(covered), signatures: found.card.signatures }, signature };
}
