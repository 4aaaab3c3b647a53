import type { Upstream } from '../../adapters/gateway/upstream.ts';
import type { Agent, Profile } from '../../agent/define-agent.ts';
import { chooseSkill, findSkill } from '../../agent/skills.ts';
import type { Rules, Verdict } from '../../auth/rules/rules.ts';
import { A2AError, invalidField, quote } from '../../protocol/errors.ts';
import { hasScopes, requireScopes } from '../../protocol/scopes.ts';
import { type Caller, type Operation, ownerOf } from '../../protocol/service.ts';
import { isTerminal } from '../../protocol/task-state.ts';
import type { Message, Metadata } from '../../protocol/types.ts';
import type { TaskStore } from '../../store/task-store.ts';
import type { Settings } from '../options/options.ts';
import { allSkills, factsOf, possibleSkills, reachableSkills, type Subject } from './rule-inputs.ts';

export const OPERATOR_SCOPE = 'tasuki:operator';
const METRICS_SCOPE = 'tasuki:metrics';

const ALLOWED: Verdict = { allowed: true };
export const SEND_OPERATIONS = ['SendStreamingMessage', 'SendMessage'] as const;

/** The agent that a call is for. It has a `definition` if it runs here, and an `upstream` if it is remote. */
export interface Target {
  readonly id: string;
  readonly name: string;
  readonly scopes: string[];
  readonly profile: Profile;
  readonly definition?: Agent;
  readonly upstream?: Upstream;
  loadCard(): Promise<void> | undefined;
}

/** The fields of a request that authorization reads. */
export interface RequestFields {
  message?: Message;
  metadata?: Metadata;
  taskId?: string;
  id?: string;
  tenant?: string;
}

/** Every check of scopes and rules is made here, for the bindings, MCP, the console and the other routes. */
export class Authorizer {
  readonly rules: Rules | undefined;
  readonly #settings: Pick<Settings, 'auth' | 'tenants'>;
  readonly #store: TaskStore;

  constructor(rules: Rules | undefined, settings: Pick<Settings, 'auth' | 'tenants'>, store: TaskStore) {
    this.rules = rules;
    this.#settings = settings;
    this.#store = store;
  }

  /** Throws unless the agent's scopes, the tenant's scopes and the rules allow the call. `audit` receives the rules' verdict. */
  async authorize(
    subject: Subject,
    target: Target,
    operation: Operation,
    request: RequestFields,
    audit: { verdict?: Verdict } = {},
  ): Promise<void> {
    const { rules } = this;
    const { message } = request;
    this.requireAgentScopes(subject, target);
    if (target.upstream && (message || operation === 'GetExtendedAgentCard')) await target.loadCard();
    // The card could load a moment later, and the message would then be forwarded with its skills unchecked.
    if (rules?.mentionSkill && message && target.upstream?.known === false)
      throw new A2AError('UNAVAILABLE', 'The upstream agent cannot be reached', { retryAfterSeconds: 1 });
    audit.verdict = rules ? await this.judge(subject, target, operation, request) : ALLOWED;
    if (audit.verdict.allowed) return;
    // The rules are secret, so the error is the same whichever rule decided.
    const hint =
      rules?.mentionSkill &&
      message &&
      message.taskId === undefined &&
      message.metadata?.skillId === undefined
        ? '. A message without metadata.skillId must be allowed for every skill'
        : '';
    throw new A2AError(
      'PERMISSION_DENIED',
      `The rules do not allow this caller to use ${operation} here${hint}`,
    );
  }

  /** The verdict of the rules alone. */
  async judge(
    subject: Subject,
    target: Target,
    operation: Operation,
    { message, metadata, taskId, id }: RequestFields,
  ): Promise<Verdict> {
    const { rules } = this;
    if (!rules) return ALLOWED;
    const about = message ? message.taskId : (taskId ?? id);
    const task =
      rules.mentionSkill && about !== undefined ? await this.#ownTask(subject, target, about) : undefined;
    const skills = reachableSkills(possibleSkills(rules, target), { message, metadata }, task?.skill);
    const judge = (seen: Pick<Message, 'metadata'> | undefined) =>
      rules.judge(factsOf(target.name, subject, operation, seen), skills);
    const verdict = judge(message);
    // An agent may read the request's metadata in place of the message's, so the rules must allow both.
    return verdict.allowed && message && metadata
      ? judge({ metadata: { ...message.metadata, ...metadata } })
      : verdict;
  }

