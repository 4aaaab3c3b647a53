import { isDeepStrictEqual } from 'node:util';
import { setUpAccess } from '../access/access.ts';
import { checkAgents, remoteAgent, type ServedAgent } from '../agents/served-agents.ts';
import { readOptions, reloadSchema, type SharedOptions } from '../options/options.ts';
import type { ServerServices } from './services.ts';

export type ReloadOptions = Pick<SharedOptions, 'auth' | 'rules' | 'agents'>;

const kindOf = (auth: ServerServices['settings']['auth']) =>
  auth === undefined ? 'a generated token' : auth === 'none' ? auth : 'verifiers';
const authorityOf = (auth: ServerServices['settings']['auth']) =>
  auth === 'none' ? undefined : auth?.mtls?.caFile;

/** Nothing changes unless all of it is good. A file that has lost its end must not open the server to all. */
export async function reload(services: ServerServices, options: ReloadOptions): Promise<void> {
  const {
    auth,
    rules,
    agents: entries = {},
  } = readOptions(reloadSchema, { auth: options.auth, rules: options.rules, agents: options.agents });
  const { settings, log, generatedToken: generated } = services;
  if (kindOf(auth) !== kindOf(settings.auth))
    throw new TypeError(`A change of auth from ${kindOf(settings.auth)} to ${kindOf(auth)} needs a restart`);
  if (authorityOf(auth) !== authorityOf(settings.auth))
    throw new TypeError('A change of auth.mtls.caFile needs a restart');
  if (services.access.rules && !rules)
    throw new TypeError('The rules are missing. To let every caller in, write "- allow: true", or restart');

  const fixed = services.agents.filter((served) => 'agent' in served || served.path === '');
  const localsIn = (all: object) =>
    Object.entries(all).flatMap(([name, entry]) =>
      'url' in entry ? [] : [[name, entry.module, entry.scopes]],
    );
  if (!isDeepStrictEqual(localsIn(entries), localsIn(settings.agents ?? {})))
    throw new TypeError('A change to the agents that run here needs a restart');
  const agents: ServedAgent[] = [...fixed];
  for (const [name, entry] of Object.entries(entries))
    if ('url' in entry) agents.push(await remoteAgent(name, entry));
  services.replace(
    checkAgents(agents),
    await setUpAccess({ auth, rules, tenants: settings.tenants }, agents, { generated, log }),
  );
  log.info({ rules: rules?.length, agents: agents.length }, 'reloaded');
}
