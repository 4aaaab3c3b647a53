import { requireScopes } from '../protocol/scopes.ts';
import { agentMessage, timeOrderedId } from '../runtime/log/events.ts';
import type { Host } from '../runtime/scheduler/runtime-services.ts';
import type { Turns } from '../runtime/scheduler/scheduler.ts';
import { DirectReplies } from '../runtime/service/direct-replies.ts';
import { type Admitted, Intake, type Send } from '../runtime/service/intake.ts';
import type { TaskHead } from '../store/task-store.ts';
import { withinTrace } from '../support/trace.ts';
import type { Agent, Skill } from './define-agent.ts';
import { toParts } from './outputs.ts';
import { RequestView } from './request.ts';
import { checkModes, chooseSkill, findSkill, runOf } from './skills.ts';

/** For an agent whose code runs here. Its `reply` is asked before any task exists. */
export class LocalIntake extends Intake {
  readonly #agent: Agent;
  readonly #runsTasks: boolean;
  readonly #replies = new DirectReplies();

  constructor(agent: Agent, host: Host, turns: Turns) {
    super(host, turns);
    this.#agent = agent;
    this.#runsTasks = [agent, ...agent.skills, ...agent.extendedSkills].some(({ run }) => run);
  }

  protected async open(send: Send): Promise<Admitted> {
    const { message } = send.request;
    const skill = chooseSkill(this.#agent, message);
    this.#check(send, skill);
    const contextId = message.contextId ?? timeOrderedId();
    if (this.#agent.reply) {
      const answer =
        (this.#runsTasks ? await this.join(send) : undefined) ??
        (await this.#replies.once(send.sendKey, () => this.#reply(send, contextId, skill)));
      if (answer) return answer;
    }
    runOf(this.#agent, skill);
    const created = await this.create(send, { id: timeOrderedId(), contextId, skill: skill?.id });
    return typeof created === 'string' ? this.joinTask(send, created) : created;
  }

  protected override checkMessage(send: Send, head: TaskHead): void {
    this.#check(send, findSkill(this.#agent, head.skill));
  }

  #check({ context, request }: Send, skill: Skill | undefined): void {
    requireScopes(context.caller, skill?.scopes);
    checkModes(this.#agent, skill, request);
  }

  async #reply({ request, context, scope, input }: Send, contextId: string, skill: Skill | undefined) {
    const { taskLog, turnCapacity } = this.host;
    const facts = {
      store: taskLog.store,
      scope,
      message: request.message,
      contextId,
      skill: skill?.id,
      ...input,
    };
    const release = turnCapacity.reserve();
    try {
      const content = await withinTrace(input.trace, () =>
        this.#agent.reply?.(new RequestView(facts, context)),
      );
      return content === undefined || content === null
        ? undefined
        : agentMessage({ contextId }, toParts(content, 'reply'));
    } finally {
      release();
    }
  }
}
