/** How an MCP host finds where to sign in (RFC 9728). */
import { BEARER_CHALLENGE, bearerToken } from '../../auth/verifier.ts';
import { A2AError, infoOf } from '../../protocol/errors.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import { jsonReply } from '../http/replies.ts';
import type { ServerServices } from '../services/services.ts';

export const RESOURCE_METADATA_PATH = '/.well-known/oauth-protected-resource';

/** The scopes that the public cards show. */
function publicScopes({ endpoints, settings }: ServerServices): string[] {
  const needs = [...endpoints.values()].flatMap(({ scopes, definition }) => [
    { scopes },
    ...(definition?.skills ?? []),
  ]);
  return [...new Set([...needs, ...Object.values(settings.tenants)].flatMap(({ scopes = [] }) => scopes))];
}

export function getResourceMetadata(services: ServerServices, http: Exchange): HttpReply {
  const { issuers } = services.access.authenticator;
  if (issuers.length === 0)
    throw new A2AError(
      'METHOD_NOT_FOUND',
      'This server has no OAuth provider. Give the host a token in a header',
    );
  const scopes = publicScopes(services);
  return jsonReply({
    resource: `${http.serverUrl}/mcp`,
    authorization_servers: issuers,
    bearer_methods_supported: ['header'],
    ...(scopes.length > 0 && { scopes_supported: scopes }),
  });
}

/** The WWW-Authenticate header that starts a sign-in, or asks for one with more scopes. `held` are the token's. */
export function signInChallenge(
  services: ServerServices,
  http: Exchange,
  error: A2AError,
  held: readonly string[] = [],
): string | undefined {
  const { issuers, challenge } = services.access.authenticator;
  const missing = infoOf(error, 'missingScope');
  if (issuers.length === 0 || (!missing && error.reason !== 'UNAUTHENTICATED')) return undefined;
  const bearer = `${BEARER_CHALLENGE}, resource_metadata="${http.serverUrl}${RESOURCE_METADATA_PATH}/mcp"`;
  if (missing) {
    // Some hosts ask for exactly these, and would lose the scopes that they have.
    const scope = [...publicScopes(services).filter((one) => held.includes(one)), missing].join(' ');
    return `${bearer}, error="insufficient_scope", scope="${scope}"`;
  }
  const invalid = bearerToken(http) === undefined ? '' : ', error="invalid_token"';
  // Hosts read only the first challenge.
  const others = challenge.replace(BEARER_CHALLENGE, '').split(', ').filter(Boolean);
  return [bearer + invalid, ...others].join(', ');
}
