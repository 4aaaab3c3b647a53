import { messageOf, quote } from '../protocol/errors.ts';
import type { AgentDefinition } from '../runtime/agent-types.ts';
import { type Agent, resolveAgent } from '../runtime/define-agent.ts';
import { loadAgent } from './load-agent.ts';
import type { Settings } from './options/options.ts';

export interface ServedAgent {
  agent: Agent;
  /** Below the server's address: empty, or `/agents/<id>`. */
  path: string;
}

/** The agent at the root, if there is one, and those of `agents`. `modules` are what their files may import. */
export async function resolveAgents(
  root: AgentDefinition | undefined,
  entries: Settings['agents'] = {},
  modules?: Record<string, object>,
): Promise<ServedAgent[]> {
  const served = root === undefined ? [] : [{ agent: resolveAgent(root), path: '' }];
  for (const [name, entry] of Object.entries(entries)) {
    try {
      const definition = entry.agent ?? (await loadAgent(entry.module as string, modules));
      const agent = resolveAgent(definition);
      const scopes = [...new Set([...agent.scopes, ...(entry.scopes ?? [])])];
      served.push({ agent: { ...agent, id: definition.id ?? name, scopes }, path: `/agents/${name}` });
    } catch (cause) {
      throw new TypeError(`agents.${name}: ${messageOf(cause)}`, { cause });
    }
  }
  if (served.length === 0)
    throw new TypeError('There is no agent to serve: give one, or list some under agents');
  const ids = served.map(({ agent }) => agent.id);
  const twice = ids.find((id, index) => ids.indexOf(id) !== index);
  if (twice !== undefined)
    throw new TypeError(`Two agents have the id ${quote(twice)}, and would share their tasks`);
  return served;
}

/** Every scope that an agent or one of its skills asks for. */
export function scopesOf({ scopes, skills, extendedSkills }: Agent): string[] {
  return [...new Set([...scopes, ...[...skills, ...extendedSkills].flatMap((skill) => skill.scopes ?? [])])];
}