  /**
   * Throws if the message would reach a skill whose scopes the caller lacks. A message that can reach no skill, such as
   * one to a finished task, passes: the service refuses it with a more exact error, or joins it to an earlier send.
   */
  async requireSkillScopes(subject: Subject, target: Target, message: Message): Promise<void> {
    const { definition: agent } = target;
    if (!agent || allSkills(agent).every(({ scopes }) => hasScopes(subject.caller, scopes))) return;
    if (message.taskId === undefined)
      return requireScopes(subject.caller, openingSkill(agent, message)?.scopes);
    const task = await this.#ownTask(subject, target, message.taskId);
    if (task && !isTerminal(task.state) && (message.contextId ?? task.contextId) === task.contextId)
      requireScopes(subject.caller, findSkill(agent, task.skill)?.scopes);
  }

  /** The scopes that every call to this agent needs. Throws if the tenant does not exist. */
  agentScopes({ scopes }: Target, tenant: string | undefined): string[] {
    const { tenants } = this.#settings;
    if (tenant === undefined) return scopes;
    if (Object.hasOwn(tenants, tenant)) return [...scopes, ...(tenants[tenant]?.scopes ?? [])];
    throw invalidField('tenant', `there is no tenant ${quote(tenant)}`);
  }

  hasAgentScopes({ caller, tenant }: Subject, target: Target): boolean {
    return hasScopes(caller, this.agentScopes(target, tenant));
  }

  requireAgentScopes({ caller, tenant }: Subject, target: Target): void {
    requireScopes(caller, this.agentScopes(target, tenant));
  }

  /** The ids of the skills whose scopes the caller has, and for which the rules allow a message that names only the skill. */
  usableSkills(subject: Subject, { name, profile }: Target): string[] {
    const maySend = (skillId: string) =>
      SEND_OPERATIONS.some((operation) => {
        const facts = factsOf(name, subject, operation, { metadata: { skillId } });
        return this.rules?.judge(facts, { needs: 'every', ids: [skillId] }).allowed ?? true;
      });
    return allSkills(profile).flatMap(({ id, scopes }) =>
      hasScopes(subject.caller, scopes) && maySend(id) ? id : [],
    );
  }

  mayUse(subject: Subject, target: Target): boolean {
    return this.hasAgentScopes(subject, target) && this.usableSkills(subject, target).length > 0;
  }

  /** Whoever may send the agent a message may upload a file for it. */
  async authorizeUpload(subject: Subject, target: Target): Promise<void> {
    this.requireAgentScopes(subject, target);
    await target.loadCard();
    if (!this.mayUse(subject, target))
      throw new A2AError(
        'PERMISSION_DENIED',
        'This caller may use no skill of the agent, and so may not upload to it',
      );
  }

  /** A file's owner needs a way in which it could be given a result: by a send, or by GetTask. */
  async authorizeDownload(subject: Subject, target: Target): Promise<void> {
    if (!this.mayUse(subject, target)) await this.authorize(subject, target, 'GetTask', {});
  }

  /** Whether the caller may see every caller's tasks, read the metrics, and run the checker. */
  permissions(caller: Caller) {
    const operate = hasScopes(caller, [OPERATOR_SCOPE]);
    return {
      operate,
      seeCalls: operate || hasScopes(caller, [METRICS_SCOPE]),
      // Without authentication, the checker can do nothing that its user could not do directly.
      check: operate || this.#settings.auth === 'none',
    };
  }

  requirePermission(caller: Caller, permission: 'operate' | 'seeCalls' | 'check'): void {
    if (!this.permissions(caller)[permission])
      requireScopes(caller, [permission === 'seeCalls' ? METRICS_SCOPE : OPERATOR_SCOPE]);
  }

  /** Another caller's task is treated as missing, so that no decision reveals anything about it. */
  async #ownTask({ caller, tenant }: Subject, target: Target, taskId: string) {
    const head = await this.#store.head(taskId);
    return head?.agent === target.id && head.owner === ownerOf(caller, tenant) ? head : undefined;
  }
}

function openingSkill(agent: Agent, message: Message) {
  try {
    return chooseSkill(agent, message);
  } catch {
    return undefined;
  }
}
