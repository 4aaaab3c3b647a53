/** What the rules are given to judge a call. `tasuki rules test` builds the same inputs. */
import type { Profile } from '../../agent/define-agent.ts';
import type { ReachableSkills, RuleFacts, Rules } from '../../auth/rules/rules.ts';
import type { CallContext, Operation } from '../../protocol/service.ts';
import type { Message, Metadata } from '../../protocol/types.ts';
import { CURRENT_VERSION } from '../../protocol/version-names.ts';

/** Who makes a call, and in which tenant and protocol version. */
export type Subject = Pick<CallContext, 'caller'> & Partial<Pick<CallContext, 'tenant' | 'version'>>;

export function allSkills({ skills, extendedSkills }: Profile) {
  return [...skills, ...extendedSkills];
}

/** The skills that an agent may have. Until an upstream's cards are read, this includes the skills that the rules name. */
export function possibleSkills(
  rules: Rules,
  { profile, upstream }: { profile: Profile; upstream?: { skillsKnown: boolean } },
): string[] {
  if (!rules.mentionSkill) return [];
  const named = upstream?.skillsKnown === false ? rules.list.flatMap(({ mentions }) => mentions.skills) : [];
  return [...new Set([...allSkills(profile).map(({ id }) => id), ...named])];
}

/** A message that names none of the agent's skills may reach any of them. A message to a task reaches the task's skill. */
export function reachableSkills(
  all: string[],
  { message, metadata }: { message?: Pick<Message, 'metadata' | 'taskId'>; metadata?: Metadata },
  taskSkill?: string,
): ReachableSkills {
  if (!message) return { needs: 'some', ids: taskSkill === undefined ? all : [taskSkill] };
  const chosen =
    message.taskId === undefined ? all.find((id) => id === message.metadata?.skillId) : taskSkill;
  // An upstream may read the request's metadata in place of the message's.
  const named = [message.metadata?.skillId, metadata?.skillId].filter((id) => typeof id === 'string');
  return { needs: 'every', ids: [...new Set([...(chosen === undefined ? all : [chosen]), ...named])] };
}

export function factsOf(
  agent: string,
  { caller, tenant = '', version = CURRENT_VERSION }: Subject,
  method: Operation,
  message?: Pick<Message, 'metadata'>,
): Omit<RuleFacts, 'skill'> {
  return { caller, agent, method, tenant, version, metadata: message?.metadata ?? {} };
}
