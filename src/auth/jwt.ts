import { decodeJwt, errors, type JWK, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import type { SecurityScheme } from '../protocol/card-types.ts';
import { A2AError } from '../protocol/errors.ts';
import type { Caller } from '../protocol/service.ts';
import { scalarText } from '../support/json.ts';
import { shorten } from '../support/text.ts';
import { claimAt, scopesOf } from './claims.ts';
import { discoveredKeys, discoveryUrl, givenKeys, keysAt, MAX_CACHE_MS } from './issuer-keys.ts';
import { BEARER_CHALLENGE, bearerToken, type Mismatch, markAsGenuine, type Verifier } from './verifier.ts';

export interface OidcOptions {
  /** Exactly as tokens spell it. It may have Entra's `{tenantid}`, with `allowedTenants`. */
  issuer: string;
  /** A token must name one of these. */
  audience: string | string[];
  /** The claim that names the audience, `aud` by default. Cognito's is `client_id`. */
  audienceClaim?: string;
  /** The claims whose values are the caller's scopes, such as `realm_access.roles`. By default `scope`, or else `scp`. */
  scopeClaims?: string[];
  /** The ids that may stand for `{tenantid}` in the issuer. */
  allowedTenants?: string[];
}

export interface JwtOptions extends OidcOptions {
  jwksUrl?: string;
  /** In place of `jwksUrl`: a file with a key set, or with one JWK. */
  jwksFile?: string;
  /** Goes on the card, so that clients can get a token with their client credentials. */
  tokenUrl?: string;
}

/** `keys` are those of the `jwksFile`. */
type IssuerSettings = JwtOptions & { keys?: JWK[] };

export const TENANT_PLACEHOLDER = '{tenantid}';

const CLOCK_TOLERANCE_SECONDS = 5;

/** The one address at which users sign in. Entra's `organizations` takes the users of any tenant. */
function signInIssuer({ issuer, allowedTenants = [] }: OidcOptions): string {
  const [only = 'organizations'] = allowedTenants.length === 1 ? allowedTenants : [];
  return issuer.replace(TENANT_PLACEHOLDER, only);
}

function schemeOf(settings: IssuerSettings): SecurityScheme {
  const { jwksUrl, keys, tokenUrl } = settings;
  if (!jwksUrl && !keys)
    return { openIdConnectSecurityScheme: { openIdConnectUrl: discoveryUrl(signInIssuer(settings)) } };
  return tokenUrl
    ? { oauth2SecurityScheme: { flows: { clientCredentials: { tokenUrl, scopes: {} } } } }
    : { httpAuthSecurityScheme: { scheme: 'Bearer', bearerFormat: 'JWT' } };
}

/** By the `iss` that their tokens have. */
function issuersOf({ issuer, allowedTenants, jwksUrl, keys }: IssuerSettings) {
  const shared = keys ? givenKeys(keys) : jwksUrl ? keysAt(jwksUrl) : undefined;
  return new Map<unknown, { tenant?: string; keys: JWTVerifyGetKey }>(
    (allowedTenants ?? [undefined]).map((tenant) => {
      const name = issuer.replace(TENANT_PLACEHOLDER, tenant ?? '');
      return [name, { tenant, keys: shared ?? discoveredKeys(name) }];
    }),
  );
}

function unverifiedClaims(token: string | undefined): JWTPayload | undefined {
  try {
    return decodeJwt(token ?? '');
  } catch {
    return undefined;
  }
}

const refusal = (why: string) => new A2AError('UNAUTHENTICATED', `The token was refused: ${why}`);

/** The claims are looked at only once the signature has been verified. */
const badClaim = (why: string) => markAsGenuine(refusal(why));

function refuse(error: unknown): never {
  if (error instanceof errors.JWTExpired || error instanceof errors.JWTClaimValidationFailed)
    throw badClaim(error.message);
  throw error instanceof errors.JOSEError ? refusal(error.message) : error;
}

function mismatch(claim: string, found: unknown, expected: unknown[]): Mismatch {
  return { claim, found: shorten([found].flat().map(scalarText).join(' '), 300), expected };
}

/** For the tokens of one issuer, whose keys are given, are at a given address, or are found by OpenID Connect discovery. */
export function jwtVerifier(name: string, settings: IssuerSettings): Verifier {
  const { audienceClaim = 'aud', scopeClaims } = settings;
  const audiences: unknown[] = [settings.audience].flat();
  const issuers = issuersOf(settings);
  // Verified tokens are cached, because one signature check costs as much as a whole request.
  const verified = new LRUCache<string, { caller: Caller; expiresAt: number }>({
    max: 10_000,
    ttl: MAX_CACHE_MS,
  });

  const isForUs = (claims: JWTPayload) =>
    [claimAt(claims, audienceClaim)].flat().some((audience) => audiences.includes(audience));

  async function verify(token: string): Promise<Caller | undefined> {
    const issuer = unverifiedClaims(token)?.iss;
    const known = issuers.get(issuer);
    if (!known) return undefined;
    const { payload } = await jwtVerify(token, known.keys, {
      issuer,
      requiredClaims: ['exp', 'sub'],
      clockTolerance: CLOCK_TOLERANCE_SECONDS,
    }).catch(refuse);
    if (!isForUs(payload)) throw badClaim(`unexpected "${audienceClaim}" claim value`);
    if (known.tenant && payload.tid !== known.tenant) throw badClaim('"tid" is not the issuer\'s tenant');
    if (typeof payload.sub !== 'string' || !payload.sub) throw badClaim('"sub" must be a string');

    const scopes = scopesOf(payload, scopeClaims);
    const caller = { id: payload.sub, scheme: 'jwt', issuer, scopes, claims: payload };
    verified.set(token, { caller, expiresAt: (payload.exp ?? 0) * 1000 });
    return caller;
  }

  return {
    name,
    scheme: schemeOf(settings),
    challenge: BEARER_CHALLENGE,
    header: 'authorization',
    issuer: signInIssuer(settings),
    verify(credentials) {
      const token = bearerToken(credentials);
      if (token === undefined) return undefined;
      // The cache's own clock stops while a machine is suspended, so the token's end is read from the wall clock.
      const known = verified.get(token);
      return known && Date.now() < known.expiresAt ? known.caller : verify(token);
    },
    explain(credentials) {
      const claims = unverifiedClaims(bearerToken(credentials));
      if (!claims) return undefined;
      if (!issuers.has(claims.iss)) return mismatch('iss', claims.iss, [...issuers.keys()]);
      return isForUs(claims) ? undefined : mismatch(audienceClaim, claimAt(claims, audienceClaim), audiences);
    },
  };
}
