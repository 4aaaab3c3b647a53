import { setTimeout as sleep } from 'node:timers/promises';
import { A2AError, hasReason } from '../../protocol/errors.ts';
import type { Message, Metadata } from '../../protocol/types.ts';
import type { TaskHead } from '../../store/task-store.ts';
import type { NewWebhook } from '../../store/webhook-store.ts';
import { timeOrderedId } from '../log/events.ts';
import { TaskReader } from '../log/task-reader.ts';
import type { Host } from '../scheduler/runtime-services.ts';
import type { Turns } from '../scheduler/scheduler.ts';
import { DirectReplies } from './direct-replies.ts';
import { type Admitted, Intake, type Send } from './intake.ts';

type Outcome = { message: Message } | { metadata: Metadata | undefined };

/** A send that waits to hear whether its message has begun a task. */
export interface Opening {
  /** Whether the caller named the conversation, which may then have earlier tasks. */
  continues: boolean;
  /** To be registered if there is a task. */
  webhook: NewWebhook | undefined;
  /** With the direct reply once the task is discarded, or with the task's metadata once it is acknowledged. */
  resolve(outcome: Outcome): void;
  reject(error: unknown): void;
}

/** Hands each send that waits to the first turn of its task, which always runs in the same process. */
export class Openings extends Map<string, Opening> {
  take(taskId: string): Opening | undefined {
    const opening = this.get(taskId);
    this.delete(taskId);
    return opening;
  }

  abandon(taskId: string): void {
    this.take(taskId)?.reject(
      new A2AError('UNAVAILABLE', 'The task was lost before it began', { retryAfterSeconds: 1 }),
    );
  }
}

const JOIN_POLL_MS = 25;

/** Until then, its log holds only its creation. */
const isAcknowledged = ({ seq }: TaskHead) => seq > 1;

/**
 * For an agent that says only as it runs whether it replies directly or begins a task. A task is committed first, so that
 * no retry on any replica runs it twice, and the caller hears of it only once the agent has acknowledged it.
 */
export abstract class ProvisionalIntake extends Intake {
  readonly #openings: Openings;
  readonly #replies = new DirectReplies();

  constructor(host: Host, turns: Turns, openings: Openings) {
    super(host, turns);
    this.#openings = openings;
  }

  /** Gives the id of the skill that an opening message is for, or throws if the agent cannot take it. */
  protected abstract prepare(send: Send): Promise<string | undefined>;

  protected async open(send: Send): Promise<Admitted> {
    let begun: Promise<Admitted> | undefined;
    const directReply = await this.#replies.once(send.sendKey, async () => {
      begun = this.#begin(send);
      const admitted = await begun;
      return admitted instanceof TaskReader ? undefined : admitted;
    });
    // A retry that only waited for the first send has begun nothing, and now finds that one's task.
    return directReply ?? begun ?? this.#begin(send);
  }

  /** The first send may be on another replica, and still waiting to hear whether it has a task. */
  protected override async joinTask(send: Send, taskId: string): Promise<Admitted> {
    for (;;) {
      const head = await this.host.taskLog.store.head(taskId);
      if (!head && send.request.message.taskId === undefined) return this.#begin(send);
      if (!head || isAcknowledged(head)) return super.joinTask(send, taskId);
      await sleep(JOIN_POLL_MS);
      send.context.signal.throwIfAborted();
    }
  }

  async #begin(send: Send): Promise<Admitted> {
    const { message, configuration } = send.request;
    let skill: string | undefined;
    try {
      skill = await this.prepare(send);
    } catch (error) {
      const isOutage = hasReason(error, 'UNAVAILABLE');
      return (isOutage && (await this.join(send))) || Promise.reject(error);
    }
    const id = timeOrderedId();
    const opened = new Promise<Outcome>((resolve, reject) =>
      this.#openings.set(id, {
        continues: message.contextId !== undefined,
        webhook: send.webhook,
        resolve,
        reject,
      }),
    );
    opened.catch(() => {});
    const contextId = message.contextId ?? timeOrderedId();
    const created = await this.create(send, { id, contextId, skill, provisional: true }).catch((error) => {
      this.#openings.delete(id);
      throw error;
    });
    if (typeof created === 'string') {
      this.#openings.delete(id);
      return this.joinTask(send, created);
    }
    const outcome = await opened.catch((error) => {
      created.close();
      throw error;
    });
    if ('metadata' in outcome && !configuration?.returnImmediately) {
      created.amend(outcome.metadata);
      return created;
    }
    created.close();
    return 'message' in outcome ? outcome.message : TaskReader.open(this.host.taskLog, id);
  }
}
