import { isDeepStrictEqual } from 'node:util';
import { setUpAccess } from '../access/access.ts';
import { checkAgents, namesAndScopes, remoteAgent, type ServedAgent } from '../agents/served-agents.ts';
import { readOptions, reloadSchema, type SharedOptions } from '../options/options.ts';
import type { ServerServices } from './services.ts';

export type ReloadOptions = Pick<SharedOptions, 'auth' | 'rules' | 'agents'>;

const kindOf = (auth: ServerServices['settings']['auth']) =>
  auth === undefined ? 'a generated token' : auth === 'none' ? auth : 'verifiers';
const caFileOf = (auth: ServerServices['settings']['auth']) =>
  auth === 'none' ? undefined : auth?.mtls?.caFile;

/** Applies all the options or none. Removing `auth` or `rules` is refused, since a truncated file would then open the server. */
export async function reload(services: ServerServices, options: ReloadOptions): Promise<void> {
  const {
    auth,
    rules,
    agents: entries = {},
  } = readOptions(reloadSchema, { auth: options.auth, rules: options.rules, agents: options.agents });
  const { settings, log, store, generatedToken: generated } = services;
  if (kindOf(auth) !== kindOf(settings.auth))
    throw new TypeError(`A change of auth from ${kindOf(settings.auth)} to ${kindOf(auth)} needs a restart`);
  if (caFileOf(auth) !== caFileOf(settings.auth))
    throw new TypeError('A change of auth.mtls.caFile needs a restart');
  if (services.access.authorizer.rules && !rules)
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
    await setUpAccess({ auth, rules, tenants: settings.tenants }, namesAndScopes(agents), {
      generated,
      log,
      store,
    }),
  );
  log.info({ rules: rules?.length, agents: agents.length }, 'reloaded');
}
