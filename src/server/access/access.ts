import type { Authenticator } from '../../auth/authenticator.ts';
import type { GeneratedToken } from '../../auth/generated-token.ts';
import { loadRules } from '../../auth/rules/load.ts';
import type { Rules } from '../../auth/rules/rules.ts';
import type { Log } from '../../support/log.ts';
import { type ServedAgent, scopesOf } from '../agents/served-agents.ts';
import type { Settings } from '../options/options.ts';
import { setUpAuthentication } from './authentication.ts';

/** Who gets in, and what they may do. It is replaced whole, so no call sees half of a reload. */
export interface Access {
  readonly authenticator: Authenticator;
  readonly rules: Rules | undefined;
}

export async function setUpAccess(
  settings: Pick<Settings, 'auth' | 'rules' | 'tenants'>,
  agents: ServedAgent[],
  { generated, log }: { generated: GeneratedToken | undefined; log: Log },
): Promise<Access> {
  const scopes = [
    ...agents.flatMap(scopesOf),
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
  return { authenticator: setUpAuthentication(settings, [...new Set(scopes)], generated), rules };
}
