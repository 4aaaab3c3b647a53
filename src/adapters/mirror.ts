import { setImmediate as nextTick } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { statusEvent } from '../protocol/events.ts';
import { asJoined } from '../protocol/joined-text.ts';
import { replyIn } from '../protocol/lenient/join-messages.ts';
import { missedUpdates } from '../protocol/missed-updates.ts';
import { hasAnswer } from '../protocol/parts.ts';
import { TaskFold } from '../protocol/task-fold.ts';
import { isSettled } from '../protocol/task-state.ts';
import type { Message, Metadata, StreamResponse, Task, TaskState, TaskStatus } from '../protocol/types.ts';
import type { PendingSend, Turn } from '../runtime/driver.ts';
import { storeUnavailable } from '../store/task-store.ts';
import { timestampNow } from '../support/clock.ts';

const MEANS_WORKING: TaskState[] = ['TASK_STATE_SUBMITTED', 'TASK_STATE_UNSPECIFIED'];

const contentOf = (message: Message | undefined) => [message?.messageId, message?.parts];

/** Writes the events of a task that runs outside the runtime into one turn's log, in our ids and by our clock. */
export class Mirror {
  readonly #turn: Turn;
  readonly #translate: (message: Message) => Message;
  /** Our task's artifacts, against which a snapshot is compared. */
  readonly #seen: TaskFold;
  readonly #history: Message[];
  #status: TaskStatus;
  /** Whether each artifact's text is to be one piece. */
  joinsText = false;
  #metadata: Metadata | undefined;
  #lastUpdateMetadata: Metadata | undefined;

  /** `stored` is our task as the turn begins, unless it is provisional. */
  constructor(turn: Turn, stored: Task | undefined, translate: (message: Message) => Message) {
    this.#turn = turn;
    this.#translate = translate;
    this.#status = stored?.status ?? { state: 'TASK_STATE_SUBMITTED', timestamp: timestampNow() };
    this.#metadata = stored?.metadata;
    this.#history = stored?.history ?? [];
    this.#seen = new TaskFold(stored ?? { id: turn.id, status: this.#status });
  }

  /** Makes a provisional task a real one, and tells the send that waits once that is committed. */
  acknowledge(send: PendingSend, metadata: Metadata | undefined): void {
    const { writer } = this.#turn;
    if (send.webhook) writer.register(send.webhook);
    if (send.webhook || metadata) this.#snapshot(metadata);
    this.working();
    // Whatever else has arrived by the next tick shares the commit.
    void nextTick()
      .then(() => writer.flush())
      .then((done) =>
        done || this.#turn.isTooLarge
          ? send.resolve({ metadata })
          : send.reject(storeUnavailable(this.#turn.refusal)),
      );
  }

  working(): void {
    this.#progress({ state: 'TASK_STATE_WORKING' });
  }

  /** Takes anything but a settled status, which may be stale. Returns a promise only if the store has to catch up. */
  apply({ task, statusUpdate, artifactUpdate }: StreamResponse): Promise<unknown> | undefined {
    const { id: taskId, contextId, writer } = this.#turn;
    if (artifactUpdate) {
      const update = Object.assign({}, artifactUpdate, { taskId, contextId });
      const { artifact, append } = update;
      if (this.joinsText && !(append && this.#seen.artifact(artifact.artifactId)))
        update.artifact = asJoined(artifact);
      this.#seen.apply({ artifactUpdate: update });
      return writer.add({ artifactUpdate: update });
    }
    if (statusUpdate) this.#lastUpdateMetadata = statusUpdate.metadata;
    if (task?.artifacts) {
      const theirs = this.joinsText ? { ...task, artifacts: task.artifacts.map(asJoined) } : task;
      for (const update of missedUpdates(this.#seen, theirs)) if (update.artifactUpdate) this.apply(update);
    }
    const status = (task ?? statusUpdate)?.status;
    return status && !isSettled(status.state) ? this.#progress(status, statusUpdate?.metadata) : undefined;
  }

  /** The event that ends the turn as the other task stands. `redact` is applied to what comes with a failure. */
  settled(task: Task, redact = <Value>(value: Value) => value): StreamResponse {
    const { state, message = this.#replyInHistory(task) } = task.status;
    const given = { message, ofTask: task.metadata, ofUpdate: this.#lastUpdateMetadata };
    const shown = state === 'TASK_STATE_FAILED' || state === 'TASK_STATE_REJECTED' ? redact(given) : given;
    if (shown.ofTask && !isDeepStrictEqual(shown.ofTask, this.#metadata)) this.#snapshot(shown.ofTask);
    return this.#statusEvent(state, shown.message, shown.ofUpdate);
  }

  /** Whether our task had this message when the turn began. */
  hasMessage(message: Message | undefined): boolean {
    return this.#history.some(({ messageId }) => messageId === message?.messageId);
  }

  /** Some agents put their reply only in the history. If there is an artifact, that message is a progress note. */
  #replyInHistory({ history, artifacts }: Task): Message | undefined {
    const last = replyIn(history);
    const isNew = last && !this.hasMessage(last);
    return isNew && !artifacts?.some(hasAnswer) ? last : undefined;
  }

  /** Only a snapshot can carry a task's metadata. */
  #snapshot(metadata: Metadata | undefined): void {
    const { id, contextId } = this.#turn;
    const { state, timestamp } = this.#status;
    this.#metadata = metadata;
    this.#turn.writer.add({
      task: { id, contextId, status: { state, timestamp }, ...(metadata && { metadata }) },
    });
  }

  #progress({ state: theirs, message }: TaskStatus, metadata?: Metadata): Promise<unknown> | undefined {
    const state = MEANS_WORKING.includes(theirs) ? 'TASK_STATE_WORKING' : theirs;
    const isNews = message && !isDeepStrictEqual(contentOf(message), contentOf(this.#status.message));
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
    const event = statusEvent(this.#turn, state, message && this.#translate(message));
    if (metadata && event.statusUpdate) event.statusUpdate.metadata = metadata;
    return event;
  }
}
