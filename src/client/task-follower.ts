import type { StreamPosition } from '../bindings/transport.ts';
import { A2AError, aboutTask, isRetryable, markAsRemoteError } from '../protocol/errors.ts';
import { AnswerFold } from '../protocol/lenient/answer-fold.ts';
import { withLeadingMessages } from '../protocol/lenient/leading-messages.ts';
import { missedUpdates } from '../protocol/missed-updates.ts';
import { firstTask } from '../protocol/task-fold.ts';
import { endsSendStream, isInterrupted, isTerminal } from '../protocol/task-state.ts';
import type { StreamResponse, Task } from '../protocol/types.ts';
import { LONG_POLL_MS } from '../protocol/v1_1/long-poll.ts';
import { pause } from '../support/pause.ts';
import { Generations } from './generations.ts';
import { isFromBeforeAnswer } from './lost-answer.ts';
import type { Remote } from './remote-agent.ts';
import { subscription } from './subscription.ts';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;

export function withMessageId(error: unknown, messageId: string | undefined): unknown {
  if (error instanceof A2AError) error.messageId = messageId;
  return error;
}

/** A source of one event, which makes its request only once it is read. */
export async function* once(request: () => Promise<StreamResponse>): AsyncGenerator<StreamResponse> {
  yield await request();
}

/** The events of a task, which can be read once. */
export interface TaskStream extends AsyncIterable<StreamResponse> {
  /** The task as of the last event that was read, with its artifacts put together. */
  readonly task: Task | undefined;
}

export interface FollowOptions {
  remote: Remote;
  canStream: boolean;
  notesMayAnswer: boolean;
  /** `turn` stops when the task needs its caller. `task` goes on for as long as the agent lets it. */
  until: 'turn' | 'task';
  /** The message that was sent, if one was. The first snapshot may be from before the agent took it in. */
  messageId?: string;
  reconnectTimeoutMs: number;
  signal: AbortSignal | undefined;
  /** Hears of each event before the reader does. */
  observe?(event: StreamResponse): void;
}

/** Reads a task to its end. If a stream ends early or has a gap, it subscribes again or polls. */
export class TaskFollower implements TaskStream {
  readonly #options: FollowOptions;
  readonly #events: AsyncGenerator<StreamResponse>;
  readonly #generations = new Generations();
  #fold: AnswerFold | undefined;
  #canStream: boolean;
  #done = false;
  #pauseMs = 0;
  #lostAt: number | undefined;
  /** Until this time, a status that seems older than the sent answer is ignored. It is zero once a newer one has come. */
  #mayBeStaleUntil: number;

