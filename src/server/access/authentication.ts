import { basename, dirname, join } from 'node:path';
import { Authenticator } from '../../auth/authenticator.ts';
import { customVerifier } from '../../auth/custom.ts';
import { copyToFile, freshToken, type GeneratedToken, tokenInFile } from '../../auth/generated-token.ts';
import { type JwtOptions, jwtVerifier } from '../../auth/jwt.ts';
import { mtlsVerifier } from '../../auth/mtls.ts';
import { apiKeyVerifier, basicVerifier, tokenVerifier } from '../../auth/static-secrets.ts';
import { isPostgresUrl } from '../../store/open-store.ts';
import { IN_MEMORY } from '../../store/sqlite/open.ts';
import type { TaskStore } from '../../store/task-store.ts';
import { readPublicKeys } from '../options/files.ts';
import { DEFAULT_STORE, type Settings } from '../options/options.ts';
import { OPERATOR_SCOPE } from './authorizer.ts';

/** The caller who holds the generated token. */
const OWNER = 'owner';

/** Named after the store, so that whatever keeps the store out of a repository is likely to keep it out too. */
export function tokenFileOf(store: string): string {
  return basename(dirname(store)) === '.tasuki' ? join(dirname(store), 'token') : `${store}.token`;
}

export const TOKEN_SETTING = 'token';

/** The token that is used when no authentication is configured. Replicas share theirs through the database. */
export async function generateToken(
  { store: location }: Settings,
  store: TaskStore,
): Promise<GeneratedToken> {
  if (location === IN_MEMORY) return { token: freshToken(), isNew: true };
  if (!isPostgresUrl(location)) return tokenInFile(tokenFileOf(location));
  const fresh = freshToken();
  const token = await store.initSetting(TOKEN_SETTING, fresh);
  return {
    token,
    isNew: token === fresh,
    file: copyToFile(token, join(dirname(DEFAULT_STORE), 'postgres-token')),
  };
}

function issuerVerifiers(name: string, issuers: JwtOptions[] = []) {
  return issuers.map((options, index) => {
    const keys = options.jwksFile ? readPublicKeys(options.jwksFile) : undefined;
    return jwtVerifier(index === 0 ? name : `${name}${index + 1}`, { ...options, keys });
  });
}

/** `scopes` are all the scopes that the server uses. The generated token has them all, and the operator's scope. */
export function setUpAuthentication(
  { auth }: Pick<Settings, 'auth'>,
  scopes: string[],
  generated?: GeneratedToken,
): Authenticator {
  if (generated)
    return new Authenticator([
      tokenVerifier({ [OWNER]: { secret: generated.token, scopes: [...scopes, OPERATOR_SCOPE] } }),
    ]);
  if (auth === 'none' || auth === undefined) {
    if (scopes.length > 0)
      throw new TypeError(`With auth: none, nobody can have the scope ${scopes.join(' ')}`);
    return new Authenticator([]);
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
  return new Authenticator(verifiers.filter((verifier) => verifier !== undefined));
}
