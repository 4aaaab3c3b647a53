import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import { A2AError, invalidParams } from '../protocol/errors.ts';
import { requireScopes } from '../protocol/scopes.ts';
import { type CallContext, ownerOf } from '../protocol/service.ts';
import { describeState, isInterrupted, isTerminal } from '../protocol/task-state.ts';
import type { Message, SendMessageRequest, StreamResponse, Task } from '../protocol/types.ts';
import { requirePush } from '../push/operations.ts';
import type { Scope, TaskHead } from '../store/task-store.ts';
import type { NewWebhook } from '../store/webhook-store.ts';
import { RequestView, type TurnInput } from './agent-request.ts';
import { CallerLimit } from './caller-limit.ts';
import type { Agent, Skill } from './define-agent.ts';
import { DirectReplies } from './direct-replies.ts';
import { agentMessage, statusEvent, timeOrderedId, turnStatus } from './events.ts';
import type { Host } from './host.ts';
import { checkModes, chooseSkill, findSkill, runOf } from './negotiation.ts';
import { toParts } from './outputs.ts';
import { ownHead, TaskReader } from './task-reader.ts';
import type { Turns } from './turns.ts';

interface Send {
  request: SendMessageRequest;
  context: CallContext;
  scope: Scope;
  input: TurnInput;
  sendKey: string | undefined;
  webhook: NewWebhook | undefined;
}

/** Stored tasks depend on this hash. Its 132 bits keep the index of sends small. */
function sendKeyOf(scope: Scope, message: Message): string {
  return hash('sha256', stringify([scope.agent, scope.owner, message]), 'base64url').slice(0, 22);
}

/** Decides what a message does: gets a direct reply, opens a task, answers one, or joins an earlier send. */
export class Intake {
  readonly #agent: Agent;
  readonly #host: Host;
  readonly #turns: Turns;
  readonly #callerLimit: CallerLimit;
  readonly #replies = new DirectReplies();

  constructor(agent: Agent, host: Host, turns: Turns) {
    this.#agent = agent;
    this.#host = host;
    this.#turns = turns;
    this.#callerLimit = new CallerLimit(host);
  }

