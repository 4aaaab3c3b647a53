import type { SendHttp } from '../bindings/transport.ts';
import type { AgentCard } from '../protocol/card-types.ts';
import type { A2AError } from '../protocol/errors.ts';
import { requireHttpUrl } from './addresses.ts';
import { basicAuthorization, ClientCredentials } from './client-credentials.ts';
import type { ConnectOptions } from './options.ts';
import { type Choice, chooseCredentials, kindsGiven } from './requirements.ts';

export interface Proof {
  headers: Record<string, string>;
  query?: [name: string, value: string];
}

/** The platform's own complaint about a bad header would quote the secret. */
function headerSafe(secret: string, what: string): string {
  if (/^[ -~]*$/.test(secret.trim())) return secret.trim();
  throw new TypeError(`${what} must be printable ASCII on one line`);
}

/** The user's secrets, and the origins that may see them. */
export class Credentials {
  readonly #options: ConnectOptions;
  readonly #trusted: Set<string>;
  readonly #choices: Choice[];
  readonly #tokens: ClientCredentials | undefined;

  /** `origins` are those that the user chose. Once the card is known, it says which credentials go, and where. */
  constructor(options: ConnectOptions, origins: string[], known?: { card: AgentCard; sendBare: SendHttp }) {
    const named = (options.trustedOrigins ?? []).map((origin) => requireHttpUrl(origin).origin);
    this.#options = options;
    this.#trusted = new Set([...origins, ...named]);
    this.#choices = chooseCredentials(kindsGiven(options), known?.card);
    const oauth = this.#choices.find(({ kind }) => kind === 'oauth');
    this.#tokens =
      oauth &&
      options.oauth &&
      known &&
      new ClientCredentials(options.oauth, oauth, known.sendBare, (url) => this.trusts(url));
  }

  trusts(url: URL): boolean {
    return this.#trusted.has(url.origin);
  }

  /** Whether a request to this address would have to go without them. */
  withheldFrom(url: URL): boolean {
    return (
      kindsGiven(this.#options).length + Object.keys(this.#options.headers ?? {}).length > 0 &&
      !this.trusts(url)
    );
  }

  /** After a refusal. Returns whether another try would have a new token. */
  renewAfter(error: A2AError): boolean {
    return this.#tokens?.renewAfter(error) ?? false;
  }

  async proofFor(url: URL): Promise<Proof> {
    const proof: Proof = { headers: {} };
    if (!this.trusts(url)) return proof;
    for (const choice of this.#choices) await this.#add(choice, proof);
    for (const [name, value] of Object.entries(this.#options.headers ?? {})) {
      proof.headers[name.toLowerCase()] = headerSafe(value, `The header ${name}`);
    }
    return proof;
  }

  async #add({ kind, scheme }: Choice, proof: Proof): Promise<void> {
    const { bearer, basic, apiKey } = this.#options;
    if (kind === 'basic' && basic)
      proof.headers.authorization = basicAuthorization(basic.username, basic.password);
    if (kind === 'bearer' || kind === 'oauth') {
      const token = await (kind === 'oauth'
        ? this.#tokens?.token()
        : typeof bearer === 'function'
          ? bearer()
          : bearer);
      if (token) proof.headers.authorization = `Bearer ${headerSafe(token, 'bearer')}`;
    }
    if (kind === 'apiKey' && apiKey) {
      const key = headerSafe(apiKey, 'apiKey');
      const { location, name } = scheme?.apiKeySecurityScheme ?? { location: 'header', name: 'X-API-Key' };
      if (location === 'query') proof.query = [name, key];
      else if (location === 'cookie') proof.headers.cookie = `${name}=${key}`;
      else proof.headers[name.toLowerCase()] = key;
    }
  }
}
