import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import type { TurnInput } from '../../agent/request.ts';
import { A2AError, invalidParams } from '../../protocol/errors.ts';
import { type CallContext, ownerOf } from '../../protocol/service.ts';
import { describeState, isInterrupted, isTerminal } from '../../protocol/task-state.ts';
import type { Message, SendMessageRequest, StreamResponse, Task } from '../../protocol/types.ts';
import { requirePush } from '../../push/operations.ts';
import type { Scope, TaskHead } from '../../store/task-store.ts';
import type { NewWebhook } from '../../store/webhook-store.ts';
import { timestampNow } from '../../support/clock.ts';
import { statusEvent, turnStatus } from '../log/events.ts';
import { ownHead, TaskReader } from '../log/task-reader.ts';
import type { Host } from '../scheduler/runtime-services.ts';
import type { Turns } from '../scheduler/scheduler.ts';
import { CallerLimit } from './caller-limit.ts';

export interface Send {
  request: SendMessageRequest;
  context: CallContext;
  scope: Scope;
  input: TurnInput;
  sendKey: string | undefined;
  webhook: NewWebhook | undefined;
}

/** A reader on the task that a message went to, or a direct reply. */
export type Admitted = TaskReader | Message;

interface Creation extends Pick<TaskHead, 'id' | 'contextId' | 'skill'> {
  /** The task may yet turn out to be none, so it is never queued, and its turn says when it is WORKING. */
  provisional?: boolean;
}

/** Stored tasks depend on this hash. Its 132 bits keep the index of sends small. */
function sendKeyOf(scope: Scope, message: Message): string {
  return hash('sha256', stringify([scope.agent, scope.owner, message]), 'base64url').slice(0, 22);
}

/** Decides what a message does: opens an exchange, goes to a task, or joins an earlier send. */
export abstract class Intake {
  protected readonly host: Host;
  readonly #turns: Turns;
  readonly #callerLimit: CallerLimit;

  constructor(host: Host, turns: Turns) {
    this.host = host;
    this.#turns = turns;
    this.#callerLimit = new CallerLimit(host);
  }

  /** Takes a message that names no task. */
  protected abstract open(send: Send): Promise<Admitted>;

  /** Throws if the agent would not take this message for a task that it has. */
  protected checkMessage?(send: Send, head: TaskHead): void | Promise<void>;

  /** Passes on a message to a task that is not waiting for one. It is committed only if this resolves. */
  protected async interject?(send: Send, head: TaskHead): Promise<void>;

