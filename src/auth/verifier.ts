import type { PeerCertificate } from 'node:tls';
import type { SecurityScheme } from '../protocol/card-types.ts';
import type { A2AError } from '../protocol/errors.ts';
import type { Caller } from '../protocol/service.ts';

/** What a request shows to prove who sent it. */
export interface Credentials {
  header(lowerCaseName: string): string | undefined;
  /** The client's certificate, if it showed one that a configured authority signed. */
  readonly certificate?: PeerCertificate;
  /** Why one that it showed was not accepted, where the listener can tell. */
  readonly certificateError?: string;
  /** The other end of the connection, which may be a proxy. A web-standard handler has none. */
  readonly remoteAddress?: string;
}

/** A claim that differs from the configuration. */
export interface Mismatch {
  claim: string;
  found: string;
  expected: unknown[];
}

const genuine = new WeakSet<object>();

/** Marks the refusal of a token that its issuer really signed, such as one that has expired. It was no guess at a secret. */
export function markAsGenuine(refusal: A2AError): A2AError {
  genuine.add(refusal);
  return refusal;
}

export const isGenuine = (refusal: unknown) => genuine.has(refusal as object);

/** One way to authenticate. The card is derived from these, so it declares exactly what is enforced. */
export interface Verifier {
  /** The scheme's key on the card. */
  readonly name: string;
  readonly scheme: SecurityScheme;
  /** For WWW-Authenticate. */
  readonly challenge?: string;
  /** The header that carries its credentials, in lower case. */
  readonly header?: string;
  /** The OAuth provider at which a user can sign in. */
  readonly issuer?: string;
  /** For the log, after a refusal. It holds values of the configuration, so the caller does not get it. */
  explain?(credentials: Credentials): Mismatch | undefined;
  /** Returns nothing if the request has no credentials that this verifier knows. Throws if they are invalid. */
  verify(credentials: Credentials): Caller | undefined | Promise<Caller | undefined>;
}

export const BEARER_CHALLENGE = 'Bearer realm="a2a"';

export function bearerToken(credentials: Credentials): string | undefined {
  return /^bearer +(\S+)$/i.exec(credentials.header('authorization') ?? '')?.[1];
}

export function callerNamed(scheme: string, id: string, scopes: string[] = []): Caller {
  return Object.freeze({ id, scheme, scopes: Object.freeze([...scopes]), claims: Object.freeze({}) });
}
