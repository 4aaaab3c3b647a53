import { readText } from '../bindings/read-body.ts';
import type { HttpRequest, SendHttp } from '../bindings/transport.ts';
import { A2AError, infoOf, quote } from '../protocol/errors.ts';
import { isRecord, parseJson, scalarText } from '../support/json.ts';
import { describeUrl, parseHttpUrl, requireHttpUrl } from '../support/urls.ts';
import type { OAuthOptions } from './options.ts';
import type { CredentialChoice } from './requirements.ts';

const MAX_ANSWER_LENGTH = 1024 * 1024;

/** For a provider that does not say how long its tokens last. */
const ASSUMED_SECONDS = 300;

export function basicAuthorization(user: string, password: string): string {
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
}

/** Gets tokens by OAuth's client-credentials grant, and a new one shortly before each expires. */
export class ClientCredentials {
  readonly #options: OAuthOptions;
  readonly #choice: CredentialChoice;
  readonly #send: SendHttp;
  readonly #isTrusted: (url: URL) => boolean;
  /** Only scopes that the card's skills declare are ever added. */
  readonly #offered: Set<string>;
  #scopes: string[];
  #tokenUrl: URL | undefined;
  #current: { token: string; freshUntil: number } | undefined;
  #fetching: Promise<string> | undefined;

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
    const missing = this.#options.scopes ? [] : (infoOf(error, 'missingScope')?.split(' ') ?? []);
    const wanted = missing.filter((scope) => this.#offered.has(scope) && !this.#scopes.includes(scope));
    if (error.reason !== 'UNAUTHENTICATED' && wanted.length === 0) return false;
    this.#scopes = [...this.#scopes, ...wanted];
    this.#current = undefined;
    return true;
  }

  async #json(request: HttpRequest) {
    const { status, chunks } = await this.#send(request);
    const body = parseJson(await readText(chunks, MAX_ANSWER_LENGTH));
    return { status, body: isRecord(body) ? body : {} };
  }

  /** The secret goes where the user said, or where the card says if that origin is trusted. */
  async #findTokenUrl(): Promise<URL> {
    const { tokenUrl, issuer } = this.#options;
    if (tokenUrl) return requireHttpUrl(tokenUrl);
    const { oauth2SecurityScheme: oauth, openIdConnectSecurityScheme: oidc } = this.#choice.scheme ?? {};
    const direct = issuer ? undefined : oauth?.flows.clientCredentials?.tokenUrl;
    const metadataUrl = issuer
      ? `${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`
      : (oidc?.openIdConnectUrl ?? oauth?.oauth2MetadataUrl);
    const named = parseHttpUrl(direct ?? metadataUrl ?? '');
    if (!named)
      throw new A2AError(
        'UNAUTHENTICATED',
        'The card does not say where to get a token. Give oauth.tokenUrl or oauth.issuer',
      );
    if (!issuer && !this.#isTrusted(named)) {
      throw new A2AError(
        'UNTRUSTED_ORIGIN',
        `The card gets its tokens from ${named.origin}. The client secret goes there only if that is oauth.issuer or among the trusted origins`,
      );
    }
    if (direct) return named;
    const { body } = await this.#json({ method: 'GET', url: named.href });
    const found = parseHttpUrl(scalarText(body.token_endpoint));
    if (found) return found;
    throw new A2AError('UNAUTHENTICATED', `${describeUrl(named)} names no token endpoint`);
  }

  async #fetch(): Promise<string> {
    this.#tokenUrl ??= await this.#findTokenUrl();
    const { clientId, clientSecret, parameters } = this.#options;
    const scopes = this.#scopes;
    const askedAt = Date.now();
    const { status, body } = await this.#json({
      method: 'POST',
      url: this.#tokenUrl.href,
      headers: {
        accept: 'application/json',
        authorization: basicAuthorization(encodeURIComponent(clientId), encodeURIComponent(clientSecret)),
        'content-type': 'application/x-www-form-urlencoded',
      },
      body: String(
        new URLSearchParams({
          grant_type: 'client_credentials',
          ...(scopes.length > 0 && { scope: scopes.join(' ') }),
          ...parameters,
        }),
      ),
      followRedirects: false,
    });
    if (typeof body.access_token !== 'string') {
      const why = body.error
        ? quote([body.error, body.error_description].filter(Boolean).join(': '))
        : `HTTP status ${status}`;
      // A scope that the provider refuses must not break the calls that do not need it.
      this.#scopes = this.#options.scopes ?? this.#choice.scopes ?? [];
      throw new A2AError(
        status >= 500 ? 'UNAVAILABLE' : 'UNAUTHENTICATED',
        `${describeUrl(this.#tokenUrl)} gave no token: ${why}`,
      );
    }
    const seconds = Number(scalarText(body.expires_in)) || ASSUMED_SECONDS;
    this.#current = {
      token: body.access_token,
      freshUntil: askedAt + (seconds - Math.min(seconds / 2, 30)) * 1000,
    };
    return body.access_token;
  }
}
