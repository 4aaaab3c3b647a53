import type { Profile } from '../../agent/define-agent.ts';
import type { AgentCard, AgentSkill } from '../../protocol/card-types.ts';
import { FILES_EXTENSION } from '../../protocol/files.ts';
import type { Concealer } from './addresses.ts';

const orText = (modes: string[]) => (modes.length > 0 ? modes : ['text/plain']);

/** The upstream's security requirements are met by the gateway, so they are no caller's business. */
function skillOf({ securityRequirements: _theirs, id, name, description, tags, ...rest }: AgentSkill) {
  return {
    ...rest,
    id,
    name: name || id,
    description: description || name || id,
    tags: tags.length > 0 ? tags : [id],
  };
}

function soleSkill(name: string, description: string) {
  return [{ id: 'default', name, description, tags: ['default'] }];
}

/** What the gateway's cards say of an upstream. A required field that it left empty is filled in. */
export function profileOf(card: AgentCard, extendedSkills: AgentSkill[], concealer: Concealer): Profile {
  const link = (url: string | undefined) =>
    url && URL.canParse(url) && !concealer.reveals(url) ? url : undefined;
  const name = card.name || 'Agent';
  const description = card.description || name;
  const isPublic = ({ id }: AgentSkill) => card.skills.some((skill) => skill.id === id);
  return concealer.json({
    name,
    description,
    version: card.version || '0',
    provider: link(card.provider?.url) === undefined ? undefined : card.provider,
    documentationUrl: link(card.documentationUrl),
    iconUrl: link(card.iconUrl),
    skills: card.skills.length > 0 ? card.skills.map(skillOf) : soleSkill(name, description),
    extendedSkills: extendedSkills.filter((skill) => !isPublic(skill)).map(skillOf),
    inputModes: orText(card.defaultInputModes),
    outputModes: orText(card.defaultOutputModes),
    extensions: (card.capabilities.extensions ?? []).filter(
      ({ uri }) => /^[!-+\--~]+$/.test(uri) && !concealer.reveals(uri) && uri !== FILES_EXTENSION,
    ),
  });
}

/** Stands in until the upstream's card has been read, so that callers can still connect and read their tasks. */
export function unknownProfile(name: string): Profile {
  const description = 'The gateway has not reached this agent yet.';
  return {
    name,
    description,
    version: '0',
    skills: soleSkill(name, description),
    extendedSkills: [],
    inputModes: ['*/*'],
    outputModes: ['*/*'],
    extensions: [],
  };
}
