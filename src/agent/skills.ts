import { A2AError, invalidParams, quote } from '../protocol/errors.ts';
import { mediaTypeOf } from '../protocol/parts.ts';
import type { Message, SendMessageRequest } from '../protocol/types.ts';
import { mediaTypesOverlap } from '../support/media-types.ts';
import type { Agent, Skill } from './define-agent.ts';
import type { Run } from './types.ts';

export function findSkill(agent: Agent, skillId: string | undefined): Skill | undefined {
  if (skillId === undefined) return undefined;
  const isIt = ({ id }: Skill) => id === skillId;
  return agent.skills.find(isIt) ?? agent.extendedSkills.find(isIt);
}

/** The skill that an opening message names. If only one skill could run it, it need not name that. */
export function chooseSkill(agent: Agent, message: Message): Skill | undefined {
  const skillId = message.metadata?.skillId ?? undefined;
  if (skillId === undefined) {
    const [only, another] = agent.skills;
    const isOnlyWay = only?.run ? !agent.run : only?.input || only?.output;
    return isOnlyWay && !another ? only : undefined;
  }
  const skill = typeof skillId === 'string' ? findSkill(agent, skillId) : undefined;
  if (!skill) throw skillNeeded(agent);
  return skill;
}

function skillNeeded(agent: Agent): A2AError {
  const ids = agent.skills.map(({ id }) => quote(id)).join(', ');
  return invalidParams({ field: 'message.metadata.skillId', description: `expected one of ${ids}` });
}

export function runOf(agent: Agent, skill: Skill | undefined): Run {
  const run = skill?.run ?? agent.run;
  if (run) return run;
  if (!skill && agent.skills.some((other) => other.run)) throw skillNeeded(agent);
  throw new A2AError(
    'UNSUPPORTED_OPERATION',
    'The agent has no answer to this message, and it runs no tasks',
  );
}

/** With no skill chosen, whatever any skill on the card takes or offers will do. */
function modesOf(agent: Agent, skill: Skill | undefined, side: 'inputModes' | 'outputModes'): string[] {
  if (skill) return skill[side] ?? agent[side];
  return agent.skills.reduce(
    (modes, listed) => (listed[side] ? modes.concat(listed[side]) : modes),
    agent[side],
  );
}

/** Refuses a message that the agent cannot read, or a caller who could not read the answer. */
export function checkModes(agent: Agent, skill: Skill | undefined, request: SendMessageRequest): void {
  const inputs = modesOf(agent, skill, 'inputModes');
  for (const [index, part] of request.message.parts.entries()) {
    const type = mediaTypeOf(part);
    if (type === undefined || inputs.some((mode) => mediaTypesOverlap(mode, type))) continue;
    throw new A2AError(
      'CONTENT_TYPE_NOT_SUPPORTED',
      `message.parts[${index}] is ${quote(type)}, but the agent accepts ${inputs.join(', ')}`,
    );
  }
  const accepted = request.configuration?.acceptedOutputModes;
  if (!accepted) return;
  const outputs = modesOf(agent, skill, 'outputModes');
  if (accepted.some((type) => outputs.some((mode) => mediaTypesOverlap(mode, type)))) return;
  throw new A2AError(
    'CONTENT_TYPE_NOT_SUPPORTED',
    `The agent answers in ${outputs.join(', ')}, and acceptedOutputModes has none of these`,
  );
}
