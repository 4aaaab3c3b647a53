import { hash } from 'node:crypto';
import { BEARER_CHALLENGE, bearerToken, callerNamed, type Verifier } from './verifier.ts';

/** Looks a secret up by its hash, so that the time taken says nothing about any real one. */
function callersBySecret(scheme: string, secrets: Record<string, string>) {
  const callers = new Map(
    Object.entries(secrets).map(([id, secret]) => [hash('sha256', secret), callerNamed(scheme, id)]),
  );
  return (secret: string | undefined) =>
    secret === undefined ? undefined : callers.get(hash('sha256', secret));
}

export function tokenVerifier(tokens: Record<string, string>): Verifier {
  const find = callersBySecret('token', tokens);
  return {
    name: 'bearer',
    scheme: { httpAuthSecurityScheme: { scheme: 'Bearer' } },
    challenge: BEARER_CHALLENGE,
    header: 'authorization',
    verify: (credentials) => find(bearerToken(credentials)),
  };
}

export function apiKeyVerifier(keys: Record<string, string>): Verifier {
  const find = callersBySecret('apiKey', keys);
  return {
    name: 'apiKey',
    scheme: { apiKeySecurityScheme: { location: 'header', name: 'X-API-Key' } },
    challenge: 'ApiKey realm="a2a", header="X-API-Key"',
    header: 'x-api-key',
    verify: (credentials) => find(credentials.header('x-api-key')),
  };
}
