import type { Authenticator } from '../auth/authenticator.ts';
import type { AgentCard, AgentInterface } from '../protocol/card-types.ts';
import { throughJson } from '../protocol/json.ts';
import { hasScopes } from '../protocol/scopes.ts';
import type { Caller } from '../protocol/service.ts';
import type { Agent } from '../runtime/define-agent.ts';

export interface CardSources {
  agent: Agent;
  authenticator: Authenticator;
  interfaces: AgentInterface[];
  /** What every call needs. */
  scopes: string[];
  push: boolean;
  /** Makes it the extended card, as this caller sees it. */
  caller?: Caller;
}

const unlessEmpty = <Item>(list: Item[] | undefined) => (list?.length ? list : undefined);

/** Nothing on the card is declared by hand, so it cannot promise what the server does not do. */
export function deriveCard({
  agent,
  authenticator,
  interfaces,
  scopes,
  push,
  caller,
}: CardSources): AgentCard {
  const skills = [
    ...agent.skills,
    ...agent.extendedSkills.filter((skill) => caller && hasScopes(caller, skill.scopes)),
  ];
  return throughJson({
    name: agent.name,
    description: agent.description,
    version: agent.version,
    supportedInterfaces: interfaces,
    provider: agent.provider,
    documentationUrl: agent.documentationUrl,
    iconUrl: agent.iconUrl,
    capabilities: {
      streaming: true,
      pushNotifications: push,
      extendedAgentCard: authenticator.enabled,
      extensions: unlessEmpty(agent.extensions),
    },
    securitySchemes: authenticator.schemes([...scopes, ...skills.flatMap((skill) => skill.scopes ?? [])]),
    securityRequirements: authenticator.requirements(scopes),
    defaultInputModes: agent.inputModes,
    defaultOutputModes: agent.outputModes,
    skills: skills.map(({ run: _run, scopes: own = [], examples, ...skill }) => ({
      ...skill,
      examples: unlessEmpty(examples),
      securityRequirements:
        own.length > 0 ? authenticator.requirements([...new Set([...scopes, ...own])]) : undefined,
    })),
  });
}