  /** When this gives a reader, the message is committed. */
  async admit(request: SendMessageRequest, context: CallContext): Promise<Admitted> {
    const { message, configuration, metadata } = request;
    const scope = { agent: this.#turns.driver.id, owner: ownerOf(context.caller, context.tenant) };
    const sendKey = this.host.deduplicate ? sendKeyOf(scope, message) : undefined;
    const input = {
      caller: context.caller,
      tenant: context.tenant,
      extensions: context.extensions,
      acceptedOutputModes: configuration?.acceptedOutputModes,
      metadata,
      trace: context.trace,
    };
    const inline = configuration?.taskPushNotificationConfig;
    const webhook = inline && (await requirePush(this.host.push).prepareInline(inline, context.version));
    const send = { request, context, scope, input, sendKey, webhook };
    try {
      return await (message.taskId === undefined ? this.open(send) : this.#continue(send, message.taskId));
    } catch (error) {
      // A retry joins the first send even if it would be refused now, as the task is over or the server full.
      const joined =
        error instanceof A2AError &&
        error.taskId === undefined &&
        !['PERMISSION_DENIED', 'UNAVAILABLE'].includes(error.reason) &&
        (await this.join(send));
      if (!joined) throw error;
      return joined;
    }
  }

  protected async join(send: Send): Promise<Admitted | undefined> {
    const taskId = send.sendKey && (await this.host.taskLog.store.findSend(send.sendKey));
    return taskId ? this.joinTask(send, taskId) : undefined;
  }

  /** A retry may bring a webhook that the first send lacked. */
  protected async joinTask({ webhook }: Send, taskId: string): Promise<Admitted> {
    if (webhook) await this.host.push?.put(taskId, webhook);
    return TaskReader.open(this.host.taskLog, taskId);
  }

  /** Commits a task and begins its turn. If an earlier send has made one, gives that one's id instead. */
  protected create(
    send: Send,
    { id, contextId, skill, provisional }: Creation,
  ): Promise<TaskReader | string> {
    const { request, scope, input, sendKey } = send;
    const { taskLog } = this.host;
    const webhook = provisional ? undefined : send.webhook;
    const head = { agent: scope.agent, owner: scope.owner, id, contextId, skill };
    const opening = Object.assign({}, request.message, { contextId, taskId: id });

    return this.#callerLimit.within(scope, async () => {
      const status = { state: 'TASK_STATE_SUBMITTED', timestamp: timestampNow() } as const;
      const task: Task = { id, contextId, status, history: [opening] };
      const updates: StreamResponse[] = [];
      const { result, start } = await this.#turns.begin({ head, input, opening, provisional }, (lease) => {
        if (!lease.deferred && !provisional) updates.push(statusEvent(head, 'TASK_STATE_WORKING'));
        return taskLog.create({ events: [{ task }, ...updates], sendKey, lease, webhook, ...head });
      });
      if (result.outcome !== 'committed') return result.outcome === 'duplicate' ? result.taskId : id;
      const cursor = taskLog.follow(id);
      cursor.seek(result.seq);
      start();
      return new TaskReader(taskLog, cursor, task, 1, updates);
    });
  }

  async #continue(send: Send, taskId: string): Promise<Admitted> {
    // The write holds only if no turn began or ended since the task was read. If one did, look again.
    for (;;) {
      const head = await ownHead(this.host.taskLog.store, send.scope, taskId);
      if ((send.request.message.contextId ?? head.contextId) !== head.contextId) {
        throw invalidParams({ field: 'message.contextId', description: 'is not the context of the task' });
      }
      if (isTerminal(head.state)) {
        const state = describeState(head.state);
        throw new A2AError('UNSUPPORTED_OPERATION', `The task is ${state} and takes no more messages`);
      }
      await this.checkMessage?.(send, head);
      if (send.webhook) await this.host.push?.checkRoom(taskId, send.webhook.id);
      const deliver = () => this.#deliver(send, head);
      const admitted = await (isInterrupted(head.state)
        ? this.#callerLimit.within(send.scope, deliver)
        : deliver());
      if (admitted) return admitted;
    }
  }

  /** A message to a waiting task begins a turn. One to a running task only joins its history. */
  async #deliver(send: Send, head: TaskHead): Promise<Admitted | undefined> {
    const { request, input, sendKey, webhook } = send;
    const { taskLog } = this.host;
    const message = { ...request.message, contextId: head.contextId };
    const write = { taskId: head.id, fence: head.fence, sendKey, webhook };
    const isAnswer = isInterrupted(head.state);
    if (!isAnswer && this.interject) {
      const joined = await this.join(send);
      if (joined) return joined;
      await this.interject(send, head);
      // It may have moved the task on already, so no fence is asked for.
      await taskLog.append({ taskId: head.id, sendKey, webhook, events: [{ message }] });
      return TaskReader.open(taskLog, head.id);
    }
    const { result, start } = isAnswer
      ? await this.#turns.begin({ head, input: { ...input, answerAfter: head.seq } }, (lease) =>
          taskLog.append({ ...write, events: [{ message }, turnStatus(head, lease)], lease }),
        )
      : {
          result: await taskLog.append({ ...write, events: [{ message }] }),
          start: () => this.#turns.running.get(head.id)?.hear(message),
        };
    if (result.outcome === 'refused') return undefined;
    if (result.outcome === 'duplicate') return this.joinTask(send, head.id);
    const reader = TaskReader.open(taskLog, head.id);
    start();
    return reader;
  }
}
