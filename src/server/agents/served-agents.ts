import type { UpstreamSettings } from '../../adapters/gateway/upstream.ts';
import { type Agent, resolveAgent } from '../../agent/define-agent.ts';
import type { AgentDefinition } from '../../agent/types.ts';
import { messageOf, quote } from '../../protocol/errors.ts';
import type { Settings } from '../options/options.ts';
import { type UpstreamEntry, upstreamSettingsOf } from '../options/upstream.ts';
import { loadAgent } from './load-agent.ts';

interface ServedAgentBase {
  id: string;
  /** Its key under `agents`, or else its id. */
  name: string;
  /** Relative to the server's URL: empty, or `/agents/<name>`. */
  path: string;
  scopes: string[];
}

/** The gateway's code, and the client with it, is loaded only if there is an upstream. */
type ServedRemoteAgent = ServedAgentBase & {
  upstream: UpstreamSettings;
  gateway: typeof import('../../adapters/gateway/driver.ts');
};
export type ServedAgent = (ServedAgentBase & { agent: Agent }) | ServedRemoteAgent;

export async function remoteAgent(
  name: string,
  entry: UpstreamEntry,
  path = `/agents/${name}`,
): Promise<ServedRemoteAgent> {
  const gateway = await import('../../adapters/gateway/driver.ts');
  return { id: name, name, path, scopes: entry.scopes ?? [], upstream: upstreamSettingsOf(entry), gateway };
}

/** Throws if the list is empty or two agents have the same id. */
export function checkAgents(served: ServedAgent[]): ServedAgent[] {
  if (served.length === 0)
    throw new TypeError('There is no agent to serve: give one, or list some under agents');
  const ids = served.map(({ id }) => id);
  const duplicate = ids.find((id, index) => ids.indexOf(id) !== index);
  if (duplicate !== undefined)
    throw new TypeError(`Two agents have the id ${quote(duplicate)}, and would share their tasks`);
  return served;
}

/** The agent at the root, if there is one, and those of `agents`. `modules` are what their files may import. */
export async function resolveAgents(
  root: AgentDefinition | ServedRemoteAgent | undefined,
  entries: Settings['agents'] = {},
  modules?: Record<string, object>,
): Promise<ServedAgent[]> {
  const served: ServedAgent[] = [];
  if (root && 'gateway' in root) served.push(root);
  else if (root !== undefined) {
    const agent = resolveAgent(root);
    served.push({ agent, id: agent.id, name: agent.id, path: '', scopes: agent.scopes });
  }
  for (const [name, entry] of Object.entries(entries)) {
    try {
      if ('url' in entry) {
        served.push(await remoteAgent(name, entry));
        continue;
      }
      const definition = 'agent' in entry ? entry.agent : await loadAgent(entry.module, modules);
      const agent = { ...resolveAgent(definition), id: definition.id ?? name };
      const scopes = [...new Set([...agent.scopes, ...(entry.scopes ?? [])])];
      served.push({ agent, id: agent.id, name, path: `/agents/${name}`, scopes });
    } catch (cause) {
      throw new TypeError(`agents.${name}: ${messageOf(cause)}`, { cause });
    }
  }
  return checkAgents(served);
}

/** Every scope that an agent or one of its skills asks for. */
export function scopesOf(served: ServedAgent): string[] {
  const skills = 'agent' in served ? [...served.agent.skills, ...served.agent.extendedSkills] : [];
  return [...served.scopes, ...skills.flatMap((skill) => skill.scopes ?? [])];
}

export function namesAndScopes(agents: ServedAgent[]) {
  return agents.map((served) => ({ name: served.name, scopes: scopesOf(served) }));
}
