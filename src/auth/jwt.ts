import {
  createRemoteJWKSet,
  decodeJwt,
  errors,
  type JWTPayload,
  type JWTVerifyGetKey,
  jwtVerify,
} from 'jose';
import { LRUCache } from 'lru-cache';
import { A2AError } from '../protocol/errors.ts';
import type { Caller } from '../protocol/service.ts';
import { BEARER_CHALLENGE, bearerToken, type Verifier } from './verifier.ts';

export interface JwtOptions {
  issuer: string;
  audience: string;
  jwksUrl: string;
}

const CLOCK_TOLERANCE_SECONDS = 5;

/** As long as the key set is cached, so that a withdrawn key takes its tokens with it. */
const MAX_CACHE_MS = 10 * 60_000;

/** Keys that cannot be fetched are our trouble, not the caller's: 503, never 401. */
function keysAt(jwksUrl: string): JWTVerifyGetKey {
  const keys = createRemoteJWKSet(new URL(jwksUrl), { cacheMaxAge: MAX_CACHE_MS });
  return (header, token) =>
    keys(header, token).catch((cause) => {
      const isTokensFault = [
        errors.JWKSNoMatchingKey,
        errors.JWKSMultipleMatchingKeys,
        errors.JOSENotSupported,
      ];
      if (isTokensFault.some((kind) => cause instanceof kind)) throw cause;
      throw new A2AError('UNAVAILABLE', "The token issuer's keys cannot be fetched", {
        cause,
        retryAfterSeconds: 5,
      });
    });
}

function issuerOf(token: string): string | undefined {
  try {
    return decodeJwt(token).iss;
  } catch {
    return undefined;
  }
}

function scopesOf({ scope, scp }: JWTPayload): string[] {
  const granted = scope ?? scp;
  if (Array.isArray(granted)) return granted.map(String);
  return typeof granted === 'string' ? granted.split(' ').filter(Boolean) : [];
}

function refusal(why: string): A2AError {
  return new A2AError('UNAUTHENTICATED', `The token was refused: ${why}`);
}

export function jwtVerifier(issuers: JwtOptions[]): Verifier {
  const trusted = new Map(
    issuers.map((options) => [options.issuer, { ...options, keys: keysAt(options.jwksUrl) }]),
  );
  // One signature check costs as much as a whole request.
  const verified = new LRUCache<string, Caller>({ max: 10_000 });

  async function verify(token: string): Promise<Caller | undefined> {
    const claimedIssuer = issuerOf(token);
    if (claimedIssuer === undefined) return undefined;
    const { issuer, audience, keys } = trusted.get(claimedIssuer) ?? {};
    if (!keys) throw refusal('its issuer is not trusted');
    const { payload } = await jwtVerify(token, keys, {
      issuer,
      audience,
      requiredClaims: ['exp', 'sub'],
      clockTolerance: CLOCK_TOLERANCE_SECONDS,
    }).catch((error) => {
      throw error instanceof errors.JOSEError ? refusal(error.message) : error;
    });
    if (typeof payload.sub !== 'string' || !payload.sub) throw refusal('"sub" must be a string');

    const caller = { id: payload.sub, scheme: 'jwt', issuer, scopes: scopesOf(payload), claims: payload };
    const ttl = Math.floor(Math.min((payload.exp ?? 0) * 1000 - Date.now(), MAX_CACHE_MS));
    if (ttl > 0) verified.set(token, caller, { ttl });
    return caller;
  }

  return {
    name: 'jwt',
    scheme: { httpAuthSecurityScheme: { scheme: 'Bearer', bearerFormat: 'JWT' } },
    challenge: BEARER_CHALLENGE,
    header: 'authorization',
    verify(credentials) {
      const token = bearerToken(credentials);
      return token === undefined ? undefined : (verified.get(token) ?? verify(token));
    },
  };
}
