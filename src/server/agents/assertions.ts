import { SignJWT } from 'jose';
import { LRUCache } from 'lru-cache';
import { parseOwner } from '../../protocol/service.ts';
import type { SigningKey } from '../../protocol/signing/sign-card.ts';

const LIFETIME_SECONDS = 300;
const REUSE_MS = 120_000;

export const NEEDS_SIGNING =
  'onBehalf needs the options signing.keyFiles and publicUrl, so that the other agent can check the assertion';

/**
 * Signs short-lived tokens by which an agent tells another on whose behalf it calls. They have the claims of an RFC 8693
 * delegation token. The subject is the caller's whole name, so that two callers with one id stay apart.
 */
export function assertionSigner(
  [key]: SigningKey[],
  ownUrl: () => Promise<string | undefined>,
  agent: string,
) {
  const recent = new LRUCache<string, string>({ max: 10_000, ttl: REUSE_MS });
  return async (owner: string, audience: string): Promise<string> => {
    const issuer = await ownUrl();
    if (!key || !issuer) throw new TypeError(NEEDS_SIGNING);
    const name = JSON.stringify([owner, audience]);
    const known = recent.get(name);
    if (known) return known;
    const { caller: id, ...names } = parseOwner(owner);
    const token = await new SignJWT({ act: { sub: agent }, caller: { id, ...names } })
      .setProtectedHeader({ alg: key.publicJwk.alg, kid: key.publicJwk.kid, typ: 'at+jwt' })
      .setIssuer(issuer)
      .setSubject(owner)
      .setAudience(audience)
      .setIssuedAt()
      .setExpirationTime(`${LIFETIME_SECONDS}s`)
      .sign(key.privateKey);
    recent.set(name, token);
    return token;
  };
}
