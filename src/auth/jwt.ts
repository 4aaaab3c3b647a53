import {
  createRemoteJWKSet,
  decodeJwt,
  errors,
  type JWTPayload,
  type JWTVerifyGetKey,
  jwtVerify,
} from 'jose';
import { LRUCache } from 'lru-cache';
import type { SecurityScheme } from '../protocol/card-types.ts';
import { A2AError } from '../protocol/errors.ts';
import type { Caller } from '../protocol/service.ts';
import { BEARER_CHALLENGE, bearerToken, type Verifier } from './verifier.ts';

export interface OidcOptions {
  issuer: string;
  audience: string;
}

export interface JwtOptions extends OidcOptions {
  jwksUrl: string;
  /** Goes on the card, so that clients can get a token with their client credentials. */
  tokenUrl?: string;
}

const CLOCK_TOLERANCE_SECONDS = 5;

/** A verified token is cached no longer than the key set, so that the tokens of a withdrawn key stop working. */
const MAX_CACHE_MS = 10 * 60_000;

const DISCOVERY_TIMEOUT_MS = 5000;

const discoveryUrl = (issuer: string) => `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
const keysAt = (jwksUrl: string) => createRemoteJWKSet(new URL(jwksUrl), { cacheMaxAge: MAX_CACHE_MS });

/** Discovered at the first token, so that the server starts while the provider is down. */
function discoveredKeys(issuer: string): JWTVerifyGetKey {
  let found: Promise<JWTVerifyGetKey> | undefined;
  const discover = async () => {
    const response = await fetch(discoveryUrl(issuer), { signal: AbortSignal.timeout(DISCOVERY_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`${discoveryUrl(issuer)} answered with HTTP status ${response.status}`);
    const metadata = await response.json();
    if (metadata.issuer !== issuer)
      throw new Error(`The provider calls itself ${metadata.issuer}, not ${issuer}`);
    return keysAt(metadata.jwks_uri);
  };
  return async (header, token) => {
    found ??= discover().catch((error) => {
      found = undefined;
      throw error;
    });
    return (await found)(header, token);
  };
}

/** A failure to fetch the keys is not the caller's fault, so it gives 503 and never 401. */
function keysOf(options: OidcOptions | JwtOptions): JWTVerifyGetKey {
  const keys = 'jwksUrl' in options ? keysAt(options.jwksUrl) : discoveredKeys(options.issuer);
  return (header, token) =>
    Promise.resolve(keys(header, token)).catch((cause) => {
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

function schemeOf(options: OidcOptions | JwtOptions): SecurityScheme {
  if (!('jwksUrl' in options))
    return { openIdConnectSecurityScheme: { openIdConnectUrl: discoveryUrl(options.issuer) } };
  const { tokenUrl } = options;
  return tokenUrl
    ? { oauth2SecurityScheme: { flows: { clientCredentials: { tokenUrl, scopes: {} } } } }
    : { httpAuthSecurityScheme: { scheme: 'Bearer', bearerFormat: 'JWT' } };
}

/** For the tokens of one issuer, whose keys are at a given address or are found by OpenID Connect discovery. */
export function jwtVerifier(name: string, options: OidcOptions | JwtOptions): Verifier {
  const { issuer, audience } = options;
  const keys = keysOf(options);
  // Verified tokens are cached, because one signature check costs as much as a whole request.
  const verified = new LRUCache<string, Caller>({ max: 10_000 });

  async function verify(token: string): Promise<Caller | undefined> {
    if (issuerOf(token) !== issuer) return undefined;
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
    name,
    scheme: schemeOf(options),
    challenge: BEARER_CHALLENGE,
    header: 'authorization',
    verify(credentials) {
      const token = bearerToken(credentials);
      return token === undefined ? undefined : (verified.get(token) ?? verify(token));
    },
  };
}
