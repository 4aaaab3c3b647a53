import { jsonRpcBinding } from '../../bindings/jsonrpc/server.ts';
import { hasReason } from '../../protocol/errors.ts';
import { type Caller, ownerOf } from '../../protocol/service.ts';
import { IMPLIED_VERSION, STABLE_VERSIONS, VERSIONS } from '../../protocol/version-names.ts';
import { protocolOf } from '../../protocol/versions.ts';
import type { ConsoleContext } from './context.ts';
import type { AgentEntry, SessionAnswer, SignInMethod } from './types.ts';

/** The security schemes for which a person can type in a secret. */
export function signInMethods({ authenticator }: ConsoleContext): SignInMethod[] {
  const methods = Object.values(authenticator.schemes([]) ?? {}).flatMap(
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

/** The agents that the caller may use, or all of them for an operator. */
function agentsFor({ agents, settings, authorizer }: ConsoleContext, caller: Caller): AgentEntry[] {
  // A preview is used only if the server speaks nothing else.
  const spoken = [...STABLE_VERSIONS, ...VERSIONS].find((one) => settings.versions.includes(one));
  const { version, hasTenants } = protocolOf(spoken ?? IMPLIED_VERSION);
  const tenants = [undefined, ...(hasTenants ? Object.keys(settings.tenants) : [])];
  return agents.flatMap((agent) =>
    tenants
      .filter(
        (tenant) => authorizer.permissions(caller).operate || authorizer.mayUse({ caller, tenant }, agent),
      )
      .map((tenant) => ({
        id: agent.id,
        name: agent.profile.name,
        tenant,
        version,
        path: `${agent.path}${tenant ? `/tenants/${tenant}` : ''}`,
        rpcPath: agent.path + jsonRpcBinding.path,
      })),
  );
}

export async function getSession(context: ConsoleContext): Promise<SessionAnswer> {
  const caller = await context
    .authenticate()
    .catch((error) => (hasReason(error, 'UNAUTHENTICATED') ? undefined : Promise.reject(error)));
  if (!caller) return { signIn: signInMethods(context) };
  const may = context.authorizer.permissions(caller);
  const { id, scheme } = caller;
  return { session: { caller: id, owner: ownerOf(caller), scheme, may, agents: agentsFor(context, caller) } };
}
