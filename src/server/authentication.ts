import { basename, dirname, join } from 'node:path';
import { Authenticator } from '../auth/authenticator.ts';
import { customVerifier } from '../auth/custom.ts';
import { type GeneratedToken, generatedToken } from '../auth/generated-token.ts';
import { jwtVerifier, type OidcOptions } from '../auth/jwt.ts';
import { mtlsVerifier } from '../auth/mtls.ts';
import { apiKeyVerifier, basicVerifier, tokenVerifier } from '../auth/static-secrets.ts';
import { IN_MEMORY } from '../store/sqlite/open.ts';
import type { Settings } from './options/options.ts';

/** The caller who holds the generated token. */
const OWNER = 'owner';

/** Named after the store, so that whatever keeps the store out of a repository is likely to keep it out too. */
function tokenFileOf(store: string): string {
  return basename(dirname(store)) === '.tasuki' ? join(dirname(store), 'token') : `${store}.token`;
}

function issuerVerifiers(name: string, issuers: OidcOptions[] = []) {
  return issuers.map((options, index) => jwtVerifier(index === 0 ? name : `${name}${index + 1}`, options));
}

/** `scopes` are all that anything on the server asks for. The generated token has them. */
export function setUpAuthentication(
  { auth, store }: Settings,
  scopes: string[],
): { authenticator: Authenticator; generated?: GeneratedToken } {
  if (auth === 'none') {
    if (scopes.length > 0)
      throw new TypeError(`With auth: none, nobody can have the scope ${scopes.join(' ')}`);
    return { authenticator: new Authenticator([]) };
  }
  if (auth === undefined) {
    const generated = generatedToken(store === IN_MEMORY ? undefined : tokenFileOf(store));
    const verifier = tokenVerifier({ [OWNER]: { secret: generated.token, scopes } });
    return { authenticator: new Authenticator([verifier]), generated };
  }
  const verifiers = [
    auth.tokens && tokenVerifier(auth.tokens),
    auth.apiKeys && apiKeyVerifier(auth.apiKeys),
    auth.basic && basicVerifier(auth.basic),
    ...issuerVerifiers('jwt', auth.jwt),
    ...issuerVerifiers('oidc', auth.oidc),
    auth.custom && customVerifier(auth.custom),
    auth.mtls && mtlsVerifier(auth.mtls.scopes),
  ];
  return { authenticator: new Authenticator(verifiers.filter((verifier) => verifier !== undefined)) };
}
