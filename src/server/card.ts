import type { Authenticator } from '../auth/authenticator.ts';
import type { AgentCard, AgentInterface } from '../protocol/card-types.ts';
import { throughJson } from '../protocol/json.ts';
import type { Agent } from '../runtime/define-agent.ts';

export interface CardSources {
  agent: Agent;
  authenticator: Authenticator;
  /** What is listening at this base address. */
  interfacesAt(baseUrl: string): AgentInterface[];
}

/** Nothing on the card is declared by hand, so it cannot promise what the server does not do. */
export function deriveCard(sources: CardSources, baseUrl: string, edition: 'public' | 'extended'): AgentCard {
  const { agent, authenticator } = sources;
  const skills = edition === 'extended' ? [...agent.skills, ...agent.extendedSkills] : agent.skills;
  return throughJson({
    name: agent.name,
    description: agent.description,
    version: agent.version,
    supportedInterfaces: sources.interfacesAt(baseUrl),
    provider: agent.provider,
    documentationUrl: agent.documentationUrl,
    iconUrl: agent.iconUrl,
    capabilities: { streaming: true, pushNotifications: false, extendedAgentCard: authenticator.enabled },
    ...authenticator.declaration,
    defaultInputModes: agent.inputModes,
    defaultOutputModes: agent.outputModes,
    skills: skills.map(({ run: _run, examples, ...skill }) => ({
      ...skill,
      examples: examples?.length ? examples : undefined,
    })),
  });
}
