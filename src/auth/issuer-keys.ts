import {
  createLocalJWKSet,
  createRemoteJWKSet,
  customFetch,
  errors,
  type JWK,
  type JWTVerifyGetKey,
} from 'jose';
import { A2AError } from '../protocol/errors.ts';
import { outboundFetch } from '../support/outbound-fetch.ts';

/** For keys, and for the tokens that they verified, so that the tokens of a withdrawn key stop working. */
export const MAX_CACHE_MS = 10 * 60_000;

const DISCOVERY_TIMEOUT_MS = 5000;

const FAULTS_OF_TOKEN = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported];

export const discoveryUrl = (issuer: string) =>
  `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;

/** A failure to get the keys is not the caller's fault, so it gives 503 and never 401. */
function orUnavailable(keys: JWTVerifyGetKey): JWTVerifyGetKey {
  return (header, token) =>
    Promise.resolve(keys(header, token)).catch((cause) => {
      if (FAULTS_OF_TOKEN.some((kind) => cause instanceof kind)) throw cause;
      throw new A2AError('UNAVAILABLE', "The token issuer's keys cannot be fetched", {
        cause,
        retryAfterSeconds: 5,
      });
    });
}

const remoteKeys = (url: string) =>
  createRemoteJWKSet(new URL(url), { cacheMaxAge: MAX_CACHE_MS, [customFetch]: outboundFetch });

export const keysAt = (jwksUrl: string) => orUnavailable(remoteKeys(jwksUrl));

export const givenKeys = (keys: JWK[]) => orUnavailable(createLocalJWKSet({ keys }));

/** Discovered at the first token, so that the server starts while the provider is down. */
export function discoveredKeys(issuer: string): JWTVerifyGetKey {
  let found: Promise<JWTVerifyGetKey> | undefined;
  const discover = async () => {
    const url = discoveryUrl(issuer);
    const response = await outboundFetch(url, { signal: AbortSignal.timeout(DISCOVERY_TIMEOUT_MS) });
    if (!response.ok) throw new Error(`${url} answered with HTTP status ${response.status}`);
    const metadata = await response.json();
    if (metadata.issuer !== issuer)
      throw new Error(`The provider calls itself ${metadata.issuer}, not ${issuer}`);
    return remoteKeys(metadata.jwks_uri);
  };
  return orUnavailable(async (header, token) => {
    found ??= discover().catch((error) => {
      found = undefined;
      throw error;
    });
    return (await found)(header, token);
  });
}
