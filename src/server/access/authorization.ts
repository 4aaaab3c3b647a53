import type { Profile } from '../../agent/define-agent.ts';
import { isInScope } from '../../agent/request.ts';
import type { ReachableSkills, RuleFacts, Rules, Verdict } from '../../auth/rules/rules.ts';
import { A2AError } from '../../protocol/errors.ts';
import { type CallContext, type Operation, ownerOf } from '../../protocol/service.ts';
import type { Message, Metadata } from '../../protocol/types.ts';
import { CURRENT_VERSION } from '../../protocol/version-names.ts';
import type { TaskStore } from '../../store/task-store.ts';
import type { Endpoint } from '../agents/endpoint.ts';

/** Grants the sight of every caller's tasks in the console, and of the metrics. */
export const OPERATOR_SCOPE = 'tasuki:operator';
export const METRICS_SCOPE = 'tasuki:metrics';

export type Asker = Pick<CallContext, 'caller'> & Partial<Pick<CallContext, 'tenant' | 'version'>>;

const SENDS = ['SendMessage', 'SendStreamingMessage'] as const;

function skillIdsOf({ skills, extendedSkills }: Profile): string[] {
  return [...skills, ...extendedSkills].map(({ id }) => id);
}

/** The skills that an agent may have. If an upstream's cards are unread, those that the rules name count too. */
export function possibleSkills(
  rules: Rules,
  { profile, upstream }: Pick<Endpoint, 'profile' | 'upstream'>,
): string[] {
  if (!rules.mentionSkill) return [];
  const named = upstream?.skillsKnown === false ? rules.list.flatMap(({ mentions }) => mentions.skills) : [];
  return [...new Set([...skillIdsOf(profile), ...named])];
}

/** A message that names no skill of the agent's could be taken for any of them. One to a task has the task's as well. */
export function reachableSkills(
  all: string[],
  { message, metadata }: { message?: Pick<Message, 'metadata' | 'taskId'>; metadata?: Metadata },
  ofTask?: string,
): ReachableSkills {
  if (!message) return { needs: 'some', ids: ofTask === undefined ? all : [ofTask] };
  const chosen = message.taskId === undefined ? all.find((id) => id === message.metadata?.skillId) : ofTask;
  // An upstream may read the request's metadata in place of the message's.
  const named = [message.metadata?.skillId, metadata?.skillId].filter((id) => typeof id === 'string');
  return { needs: 'every', ids: [...new Set([...(chosen === undefined ? all : [chosen]), ...named])] };
}

export function factsOf(
  agent: string,
  { caller, tenant = '', version = CURRENT_VERSION }: Asker,
  method: Operation,
  message?: Pick<Message, 'metadata'>,
): Omit<RuleFacts, 'skill'> {
  return { caller, agent, method, tenant, version, metadata: message?.metadata ?? {} };
}

export interface Authorizable {
  message?: Message;
  metadata?: Metadata;
  taskId?: string;
  id?: string;
}

/** Another caller's task counts as none, so that a verdict says nothing about it. */
export async function judgeCall(
  { rules, store }: { rules: Rules; store: TaskStore },
  endpoint: Endpoint,
  asker: Asker,
  [operation, { message, metadata, taskId, id }]: [Operation, Authorizable],
): Promise<Verdict> {
  const about = message ? message.taskId : (taskId ?? id);
  const head = rules.mentionSkill && about !== undefined ? await store.head(about) : undefined;
  const isOwn = head && isInScope(head, { agent: endpoint.id, owner: ownerOf(asker.caller, asker.tenant) });
  const skills = reachableSkills(
    possibleSkills(rules, endpoint),
    { message, metadata },
    isOwn ? head.skill : undefined,
  );
  const judge = (seen: Pick<Message, 'metadata'> | undefined) =>
    rules.judge(factsOf(endpoint.name, asker, operation, seen), skills);
  const verdict = judge(message);
  // An agent may read the request's metadata in place of the message's. That can only take a permission away.
  return verdict.allowed && message && metadata
    ? judge({ metadata: { ...message.metadata, ...metadata } })
    : verdict;
}

/** The rules stay secret. The hint is the same whichever of them decided. */
export function denial(rules: Rules, operation: Operation, message?: Message): A2AError {
  const mayHelp =
    rules.mentionSkill && message && message.taskId === undefined && message.metadata?.skillId === undefined;
  const hint = mayHelp ? '. A message without metadata.skillId must be allowed for every skill' : '';
  return new A2AError(
    'PERMISSION_DENIED',
    `The rules do not allow this caller to use ${operation} here${hint}`,
  );
}

/** Whether the rules would let a message that names this skill, and has no other metadata, through. */
export function maySend(rules: Rules | undefined, agent: string, asker: Asker, skillId: string): boolean {
  const judge = (method: Operation) =>
    rules?.judge(factsOf(agent, asker, method, { metadata: { skillId } }), { needs: 'every', ids: [skillId] })
      .allowed ?? true;
  return SENDS.some(judge);
}
