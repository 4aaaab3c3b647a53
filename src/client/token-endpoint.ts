/** An OAuth provider's token endpoint: finding it (RFC 8414), and asking it for a token (RFC 6749). */
import { peerError } from '../bindings/peer-error.ts';
import { readText } from '../bindings/read-body.ts';
import type { HttpRequest, SendHttp } from '../bindings/transport.ts';
import { A2AError, isRetryable, quote } from '../protocol/errors.ts';
import { isRecord, parseJson, scalarText } from '../support/json.ts';
import { describeUrl, parseHttpUrl, requireHttpUrl } from '../support/urls.ts';

const MAX_ANSWER_LENGTH = 1024 * 1024;

/** Types that need a proof, or are no access token. Providers have many names for a bearer token, such as `BearerToken`. */
const NOT_BEARER = /^(dpop|pop|mac|n_a)$/i;

/** Every provider must take the first, but some tie each client to one of them. */
const AUTH_METHODS = ['client_secret_basic', 'client_secret_post'] as const;
type AuthMethod = (typeof AUTH_METHODS)[number];

export interface TokenEndpoint {
  readonly url: URL;
  /** The ways to present a client's secret, in the order in which they are tried. */
  authMethods: readonly AuthMethod[];
}

export interface TokenRequest {
  clientId: string;
  clientSecret: string;
  grantType: string;
  /** The grant's own fields, such as `scope`. Empty ones are left out. */
  parameters: Record<string, string | undefined>;
}

export interface Token {
  accessToken: string;
  /** Absent if the provider does not say. */
  expiresInSeconds: number | undefined;
}

export function basicAuthorization(user: string, password: string): string {
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
}

async function exchange(request: HttpRequest, send: SendHttp) {
  const response = await send({ ...request, headers: { ...request.headers, accept: 'application/json' } });
  const body = parseJson(await readText(response.chunks, MAX_ANSWER_LENGTH));
  return { response, body: isRecord(body) ? body : {} };
}

type Answer = Awaited<ReturnType<typeof exchange>>;

/** A provider that is down or busy has not refused the client. */
function failure(what: string, { response, body }: Answer): A2AError {
  const said = [body.error, body.error_description].map(scalarText).filter(Boolean).join(': ');
  const byStatus = peerError(undefined, response);
  return new A2AError(
    response.status >= 500 || isRetryable(byStatus) ? 'UNAVAILABLE' : 'UNAUTHENTICATED',
    `${describeUrl(response.url)} ${what}: ${said ? quote(said) : `HTTP status ${response.status}`}`,
    { retryAfterSeconds: byStatus.retryAfterSeconds },
  );
}

/** OpenID Connect puts its name after the issuer's path, and RFC 8414 before it. */
function metadataUrlsOf({ origin, pathname }: URL): string[] {
  const path = pathname.replace(/\/$/, '');
  return [
    `${origin}${path}/.well-known/openid-configuration`,
    `${origin}/.well-known/oauth-authorization-server${path}`,
  ];
}

function endpointIn(metadata: Record<string, unknown>, url: URL, source: string): TokenEndpoint {
  if (source.startsWith('https:') && url.protocol !== 'https:')
    throw new A2AError('UNTRUSTED_ORIGIN', `${describeUrl(source)} names a token endpoint that has no TLS`);
  const listed = [metadata.token_endpoint_auth_methods_supported].flat();
  const authMethods = AUTH_METHODS.filter((method) => listed.includes(method));
  return { url, authMethods: authMethods.length > 0 ? authMethods : AUTH_METHODS };
}

/** `send` must add no credentials of its own. */
export async function findTokenEndpoint(
  provider: { tokenUrl: string } | { issuer: string } | { metadataUrl: string },
  send: SendHttp,
): Promise<TokenEndpoint> {
  if ('tokenUrl' in provider) return { url: requireHttpUrl(provider.tokenUrl), authMethods: AUTH_METHODS };
  const issuer = 'issuer' in provider ? requireHttpUrl(provider.issuer) : undefined;
  const sources = 'issuer' in provider ? metadataUrlsOf(issuer as URL) : [provider.metadataUrl];
  let problem: A2AError | undefined;
  for (const source of sources) {
    const answer = await exchange({ method: 'GET', url: source }, send);
    const url = parseHttpUrl(scalarText(answer.body.token_endpoint));
    const named = scalarText(answer.body.issuer);
    // Only the origins must agree, since Entra answers for a tenant's name with the issuer that has its id.
    if (url && issuer && named && parseHttpUrl(named)?.origin !== issuer.origin)
      throw new A2AError(
        'UNTRUSTED_ORIGIN',
        `The provider at ${describeUrl(issuer)} calls itself ${quote(named)}. Give that as the issuer, or give the token URL`,
      );
    if (url) return endpointIn(answer.body, url, source);
    if (!isRetryable(problem)) problem = failure('names no token endpoint', answer);
  }
  throw problem;
}

function requestFor(url: URL, method: AuthMethod, request: TokenRequest): HttpRequest {
  const { clientId, clientSecret, grantType, parameters } = request;
  const inBody = method === 'client_secret_post';
  const fields = {
    grant_type: grantType,
    ...parameters,
    ...(inBody && { client_id: clientId, client_secret: clientSecret }),
  };
  return {
    method: 'POST',
    url: url.href,
    headers: {
      'content-type': 'application/x-www-form-urlencoded',
      ...(!inBody && {
        authorization: basicAuthorization(encodeURIComponent(clientId), encodeURIComponent(clientSecret)),
      }),
    },
    body: String(
      new URLSearchParams(Object.entries(fields).flatMap(([name, value]) => (value ? [[name, value]] : []))),
    ),
    followRedirects: false,
  };
}

function tokenIn({ response, body }: Answer): Token {
  const type = scalarText(body.token_type);
  if (NOT_BEARER.test(type))
    throw new A2AError(
      'UNAUTHENTICATED',
      `${describeUrl(response.url)} gave a token of the type ${quote(type)}, and only bearer tokens can be used`,
    );
  const seconds = Number.parseFloat(scalarText(body.expires_in));
  return { accessToken: body.access_token as string, expiresInSeconds: seconds >= 0 ? seconds : undefined };
}

/** Asks for a bearer token by any grant. The endpoint remembers how the provider took the secret. */
export async function requestToken(
  endpoint: TokenEndpoint,
  request: TokenRequest,
  send: SendHttp,
): Promise<Token> {
  let refusal: A2AError | undefined;
  for (const method of endpoint.authMethods) {
    const answer = await exchange(requestFor(endpoint.url, method, request), send);
    const { response, body } = answer;
    if (typeof body.access_token === 'string' && body.access_token) {
      endpoint.authMethods = [method];
      return tokenIn(answer);
    }
    const error = failure('gave no token', answer);
    const mayBeMethod =
      response.status === 401 || body.error === 'invalid_client' || body.error === 'invalid_request';
    if (!mayBeMethod) throw error;
    refusal ??= error;
  }
  throw refusal;
}
