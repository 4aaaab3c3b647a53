import type { SendHttp } from '../bindings/transport.ts';
import type { AgentCard } from '../protocol/card-types.ts';
import type { A2AError } from '../protocol/errors.ts';
import { requireHttpUrl } from '../support/urls.ts';
import { ClientCredentials } from './client-credentials.ts';
import type { ConnectOptions } from './options.ts';
import { type CredentialChoice, chooseCredentials, kindsGiven } from './requirements.ts';
import { basicAuthorization } from './token-endpoint.ts';

export interface RequestAuth {
  headers: Record<string, string>;
  query?: [name: string, value: string];
}

/** The platform's own error for a bad header would quote the secret. */
function requireHeaderText(secret: string, what: string): string {
  if (/^[ -~]*$/.test(secret.trim())) return secret.trim();
  throw new TypeError(`${what} must be printable ASCII on one line`);
}

/** The user's secrets, and the origins that may see them. */
export class Credentials {
  readonly #options: ConnectOptions;
  readonly #trusted: Set<string>;
  readonly #choices: CredentialChoice[];
  readonly #tokens: ClientCredentials | undefined;

  /** `origins` are those that the user chose. Once the card is known, it says which credentials go, and where. */
  constructor(
    options: ConnectOptions,
    origins: string[],
    known?: { card: AgentCard; sendAnonymous: SendHttp },
  ) {
    const named = (options.trustedOrigins ?? []).map((origin) => requireHttpUrl(origin).origin);
    this.#options = options;
    this.#trusted = new Set([...origins, ...named]);
    this.#choices = chooseCredentials(kindsGiven(options), known?.card);
    const oauth = this.#choices.find(({ kind }) => kind === 'oauth');
    this.#tokens =
      oauth &&
      options.oauth &&
      known &&
      new ClientCredentials(options.oauth, oauth, known.sendAnonymous, (url) => this.trusts(url));
  }

  trusts(url: URL): boolean {
    return this.#trusted.has(url.origin);
  }

  /** Whether there are credentials that must not be sent to this address. */
  withheldFrom(url: URL): boolean {
    return (
      kindsGiven(this.#options).length + Object.keys(this.#options.headers ?? {}).length > 0 &&
      !this.trusts(url)
    );
  }

  /** Called after a refusal. Returns whether a retry would use a new token. */
  renewAfter(error: A2AError): boolean {
    return this.#tokens?.renewAfter(error) ?? false;
  }

  async authFor(url: URL): Promise<RequestAuth> {
    const auth: RequestAuth = { headers: {} };
    if (!this.trusts(url)) return auth;
    for (const choice of this.#choices) await this.#add(choice, auth);
    for (const [name, value] of Object.entries(this.#options.headers ?? {})) {
      auth.headers[name.toLowerCase()] = requireHeaderText(value, `The header ${name}`);
    }
    return auth;
  }

  async #add({ kind, scheme }: CredentialChoice, auth: RequestAuth): Promise<void> {
    const { bearer, basic, apiKey } = this.#options;
    if (kind === 'basic' && basic)
      auth.headers.authorization = basicAuthorization(basic.username, basic.password);
    if (kind === 'bearer' || kind === 'oauth') {
      const token = await (kind === 'oauth'
        ? this.#tokens?.token()
        : typeof bearer === 'function'
          ? bearer()
          : bearer);
      if (token) auth.headers.authorization = `Bearer ${requireHeaderText(token, 'bearer')}`;
    }
    if (kind === 'apiKey' && apiKey) {
      const key = requireHeaderText(apiKey, 'apiKey');
      const { location, name } = scheme?.apiKeySecurityScheme ?? { location: 'header', name: 'X-API-Key' };
      if (location === 'query') auth.query = [name, key];
      else if (location === 'cookie') auth.headers.cookie = `${name}=${key}`;
      else auth.headers[name.toLowerCase()] = key;
    }
  }
}
