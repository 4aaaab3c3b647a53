import { isRetryable } from '../../protocol/errors.ts';
import { isInterrupted } from '../../protocol/task-state.ts';
import type { Host } from '../../runtime/scheduler/runtime-services.ts';
import type { Turns } from '../../runtime/scheduler/scheduler.ts';
import type { Send } from '../../runtime/service/intake.ts';
import { type Openings, ProvisionalIntake } from '../../runtime/service/provisional-intake.ts';
import type { TaskHead } from '../../store/task-store.ts';
import { readLink } from './link.ts';
import { outbound } from './outbound.ts';
import type { Upstream } from './upstream.ts';

/** Takes messages for a remote agent. While that is down they are refused, and so can be retried. */
export class RemoteIntake extends ProvisionalIntake {
  readonly #upstream: Upstream;

  constructor(upstream: Upstream, host: Host, turns: Turns, openings: Openings) {
    super(host, turns, openings);
    this.#upstream = upstream;
  }

  protected async prepare({ request }: Send): Promise<string | undefined> {
    if (!this.#upstream.known)
      await this.#upstream.ready().catch((error) => Promise.reject(this.#upstream.explain(error)));
    const { skills, extendedSkills } = this.#upstream.profile;
    return [...skills, ...extendedSkills].find(({ id }) => id === request.message.metadata?.skillId)?.id;
  }

  protected override async checkMessage({ context }: Send, head: TaskHead): Promise<void> {
    const link = isInterrupted(head.state) && (await readLink(this.host.taskLog.store, head.id));
    if (!link) return;
    const line = this.#upstream.for(context, link.url);
    try {
      await line.ready();
      await line.call('GetTask', { id: link.taskId, historyLength: 0 }, {});
    } catch (error) {
      // Any other failure is the turn's to put in the task's log.
      if (isRetryable(error)) throw this.#upstream.explain(error);
    }
  }

  /** What comes of the message arrives with the events that are being mirrored already. */
  protected override async interject({ request, context, input }: Send, head: TaskHead): Promise<void> {
    const { store } = this.host.taskLog;
    const link = await readLink(store, head.id);
    if (!link) return;
    const { message } = await outbound(store, head, request.message, link);
    const configuration = { acceptedOutputModes: input.acceptedOutputModes, returnImmediately: true };
    const line = this.#upstream.for(context, link.url);
    try {
      await line.ready();
      await line.call('SendMessage', { message, configuration, metadata: request.metadata }, {});
    } catch (error) {
      throw this.#upstream.explain(error);
    }
  }
}
