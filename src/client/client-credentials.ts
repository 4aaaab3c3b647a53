import type { SendHttp } from '../bindings/transport.ts';
import { A2AError, infoOf } from '../protocol/errors.ts';
import { parseHttpUrl } from '../support/urls.ts';
import type { OAuthOptions } from './options.ts';
import type { CredentialChoice } from './requirements.ts';
import { findTokenEndpoint, requestToken, type TokenEndpoint } from './token-endpoint.ts';

/** For a provider that does not say how long its tokens last. */
const ASSUMED_SECONDS = 300;

/** Gets tokens by OAuth's client-credentials grant, and a new one shortly before each expires. */
export class ClientCredentials {
  readonly #options: OAuthOptions;
  readonly #choice: CredentialChoice;
  readonly #send: SendHttp;
  readonly #isTrusted: (url: URL) => boolean;
  /** Only scopes that the card's skills declare are ever added. */
  readonly #offered: Set<string>;
  #scopes: string[];
  #endpoint: TokenEndpoint | undefined;
  #current: { token: string; freshUntil: number } | undefined;
  #fetching: Promise<string> | undefined;
  /** The provider's last refusal. Asking again at once would not help. */
  #refusal: unknown;

  /** `send` must add no credentials of its own. */
  constructor(
    options: OAuthOptions,
    choice: CredentialChoice,
    send: SendHttp,
    isTrusted: (url: URL) => boolean,
  ) {
    this.#options = options;
    this.#choice = choice;
    this.#scopes = options.scopes ?? choice.scopes ?? [];
    this.#offered = new Set(choice.skillScopes);
    this.#send = send;
    this.#isTrusted = isTrusted;
  }

  async token(): Promise<string> {
    if (this.#current && Date.now() < this.#current.freshUntil) return this.#current.token;
    this.#fetching ??= this.#fetch().finally(() => {
      this.#fetching = undefined;
    });
    return this.#fetching;
  }

  /** Called after a refusal. Returns whether a new token might be accepted: a fresh one, or one with the missing scope. */
  renewAfter(error: A2AError): boolean {
    if (error === this.#refusal) return false;
    const missing = this.#options.scopes ? [] : (infoOf(error, 'missingScope')?.split(' ') ?? []);
    const wanted = missing.filter((scope) => this.#offered.has(scope) && !this.#scopes.includes(scope));
    if (error.reason !== 'UNAUTHENTICATED' && wanted.length === 0) return false;
    this.#scopes = [...this.#scopes, ...wanted];
    this.#current = undefined;
    return true;
  }

  /** The secret goes where the user said, or where the card says if that origin is trusted. */
  #provider() {
    const { tokenUrl, issuer } = this.#options;
    if (tokenUrl) return { tokenUrl };
    if (issuer) return { issuer };
    const { oauth2SecurityScheme: oauth, openIdConnectSecurityScheme: oidc } = this.#choice.scheme ?? {};
    const direct = oauth?.flows.clientCredentials?.tokenUrl;
    const named = parseHttpUrl(direct ?? oidc?.openIdConnectUrl ?? oauth?.oauth2MetadataUrl ?? '');
    if (!named)
      throw new A2AError(
        'UNAUTHENTICATED',
        'The card does not say where to get a token. Give oauth.tokenUrl or oauth.issuer',
      );
    if (!this.#isTrusted(named)) {
      throw new A2AError(
        'UNTRUSTED_ORIGIN',
        `The card gets its tokens from ${named.origin}. The client secret goes there only if that is oauth.issuer or among the trusted origins`,
      );
    }
    return direct ? { tokenUrl: named.href } : { metadataUrl: named.href };
  }

  async #fetch(): Promise<string> {
    this.#endpoint ??= await findTokenEndpoint(this.#provider(), this.#send);
    const { clientId, clientSecret, audience, resource } = this.#options;
    const parameters = { scope: this.#scopes.join(' '), audience, resource, ...this.#options.parameters };
    const askedAt = Date.now();
    const { accessToken, expiresInSeconds: seconds = ASSUMED_SECONDS } = await requestToken(
      this.#endpoint,
      { clientId, clientSecret, grantType: 'client_credentials', parameters },
      this.#send,
    ).catch((error) => {
      // A scope that the provider refuses must not break the calls that do not need it.
      this.#scopes = this.#options.scopes ?? this.#choice.scopes ?? [];
      this.#refusal = error;
      throw error;
    });
    this.#current = {
      token: accessToken,
      freshUntil: askedAt + (seconds - Math.min(seconds / 2, 30)) * 1000,
    };
    return accessToken;
  }
}
