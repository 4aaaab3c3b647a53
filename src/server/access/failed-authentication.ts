import ipaddr from 'ipaddr.js';
import type { Authenticator } from '../../auth/authenticator.ts';
import { type Credentials, isGenuine } from '../../auth/verifier.ts';
import { hasReason } from '../../protocol/errors.ts';
import type { Log } from '../../support/log.ts';
import { rateLimiter } from './rate-limit.ts';

/** One subscriber usually has a whole IPv6 /64. */
function networkOf(address = ''): string {
  if (!ipaddr.isValid(address)) return '';
  const bytes = ipaddr.process(address).toByteArray();
  return bytes.slice(0, 8).join('.');
}

/**
 * Counts wrong credentials by address, and logs what a refused token got wrong. Many callers may share an address, so
 * only the refusal changes: credentials are always checked, and whoever has none or an expired token gets the 401 that
 * tells it to sign in.
 */
export class FailedAuthentication {
  readonly #count: (network: string) => void;
  readonly #log: Log;

  constructor(perMinute: number, log: Log) {
    this.#count = rateLimiter(
      perMinute,
      `The credentials were refused, and this address is past its limit of ${perMinute} refusals a minute`,
    );
    this.#log = log;
  }

  /** Throws the error for the caller. */
  refuse(error: unknown, authenticator: Authenticator, credentials: Credentials): never {
    if (!hasReason(error, 'UNAUTHENTICATED') || !authenticator.hasCredentials(credentials)) throw error;
    if (!isGenuine(error)) this.#count(networkOf(credentials.remoteAddress));
    const mismatches = authenticator.explain(credentials);
    if (mismatches.length > 0) this.#log.warn({ mismatches }, 'a token does not fit the configuration');
    throw error;
  }
}
