import type { SecurityScheme } from '../protocol/card-types.ts';
import { A2AError, isOwnError } from '../protocol/errors.ts';
import type { Caller } from '../protocol/service.ts';
import { BEARER_CHALLENGE, type Verifier } from './verifier.ts';

type Identity = Pick<Caller, 'id'> & Partial<Pick<Caller, 'issuer' | 'scopes' | 'claims'>>;

/**
 * Your own check of the credentials in a request, for the option `auth.custom`.
 *
 * @example
 * const custom: CustomVerifier = {
 *   verify: ({ header }) => sessions.get(header('authorization')),
 * };
 * await serve(definition, { auth: { custom } });
 */
export interface CustomVerifier {
  /** What the card declares. A bearer token by default. */
  securityScheme?: SecurityScheme;
  /** Gives the caller, or nothing to refuse. A throw means that it cannot tell for now, and gives 503. */
  verify(request: {
    header(name: string): string | undefined;
  }): Identity | null | undefined | Promise<Identity | null | undefined>;
}

export function customVerifier(custom: CustomVerifier): Verifier {
  const scheme = custom.securityScheme ?? { httpAuthSecurityScheme: { scheme: 'Bearer' } };
  const http = scheme.httpAuthSecurityScheme?.scheme;
  return {
    name: 'custom',
    scheme,
    challenge: http
      ? `${http} realm="a2a"`
      : scheme.apiKeySecurityScheme
        ? 'ApiKey realm="a2a"'
        : BEARER_CHALLENGE,
    header: scheme.apiKeySecurityScheme?.name.toLowerCase() ?? 'authorization',
    async verify(credentials) {
      try {
        const found = await custom.verify({ header: (name) => credentials.header(name.toLowerCase()) });
        if (!found) return undefined;
        const { id, issuer, scopes = [], claims = {} } = found;
        if (typeof id !== 'string' || !id || !Array.isArray(scopes)) {
          throw new TypeError(
            'auth.custom.verify must give an id that is a string, and scopes that are a list',
          );
        }
        return { id, scheme: 'custom', issuer, scopes, claims };
      } catch (cause) {
        if (isOwnError(cause)) throw cause;
        throw new A2AError('UNAVAILABLE', 'The credentials cannot be checked', {
          cause,
          retryAfterSeconds: 1,
        });
      }
    },
  };
}
