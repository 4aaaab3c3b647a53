import type { AgentCard } from '../protocol/card-types.ts';
import { A2AError } from '../protocol/errors.ts';
import type { Caller } from '../protocol/service.ts';
import { type Credentials, callerNamed, type Verifier } from './verifier.ts';

const ANONYMOUS = callerNamed('none', 'anonymous');

/** Any one of its verifiers may vouch for a caller. With no verifier, everyone is the same anonymous caller. */
export class Authenticator {
  readonly #verifiers: Verifier[];
  /** For WWW-Authenticate. */
  readonly challenge: string;

  constructor(verifiers: Verifier[]) {
    this.#verifiers = verifiers;
    this.challenge = [...new Set(verifiers.map(({ challenge }) => challenge))].join(', ');
  }

  get enabled(): boolean {
    return this.#verifiers.length > 0;
  }

  /** The card's security fields. */
  get declaration(): Pick<AgentCard, 'securitySchemes' | 'securityRequirements'> {
    if (!this.enabled) return {};
    return {
      securitySchemes: Object.fromEntries(this.#verifiers.map(({ name, scheme }) => [name, scheme])),
      securityRequirements: this.#verifiers.map(({ name }) => ({ schemes: { [name]: { list: [] } } })),
    };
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
    const gave = this.#verifiers.some(({ header }) => header && credentials.header(header) !== undefined);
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