  /** When this gives a reader, the message is committed. */
  async admit(request: SendMessageRequest, context: CallContext): Promise<TaskReader | Message> {
    const { message, configuration, metadata } = request;
    const scope = { agent: this.#agent.id, owner: ownerOf(context.caller, context.tenant) };
    const sendKey = this.#host.deduplicate ? sendKeyOf(scope, message) : undefined;
    const input = {
      caller: context.caller,
      tenant: context.tenant,
      extensions: context.extensions,
      acceptedOutputModes: configuration?.acceptedOutputModes,
      metadata,
    };
    const inline = configuration?.taskPushNotificationConfig;
    const webhook = inline && (await requirePush(this.#host.push).prepareInline(inline, context.version));
    const send = { request, context, scope, input, sendKey, webhook };
    try {
      return await (message.taskId === undefined ? this.#open(send) : this.#continue(send, message.taskId));
    } catch (error) {
      // A retry joins the first send even if it would be refused now, as the task is over or the server full.
      const joined =
        error instanceof A2AError &&
        !['PERMISSION_DENIED', 'UNAVAILABLE'].includes(error.reason) &&
        (await this.#join(send));
      if (!joined) throw error;
      return joined;
    }
  }

  async #join(send: Send): Promise<TaskReader | undefined> {
    const taskId = send.sendKey && (await this.#host.taskLog.store.findSend(send.sendKey));
    return taskId ? this.#joinTask(send, taskId) : undefined;
  }

  /** A retry may bring a webhook that the first send lacked. */
  async #joinTask({ webhook }: Send, taskId: string): Promise<TaskReader> {
    if (webhook) await this.#host.push?.put(taskId, webhook);
    return TaskReader.open(this.#host.taskLog, taskId);
  }

  async #open(send: Send): Promise<TaskReader | Message> {
    const { message } = send.request;
    const skill = chooseSkill(this.#agent, message);
    requireScopes(send.context.caller, skill?.scopes);
    checkModes(this.#agent, skill, send.request);
    const contextId = message.contextId ?? timeOrderedId();
    if (this.#agent.reply) {
      const answer =
        (await this.#join(send)) ??
        (await this.#replies.once(send.sendKey, () => this.#reply(send, contextId, skill)));
      if (answer) return answer;
    }
    runOf(this.#agent, skill);
    return this.#callerLimit.within(send.scope, () => this.#create(send, contextId, skill));
  }

  async #reply({ request, context, scope, input }: Send, contextId: string, skill: Skill | undefined) {
    const { taskLog, turnCapacity } = this.#host;
    const facts = {
      ...input,
      store: taskLog.store,
      scope,
      message: request.message,
      contextId,
      skill: skill?.id,
    };
    const release = turnCapacity.reserve();
    try {
      const content = await this.#agent.reply?.(new RequestView(facts, context));
      return content === undefined || content === null
        ? undefined
        : agentMessage({ contextId }, toParts(content, 'reply'));
    } finally {
      release();
    }
  }

  async #create(send: Send, contextId: string, skill: Skill | undefined) {
    const { request, scope, input, sendKey, webhook } = send;
    const { taskLog } = this.#host;
    const head = { agent: scope.agent, owner: scope.owner, id: timeOrderedId(), contextId, skill: skill?.id };
    const opening = Object.assign({}, request.message, { contextId, taskId: head.id });
    const status = { state: 'TASK_STATE_SUBMITTED', timestamp: new Date().toISOString() } as const;
    const task: Task = { id: head.id, contextId, status, history: [opening] };
    const updates: StreamResponse[] = [];

    const { result, start } = await this.#turns.begin({ head, input, opening }, (lease) => {
      if (!lease.deferred) updates.push(statusEvent(head, 'TASK_STATE_WORKING'));
      return taskLog.create({ events: [{ task }, ...updates], sendKey, lease, webhook, ...head });
    });
    if (result.outcome !== 'committed') {
      return this.#joinTask(send, result.outcome === 'duplicate' ? result.taskId : head.id);
    }
    const cursor = taskLog.follow(head.id);
    cursor.seek(result.seq);
    start();
    return new TaskReader(taskLog, cursor, task, 1, updates);
  }

  async #continue(send: Send, taskId: string): Promise<TaskReader> {
    // The write holds only if no turn began or ended since the task was read. If one did, look again.
    for (;;) {
      const head = await ownHead(this.#host.taskLog.store, send.scope, taskId);
      if ((send.request.message.contextId ?? head.contextId) !== head.contextId) {
        throw invalidParams({ field: 'message.contextId', description: 'is not the context of the task' });
      }
      if (isTerminal(head.state)) {
        const state = describeState(head.state);
        throw new A2AError('UNSUPPORTED_OPERATION', `The task is ${state} and takes no more messages`);
      }
      const skill = findSkill(this.#agent, head.skill);
      requireScopes(send.context.caller, skill?.scopes);
      checkModes(this.#agent, skill, send.request);
      if (send.webhook) await this.#host.push?.checkRoom(taskId, send.webhook.id);
      const deliver = () => this.#deliver(send, head);
      const reader = await (isInterrupted(head.state)
        ? this.#callerLimit.within(send.scope, deliver)
        : deliver());
      if (reader) return reader;
    }
  }

  /** A message to a waiting task begins a turn. One to a running task only joins its history. */
  async #deliver(send: Send, head: TaskHead): Promise<TaskReader | undefined> {
    const { request, input, sendKey, webhook } = send;
    const { taskLog } = this.#host;
    const message = { ...request.message, contextId: head.contextId };
    const write = { taskId: head.id, fence: head.fence, sendKey, webhook };
    const { result, start } = isInterrupted(head.state)
      ? await this.#turns.begin({ head, input }, (lease) =>
          taskLog.append({ ...write, events: [{ message }, turnStatus(head, lease)], lease }),
        )
      : {
          result: await taskLog.append({ ...write, events: [{ message }] }),
          start: () => this.#turns.running.get(head.id)?.hear(message),
        };
    if (result.outcome === 'refused') return undefined;
    if (result.outcome === 'duplicate') return this.#joinTask(send, head.id);
    const reader = TaskReader.open(taskLog, head.id);
    start();
    return reader;
  }
}
