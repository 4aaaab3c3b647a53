import type { Authenticator } from '../../auth/authenticator.ts';
import type { GeneratedToken } from '../../auth/generated-token.ts';
import { loadRules } from '../../auth/rules/load.ts';
import type { Caller } from '../../protocol/service.ts';
import type { TaskStore } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';
import type { Settings } from '../options/options.ts';
import { setUpAuthentication } from './authentication.ts';
import { Authorizer } from './authorizer.ts';
import { completeCaller, type NamedCaller } from './named-caller.ts';

/** A reload replaces all members together. */
export interface Access {
  readonly authenticator: Authenticator;
  readonly authorizer: Authorizer;
  /** For a caller that the application names. */
  completeCaller(named: NamedCaller): Caller;
}

/** Each agent's `scopes` include those of its skills. */
export async function setUpAccess(
  settings: Pick<Settings, 'auth' | 'rules' | 'tenants'>,
  agents: { name: string; scopes: string[] }[],
  { generated, log, store }: { generated: GeneratedToken | undefined; log: Log; store: TaskStore },
): Promise<Access> {
  const scopes = [
    ...agents.flatMap((agent) => agent.scopes),
    ...Object.values(settings.tenants).flatMap((tenant) => tenant.scopes ?? []),
  ];
  const rules = await loadRules(settings.rules);
  const served = agents.map(({ name }) => name);
  for (const [rule, { mentions }] of rules?.list.entries() ?? []) {
    const unserved = mentions.agents.filter((name) => !served.includes(name));
    if (unserved.length > 0)
      log.warn({ rule, agents: unserved, served }, 'a rule names an agent that is not served');
  }
  if (rules?.list.every(({ effect }) => effect === 'deny'))
    log.warn({}, 'no rule allows anything, so every call is denied');
  return {
    authenticator: setUpAuthentication(settings, [...new Set(scopes)], generated),
    authorizer: new Authorizer(rules, settings, store),
    // The holder of the generated token has every scope.
    completeCaller: (named) => completeCaller(settings.auth, generated ? { scopes, ...named } : named),
  };
}
