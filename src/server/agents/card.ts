import type { Profile } from '../../agent/define-agent.ts';
import type { Authenticator } from '../../auth/authenticator.ts';
import type { AgentCard, AgentExtension, AgentInterface } from '../../protocol/card-types.ts';
import { schemasExtension } from '../../protocol/schemas-extension.ts';
import { throughJson } from '../../support/json.ts';
import { allSkills } from '../access/rule-inputs.ts';

interface CardSources {
  profile: Profile;
  authenticator: Authenticator;
  interfaces: AgentInterface[];
  /** The scopes that every call needs. */
  scopes: string[];
  push: boolean;
  /** Whether the agent is one whose skills and questions may have schemas. */
  hasSchemas: boolean;
  files: AgentExtension | undefined;
  /** If given, the card is an extended card that lists the skills with these ids. */
  usableSkills?: string[];
}

const unlessEmpty = <Item>(list: Item[] | undefined) => (list?.length ? list : undefined);

/** Nothing on the card is declared by hand, so it cannot promise what the server does not do. */
export function deriveCard(sources: CardSources): AgentCard {
  const { profile: agent, authenticator, interfaces, scopes, push, usableSkills } = sources;
  const skills = usableSkills ? allSkills(agent).filter(({ id }) => usableSkills.includes(id)) : agent.skills;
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
      extensions: unlessEmpty([
        ...agent.extensions,
        ...(sources.hasSchemas ? [schemasExtension(skills)] : []),
        ...(sources.files ? [sources.files] : []),
      ]),
    },
    securitySchemes: authenticator.schemes([...scopes, ...skills.flatMap((skill) => skill.scopes ?? [])]),
    securityRequirements: authenticator.requirements(scopes),
    defaultInputModes: agent.inputModes,
    defaultOutputModes: agent.outputModes,
    skills: skills.map(
      ({
        run: _run,
        input: _input,
        output: _output,
        schemas: _schemas,
        scopes: own = [],
        examples,
        ...skill
      }) => ({
        ...skill,
        examples: unlessEmpty(examples),
        securityRequirements:
          own.length > 0 ? authenticator.requirements([...new Set([...scopes, ...own])]) : undefined,
      }),
    ),
  });
}