  readonly #position: StreamPosition = {
    opened: () => {
      this.#lostAt = undefined;
    },
  };

  constructor(open: (position: StreamPosition) => AsyncIterable<StreamResponse>, options: FollowOptions) {
    this.#options = options;
    this.#canStream = options.canStream;
    this.#mayBeStaleUntil = options.messageId === undefined ? 0 : Date.now() + options.reconnectTimeoutMs;
    this.#events = this.#follow(withLeadingMessages(open(this.#position)));
  }

  get task(): Task | undefined {
    return this.#fold?.task;
  }

  [Symbol.asyncIterator](): AsyncIterator<StreamResponse> {
    return this.#events;
  }

  async *#follow(first: AsyncIterable<StreamResponse>): AsyncGenerator<StreamResponse> {
    for (let source = first, stale = this.#options.messageId !== undefined; ; stale = false) {
      let retryAfterMs = 0;
      const startedAt = Date.now();
      try {
        yield* this.#read(source, stale);
      } catch (error) {
        if (!this.#fold || !isRetryable(error)) throw withMessageId(error, this.#options.messageId);
        this.#lostAt ??= Date.now();
        retryAfterMs = (error.retryAfterSeconds ?? 0) * 1000;
        if (Date.now() + retryAfterMs - this.#lostAt >= this.#options.reconnectTimeoutMs)
          throw this.#lost(error);
      }
      if (this.#done) return;
      if (!this.#fold) {
        const empty = new A2AError('CONNECTION_LOST', 'The stream ended before its first event');
        throw withMessageId(markAsRemoteError(empty), this.#options.messageId);
      }
      // A long poll has done its waiting at the agent.
      const waitedMs = this.#isLongPolling ? Date.now() - startedAt : 0;
      await pause(Math.max(this.#pauseMs - waitedMs, retryAfterMs), this.#options.signal);
      this.#pauseMs = Math.min(this.#pauseMs * 2 || FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
      source = this.#rejoin(this.#fold.task.id);
    }
  }

  async *#read(source: AsyncIterable<StreamResponse>, stale: boolean): AsyncGenerator<StreamResponse> {
    let [count, mayBeStale] = [0, stale];
    for await (const event of source) {
      this.#lostAt = undefined;
      if (event.message && !this.#fold) {
        this.#done = true;
        return yield event;
      }
      const order = this.#generations.take(event);
      if (order === 'old') continue;
      if (order === 'gap') {
        this.#position.lastEventId = undefined;
        return;
      }
      const fold = this.#fold;
      for (const update of fold && event.task ? missedUpdates(fold, event.task) : [event]) {
        this.#pauseMs = FIRST_PAUSE_MS;
        this.#fold ??= new AnswerFold(firstTask(update), this.#options.notesMayAnswer);
        this.#fold.apply(update);
        this.#options.observe?.(update);
        yield update;
      }
      if (fold && event.task) fold.apply(event);
      const isFresh = event.task
        ? !isFromBeforeAnswer(event.task, this.#options.messageId)
        : event.statusUpdate;
      if (isFresh) this.#mayBeStaleUntil = 0;
      mayBeStale = (stale && count++ === 0) || Date.now() < this.#mayBeStaleUntil;
      this.#done = this.#endsAt(event, mayBeStale);
      if (this.#done) return;
    }
    // Peers may close a stream at any interrupted state. A single snapshot that may be stale does not show that.
    const trusted = this.#lostAt === undefined && !mayBeStale;
    this.#done = trusted && this.#fold !== undefined && isInterrupted(this.#fold.status.state);
  }

  #endsAt(event: StreamResponse, mayBeStale: boolean): boolean {
    const state = (event.task ?? event.statusUpdate)?.status.state ?? 'TASK_STATE_WORKING';
    if (isTerminal(state)) return true;
    if (this.#options.until === 'task') return false;
    // After AUTH_REQUIRED the agent may get its grant elsewhere and go on (§7.6.1).
    return event.task
      ? !mayBeStale && endsSendStream(event.task.status)
      : state === 'TASK_STATE_INPUT_REQUIRED';
  }

  async *#rejoin(id: string): AsyncGenerator<StreamResponse> {
    const { remote, signal } = this.#options;
    if (this.#canStream) {
      try {
        let hadEvent = false;
        for await (const event of subscription(remote, id, { signal, position: this.#position })) {
          hadEvent = true;
          yield event;
        }
        if (hadEvent) return;
      } catch (error) {
        // A task that has finished meanwhile refuses subscribers.
        if (!(error instanceof A2AError) || isRetryable(error)) throw error;
      }
      // A resumed stream has no snapshot, so it may be empty. The next stream starts afresh, with a snapshot.
      this.#canStream = this.#position.lastEventId !== undefined;
      this.#position.lastEventId = undefined;
    }
    // A task that waits for its caller may be all that the reader is waiting for, so it is asked for at once.
    const currentGeneration = this.#isLongPolling ? this.#generations.last : undefined;
    const extraIdleMs = currentGeneration ? LONG_POLL_MS : 0;
    yield { task: await remote.call('GetTask', { id, currentGeneration }, { signal, extraIdleMs }) };
  }

  get #isLongPolling(): boolean {
    const isWaiting = this.#fold !== undefined && isInterrupted(this.#fold.status.state);
    return !this.#canStream && !isWaiting && this.#generations.last !== undefined;
  }

  #lost(cause: A2AError): A2AError {
    const id = this.#fold?.task.id ?? '';
    const message = `Lost touch with task ${id}, which may still be running. ${cause.message}`;
    return markAsRemoteError(
      new A2AError(cause.reason === 'TIMEOUT' ? 'TIMEOUT' : 'CONNECTION_LOST', message, {
        cause,
        details: aboutTask(id),
      }),
    );
  }
}
