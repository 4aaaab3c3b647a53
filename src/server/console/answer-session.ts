import { jsonRpcBinding } from '../../bindings/jsonrpc/server.ts';
import type { AgentEntry, SessionAnswer, SignInMethod } from '../../console/api.ts';
import { hasReason } from '../../protocol/errors.ts';
import { CARD_PATH } from '../../protocol/read-card.ts';
import { hasScopes } from '../../protocol/scopes.ts';
import type { Caller } from '../../protocol/service.ts';
import { IMPLIED_VERSION } from '../../protocol/version-names.ts';
import { PROTOCOLS, protocolOf } from '../../protocol/versions.ts';
import { METRICS_SCOPE } from '../access/authorization.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import { callerOf, jsonReply } from '../http/requests.ts';
import type { ServerServices } from '../services/services.ts';
import { isOperator } from './requests.ts';

/** The schemes of the cards that a person can type a secret for. */
export function signInMethods({ access }: ServerServices): SignInMethod[] {
  const methods = Object.values(access.authenticator.schemes([]) ?? {}).flatMap(
    ({
      apiKeySecurityScheme: key,
      httpAuthSecurityScheme: http,
      mtlsSecurityScheme: mtls,
    }): SignInMethod | [] => {
      if (key) return key.location === 'header' ? { kind: 'apiKey', header: key.name } : [];
      return mtls ? [] : { kind: http?.scheme.toLowerCase() === 'basic' ? 'basic' : 'bearer' };
    },
  );
  return [...new Map(methods.map((method) => [JSON.stringify(method), method])).values()];
}

/** Without authentication the checker can do nothing that its user could not. */
export function mayCheck(services: ServerServices, caller: Caller): boolean {
  return isOperator(caller) || !services.access.authenticator.enabled;
}

/** As in the catalogue, except that an operator is shown them all. */
function agentsFor({ endpoints, settings }: ServerServices, caller: Caller): AgentEntry[] {
  const { version, hasTenants } =
    PROTOCOLS.find((one) => settings.versions.includes(one.version)) ?? protocolOf(IMPLIED_VERSION);
  const tenants = [undefined, ...(hasTenants ? Object.keys(settings.tenants) : [])];
  return [...endpoints.values()].flatMap((endpoint) =>
    tenants
      .filter(
        (tenant) =>
          isOperator(caller) ||
          (hasScopes(caller, endpoint.scopesFor(tenant)) &&
            endpoint.skillsFor({ caller, tenant }).length > 0),
      )
      .map((tenant) => ({
        id: endpoint.id,
        name: endpoint.profile.name,
        tenant,
        version,
        cardPath: `${endpoint.path}${tenant ? `/tenants/${tenant}` : ''}${CARD_PATH}`,
        rpcPath: endpoint.path + jsonRpcBinding.path,
      })),
  );
}

export async function answerSession(services: ServerServices, http: Exchange): Promise<HttpReply> {
  const caller = await callerOf(services, http).catch((error) =>
    hasReason(error, 'UNAUTHENTICATED') ? undefined : Promise.reject(error),
  );
  if (!caller) return jsonReply({ signIn: signInMethods(services) } satisfies SessionAnswer);
  const operate = isOperator(caller);
  const may = {
    operate,
    seeCalls: operate || hasScopes(caller, [METRICS_SCOPE]),
    check: mayCheck(services, caller),
  };
  return jsonReply({
    session: { caller: caller.id, may, agents: agentsFor(services, caller) },
  } satisfies SessionAnswer);
}
