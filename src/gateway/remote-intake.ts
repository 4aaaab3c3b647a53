import { setTimeout as sleep } from 'node:timers/promises';
import { A2AError, aboutTask } from '../protocol/errors.ts';
import { DirectReplies } from '../runtime/direct-replies.ts';
import { timeOrderedId } from '../runtime/events.ts';
import type { Host } from '../runtime/host.ts';
import { type Admitted, Intake, type Send } from '../runtime/intake.ts';
import { TaskReader } from '../runtime/task-reader.ts';
import type { Turns } from '../runtime/turns.ts';
import type { TaskHead } from '../store/task-store.ts';
import { readLink } from './link.ts';
import { outbound } from './outbound.ts';
import type { Opening } from './relay.ts';
import type { Upstream } from './upstream.ts';

const JOIN_POLL_MS = 25;

/**
 * For a remote agent. The task is committed before the message goes upstream, so that no retry on any replica sends it
 * twice. The caller hears of the task only once the upstream has begun one too.
 */
export class RemoteIntake extends Intake {
  readonly #upstream: Upstream;
  readonly #openings: Map<string, Opening>;
  readonly #replies = new DirectReplies();

  /** `openings` hands each send that waits to the first turn of its task. */
  constructor(upstream: Upstream, host: Host, turns: Turns, openings: Map<string, Opening>) {
    super(host, turns);
    this.#upstream = upstream;
    this.#openings = openings;
  }

  protected async open(send: Send): Promise<Admitted> {
    let reader: TaskReader | undefined;
    const message = await this.#replies.once(send.sendKey, async () => {
      const admitted = await this.#relay(send);
      if (!(admitted instanceof TaskReader)) return admitted;
      reader = admitted;
      return undefined;
    });
    return message ?? reader ?? this.#relay(send);
  }

  /** The first send may be on another replica, and still waiting to hear whether it has a task. */
  protected override async joinTask(send: Send, taskId: string): Promise<Admitted> {
    for (;;) {
      const head = await this.host.taskLog.store.head(taskId);
      if (!head)
        return send.request.message.taskId === undefined ? this.#relay(send) : super.joinTask(send, taskId);
      if (head.seq > 1) return super.joinTask(send, taskId);
      await sleep(JOIN_POLL_MS, undefined, { signal: send.context.signal }).catch(() =>
        send.context.signal.throwIfAborted(),
      );
    }
  }

  /** What comes of the message arrives with the events that are being mirrored already. */
  protected override async interject({ request, context, input }: Send, head: TaskHead): Promise<void> {
    const { store } = this.host.taskLog;
    const link = await readLink(store, head.id);
    if (!link) return;
    const { message } = await outbound(store, head, request.message, link);
    const configuration = { acceptedOutputModes: input.acceptedOutputModes, returnImmediately: true };
    try {
      await this.#upstream.ready();
      await this.#upstream
        .for(context)
        .call('SendMessage', { message, configuration, metadata: request.metadata }, {});
    } catch (error) {
      const { reason, message: why, cause } = this.#upstream.explain(error);
      throw new A2AError(reason, why, { cause, details: aboutTask(head.id) });
    }
  }

  async #relay(send: Send): Promise<Admitted> {
    const { message, configuration } = send.request;
    if (!this.#upstream.known) {
      const joined = await this.join(send);
      if (joined) return joined;
      await this.#upstream.ready().catch((error) => Promise.reject(this.#upstream.explain(error)));
    }
    const id = timeOrderedId();
    const { skills, extendedSkills } = this.#upstream.profile;
    const skill = [...skills, ...extendedSkills].find((one) => one.id === message.metadata?.skillId)?.id;
    const opened = new Promise<Parameters<Opening['resolve']>[0]>((resolve, reject) =>
      this.#openings.set(id, {
        continues: message.contextId !== undefined,
        webhook: send.webhook,
        resolve,
        reject,
      }),
    );
    opened.catch(() => {});
    let created: TaskReader | string | undefined;
    let kept: TaskReader | undefined;
    try {
      created = await this.create(send, {
        id,
        contextId: message.contextId ?? timeOrderedId(),
        skill,
        provisional: true,
      });
      if (typeof created === 'string') return await this.joinTask(send, created);
      const outcome = await opened;
      if ('message' in outcome) return outcome.message;
      if (configuration?.returnImmediately) return await TaskReader.open(this.host.taskLog, id);
      created.amend(outcome.metadata);
      kept = created;
      return kept;
    } finally {
      this.#openings.delete(id);
      if (created instanceof TaskReader && !kept) created.close();
    }
  }
}
