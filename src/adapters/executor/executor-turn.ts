import { A2AError } from '../../protocol/errors.ts';
import { failureEvent } from '../../protocol/events.ts';
import { AnswerFold } from '../../protocol/lenient/answer-fold.ts';
import { isInterrupted, isSettled, statusOf } from '../../protocol/task-state.ts';
import type { Message, Metadata, StreamResponse, Task } from '../../protocol/types.ts';
import type { PendingSend, Turn } from '../../runtime/driver.ts';
import { Mirror } from '../mirror.ts';

const UNFINISHED = 'The agent stopped without finishing the task.';

/** Turns what an executor publishes into one turn. */
export class ExecutorTurn {
  readonly turn: Turn;
  /** There was no task, and the turn has been discarded. */
  repliedDirectly = false;
  /** It ended in AUTH_REQUIRED, from which an executor may go on unprompted (§7.6.1). */
  awaitsAuthorization = false;
  readonly #mirror: Mirror;
  /** The task as the executor sees it. */
  readonly #theirs: AnswerFold;
  readonly #hasAnswer: boolean;
  #pendingSend: PendingSend | undefined;
  #metadata: Metadata | undefined;

  /** `seen` is the stored task, with the status of the question if this turn has its answer. */
  constructor(turn: Turn, from: { stored?: Task; seen?: Task }) {
    const { id, contextId } = turn;
    this.turn = turn;
    this.#pendingSend = turn.pendingSend;
    this.#mirror = new Mirror(turn, from.stored, (message) => ({ ...message, taskId: id, contextId }));
    this.#theirs = new AnswerFold(from.seen ?? { id, status: { state: 'TASK_STATE_SUBMITTED' } });
    this.#hasAnswer = isInterrupted(this.#theirs.status.state);
    this.#metadata = from.stored?.metadata;
    turn.signal.addEventListener('abort', () => {
      if (!this.repliedDirectly) this.#pendingSend?.reject(new A2AError('UNAVAILABLE', turn.refusal.message));
    });
  }

  get over(): boolean {
    return this.repliedDirectly || this.turn.over;
  }

  take(event: StreamResponse): void {
    if (!event.message) this.#update(event);
    else if (this.#pendingSend) this.#replyDirectly(this.#pendingSend, event.message);
    else {
      // A Message is an executor's last word. A task that was waiting goes on waiting.
      const { state } = this.#theirs.status;
      this.#endTurn({ state: isInterrupted(state) ? state : 'TASK_STATE_COMPLETED', message: event.message });
    }
  }

  /** Every call of `execute` has returned. */
  finish(wasCanceled: boolean): void {
    this.#acknowledge();
    if (isSettled(this.#theirs.status.state)) this.#endTurn();
    else if (wasCanceled) this.#endTurn({ state: 'TASK_STATE_CANCELED' });
    else void this.turn.end(failureEvent(this.turn, UNFINISHED));
  }

  crash(error: unknown): void {
    this.#acknowledge();
    void this.turn.crash(error);
  }

  #update(event: StreamResponse): void {
    const metadata = (event.task ?? event.statusUpdate ?? event.artifactUpdate)?.metadata;
    if (metadata && Object.keys(metadata).length > 0) this.#metadata = { ...this.#metadata, ...metadata };
    this.#acknowledge();
    this.#theirs.apply(event);
    this.#mirror.apply(event);
    const state = statusOf(event)?.state ?? 'TASK_STATE_WORKING';
    // An executor may begin by publishing the task that it was given, whose question is the old one.
    if (isSettled(state) && !(event.task && this.#hasAnswer && isInterrupted(state))) this.#endTurn();
  }

  #acknowledge(): void {
    if (this.#pendingSend) this.#mirror.acknowledge(this.#pendingSend, this.#metadata);
    this.#pendingSend = undefined;
  }

  #replyDirectly(send: PendingSend, message: Message): void {
    this.repliedDirectly = true;
    const { taskId: _none, ...direct } = { ...message, contextId: this.turn.contextId };
    this.turn.discard().then(
      () => send.resolve({ message: direct }),
      (error) => {
        this.turn.loseStore(error);
        send.reject(error);
      },
    );
  }

  #endTurn(status = this.#theirs.task.status): void {
    this.awaitsAuthorization = status.state === 'TASK_STATE_AUTH_REQUIRED';
    void this.turn.end(this.#mirror.settled({ ...this.#theirs.task, status, metadata: this.#metadata }));
  }
}
