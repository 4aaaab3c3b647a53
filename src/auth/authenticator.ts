import type { AgentCard } from '../protocol/card-types.ts';
import { A2AError } from '../protocol/errors.ts';
import type { Caller } from '../protocol/service.ts';
import { parseHttpUrl } from '../support/urls.ts';
import { type Credentials, callerNamed, type Mismatch, type Verifier } from './verifier.ts';

const ANONYMOUS = callerNamed('none', 'anonymous');

/** A caller is accepted if any one verifier accepts it. With no verifier, everyone is the same anonymous caller. */
export class Authenticator {
  readonly #verifiers: Verifier[];
  /** For WWW-Authenticate. */
  readonly challenge: string;

  constructor(verifiers: Verifier[]) {
    this.#verifiers = verifiers;
    this.challenge = [...new Set(verifiers.flatMap(({ challenge }) => challenge ?? []))].join(', ');
  }

  get enabled(): boolean {
    return this.#verifiers.length > 0;
  }

  /** The OAuth providers at which a user can sign in. */
  get issuers(): string[] {
    return [...new Set(this.#verifiers.flatMap(({ issuer = '' }) => (parseHttpUrl(issuer) ? issuer : [])))];
  }

  hasCredentials(credentials: Credentials): boolean {
    return this.#verifiers.some(({ header }) => header && credentials.header(header) !== undefined);
  }

  /** What each issuer's configuration has against a token. It is empty if one of them has nothing against it. */
  explain(credentials: Credentials): Mismatch[] {
    const found = this.#verifiers.flatMap(({ explain }) => (explain ? [explain(credentials)] : []));
    return found.every((mismatch) => mismatch !== undefined) ? found : [];
  }

  /** The card's schemes. An OAuth flow lists `scopes`. */
  schemes(scopes: string[]): AgentCard['securitySchemes'] {
    if (!this.enabled) return undefined;
    const schemes = structuredClone(
      Object.fromEntries(this.#verifiers.map(({ name, scheme }) => [name, scheme])),
    );
    for (const flow of Object.values(schemes).flatMap((scheme) =>
      Object.values(scheme.oauth2SecurityScheme?.flows ?? {}),
    )) {
      flow.scopes = { ...Object.fromEntries(scopes.map((scope) => [scope, scope])), ...flow.scopes };
    }
    return schemes;
  }

  /** The card's requirements: any one scheme is enough, with these scopes. */
  requirements(scopes: string[]): AgentCard['securityRequirements'] {
    return this.enabled
      ? this.#verifiers.map(({ name }) => ({ schemes: { [name]: { list: scopes } } }))
      : undefined;
  }

  async authenticate(credentials: Credentials): Promise<Caller> {
    if (!this.enabled) return ANONYMOUS;
    let refusal: unknown;
    for (const verifier of this.#verifiers) {
      try {
        const caller = await verifier.verify(credentials);
        if (caller) return caller;
      } catch (error) {
        refusal ??= error;
      }
    }
    const gave = this.hasCredentials(credentials);
    const names = this.#verifiers.map(({ name }) => name).join(' or ');
    throw (
      refusal ??
      new A2AError(
        'UNAUTHENTICATED',
        `${gave ? 'The credentials were refused' : 'The request has no credentials'}. The agent takes: ${names}`,
      )
    );
  }
}
