import { isDeepStrictEqual } from 'node:util';
import { missedUpdates } from '../client/catch-up.ts';
import { TaskFold } from '../protocol/task-fold.ts';
import { isSettled } from '../protocol/task-state.ts';
import type { Message, Metadata, StreamResponse, Task, TaskState, TaskStatus } from '../protocol/types.ts';
import { statusEvent } from '../runtime/events.ts';
import type { Turn } from '../runtime/turn.ts';
import type { Concealer } from './addresses.ts';
import { inbound } from './outbound.ts';

const BEGUN_OR_UNSAID: TaskState[] = ['TASK_STATE_SUBMITTED', 'TASK_STATE_UNSPECIFIED'];

/** Writes an upstream task's events into one turn's log, in our ids and by our clock. */
export class Mirror {
  /** Our id for each of the upstream's tasks that the caller knows. */
  readonly references = new Map<string, string>();
  readonly #turn: Turn;
  /** Our task as it was when the turn began. */
  readonly #stored: Task;
  #status: TaskStatus;
  #metadata: Metadata | undefined;
  /** Said outside any status. It goes with the last one, if that has nothing to say. */
  #aside: Message | undefined;
  #lastUpdateMetadata: Metadata | undefined;

  constructor(turn: Turn, stored: Task) {
    this.#turn = turn;
    this.#stored = stored;
    this.#status = stored.status;
    this.#metadata = stored.metadata;
  }

  /** Only a snapshot can carry a task's metadata. With `always`, one is written even if that has not changed. */
  snapshot(metadata: Metadata | undefined, always = false): void {
    if (!always && (!metadata || isDeepStrictEqual(metadata, this.#metadata))) return;
    const { id, contextId } = this.#turn;
    const { state, timestamp } = this.#status;
    this.#metadata = metadata;
    this.#turn.writer.add({
      task: { id, contextId, status: { state, timestamp }, ...(metadata && { metadata }) },
    });
  }

  working(): void {
    this.#progress({ state: 'TASK_STATE_WORKING' });
  }

  /** Takes anything but a settled status, which may be stale. Returns a promise only if the store has to catch up. */
  apply({ task, message, statusUpdate, artifactUpdate }: StreamResponse): Promise<unknown> | undefined {
    const { id: taskId, contextId, writer } = this.#turn;
    if (artifactUpdate)
      return writer.add({ artifactUpdate: Object.assign({}, artifactUpdate, { taskId, contextId }) });
    if (message) this.#aside = message;
    if (statusUpdate) this.#lastUpdateMetadata = statusUpdate.metadata;
    if (task?.artifacts) {
      for (const update of missedUpdates(new TaskFold(this.#stored), task))
        if (update.artifactUpdate) this.apply(update);
    }
    const status = (task ?? statusUpdate)?.status;
    return status && !isSettled(status.state) ? this.#progress(status, statusUpdate?.metadata) : undefined;
  }

  /** The event that ends the turn as the upstream's task stands. */
  settled({ status, metadata }: Pick<Task, 'status' | 'metadata'>, concealer: Concealer): StreamResponse {
    this.snapshot(metadata);
    const said = status.message ?? this.#aside;
    const isError = status.state === 'TASK_STATE_FAILED' || status.state === 'TASK_STATE_REJECTED';
    return this.#statusEvent(
      status.state,
      said && isError ? concealer.json(said) : said,
      this.#lastUpdateMetadata,
    );
  }

  #progress({ state: theirs, message }: TaskStatus, metadata?: Metadata): Promise<unknown> | undefined {
    const state = BEGUN_OR_UNSAID.includes(theirs) ? 'TASK_STATE_WORKING' : theirs;
    const isNews =
      message &&
      !isDeepStrictEqual(
        [message.messageId, message.parts],
        [this.#status.message?.messageId, this.#status.message?.parts],
      );
    if (state === this.#status.state && !isNews && !metadata) return undefined;
    const event = this.#statusEvent(state, message, metadata);
    this.#status = event.statusUpdate?.status as TaskStatus;
    return this.#turn.writer.add(event);
  }

  #statusEvent(
    state: TaskState,
    message: Message | undefined,
    metadata: Metadata | undefined,
  ): StreamResponse {
    const event = statusEvent(this.#turn, state, message && inbound(message, this.#turn, this.references));
    if (metadata && event.statusUpdate) event.statusUpdate.metadata = metadata;
    return event;
  }
}
