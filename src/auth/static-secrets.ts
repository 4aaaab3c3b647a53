import { hash } from '../support/hash.ts';
import { BEARER_CHALLENGE, bearerToken, callerNamed, type Verifier } from './verifier.ts';

/** By caller id. */
export type Secrets = Record<string, { secret: string; scopes?: string[] }>;

/** Looks a secret up by its hash, so that the time taken says nothing about any real one. */
function callersBySecret(scheme: string, secrets: Secrets) {
  const callers = new Map(
    Object.entries(secrets).map(([id, { secret, scopes }]) => [
      hash('sha256', secret),
      callerNamed(scheme, id, scopes),
    ]),
  );
  return (secret: string | undefined) =>
    secret === undefined ? undefined : callers.get(hash('sha256', secret));
}

export function tokenVerifier(tokens: Secrets): Verifier {
  const find = callersBySecret('token', tokens);
  return {
    name: 'bearer',
    scheme: { httpAuthSecurityScheme: { scheme: 'Bearer' } },
    challenge: BEARER_CHALLENGE,
    header: 'authorization',
    verify: (credentials) => find(bearerToken(credentials)),
  };
}

export function apiKeyVerifier(keys: Secrets): Verifier {
  const find = callersBySecret('apiKey', keys);
  return {
    name: 'apiKey',
    scheme: { apiKeySecurityScheme: { location: 'header', name: 'X-API-Key' } },
    challenge: 'ApiKey realm="a2a", header="X-API-Key"',
    header: 'x-api-key',
    verify: (credentials) => find(credentials.header('x-api-key')),
  };
}

export function basicVerifier(passwords: Secrets): Verifier {
  const pairs = Object.entries(passwords).map(([id, entry]) => [
    id,
    { ...entry, secret: `${id}:${entry.secret}` },
  ]);
  const find = callersBySecret('basic', Object.fromEntries(pairs));
  return {
    name: 'basic',
    scheme: { httpAuthSecurityScheme: { scheme: 'Basic' } },
    challenge: 'Basic realm="a2a", charset="UTF-8"',
    header: 'authorization',
    verify(credentials) {
      const encoded = /^basic +(\S+)$/i.exec(credentials.header('authorization') ?? '')?.[1];
      return find(encoded && Buffer.from(encoded, 'base64').toString());
    },
  };
}
