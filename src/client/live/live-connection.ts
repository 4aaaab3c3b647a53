import type { StreamPosition } from '../../bindings/transport.ts';
import { A2AError, hasReason, isRetryable } from '../../protocol/errors.ts';
import type { RequestOf } from '../../protocol/service.ts';
import { isTerminal, statusOf } from '../../protocol/task-state.ts';
import type { Metadata, StreamResponse } from '../../protocol/types.ts';
import { Condition } from '../../support/condition.ts';
import { pause } from '../../support/pause.ts';
import { Generations } from '../generations.ts';
import type { Remote } from '../remote-agent.ts';
import { type Input, InputQueue } from './input-queue.ts';

/** How many inputs may be on their way at once. */
const WINDOW = 16;
/** With no acknowledgement for this long, a proxy may be holding the request's body back. */
const STALLED_MS = 2000;
/** How much longer to wait for the event of an input that is certain to get one. */
const PATIENCE_MS = 10_000;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [50, 2000];

/** One request of a session: a live stream, or a subscription while there is nothing to send. */
interface Call {
  controller: AbortController;
  /** The numbers of the first and the last input that it has carried, or 0. */
  first: number;
  sent: number;
  takesInput: boolean;
  isResumed: boolean;
  hadEvent: boolean;
}

export interface ConnectionOptions {
  remote: Remote;
  taskId: string | undefined;
  /** Whether a request's body can stay open. If not, each batch of inputs is a request of its own. */
  isDuplex: boolean;
  reconnectTimeoutMs: number;
  signal: AbortSignal;
}

/**
 * Carries a session's inputs and events over as many calls as it takes. Each call sends what is not acknowledged, and asks for
 * the events after the last generation. The agent takes an input once, however often it is sent.
 */
export class LiveConnection {
  taskId: string | undefined;
  readonly #options: ConnectionOptions;
  readonly #inputs = new InputQueue();
  readonly #generations = new Generations();
  readonly #state = new Condition();
  #isDuplex: boolean;
  #needsSnapshot = false;
  /** The last input that has been sent, and the last that a snapshot may have held in place of its event. */
  #lastSent = 0;
  #lastInSnapshot = 0;
  /** The input that must go in a call of its own, to learn whether it is the one that was refused. */
  #suspect = 0;
  /** Since when no call has reached the agent. */
  #lostAt: number | undefined;
  #call: Call | undefined;
  #stall: { number: number; timer: ReturnType<typeof setTimeout> } | undefined;
  #ending: { error: unknown } | undefined;

  constructor(options: ConnectionOptions) {
    this.#options = options;
    this.taskId = options.taskId;
    this.#isDuplex = options.isDuplex;
    options.signal.addEventListener('abort', () => this.#end(options.signal.reason));
  }

  get hasInput(): boolean {
    return this.#inputs.oldest !== undefined;
  }

  send(input: Input): Promise<void> {
    if (this.#ending) return Promise.reject(this.#ending.error);
    const acknowledged = this.#inputs.add(input);
    this.#review();
    return acknowledged;
  }

  /** Inputs are sent and acknowledged only while this is read. */
  async *events(): AsyncGenerator<StreamResponse> {
    const { signal, reconnectTimeoutMs } = this.#options;
    try {
      await this.#state.until(() => this.taskId !== undefined || this.hasInput || this.#ending);
      for (let pauseMs = 0; !this.#ending; ) {
        const call = this.#newCall();
        const [generation, oldest] = [this.#generations.last, this.#inputs.oldest];
        let retryAfterMs = 0;
        try {
          yield* this.#read(call);
        } catch (error) {
          if (!call.controller.signal.aborted) retryAfterMs = this.#recover(call, error);
          if (isRetryable(error)) {
            this.#lostAt ??= Date.now();
            if (Date.now() + retryAfterMs - this.#lostAt >= reconnectTimeoutMs) throw error;
          }
        } finally {
          call.takesInput = false;
          this.#call = undefined;
          this.#review();
        }
        const wasUseful =
          this.#generations.last !== generation ||
          (oldest && this.#inputs.oldest !== oldest) ||
          call.controller.signal.aborted;
        pauseMs = wasUseful ? 0 : Math.min(pauseMs * 2 || FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
        if (pauseMs + retryAfterMs > 0) await pause(Math.max(pauseMs, retryAfterMs), signal);
      }
      signal.throwIfAborted();
    } catch (error) {
      this.#end(error);
      throw error;
    }
  }

  #newCall(): Call {
    const first = this.#inputs.oldest?.number ?? 0;
    const isResumed = !this.#needsSnapshot && this.#generations.last !== undefined;
    const controller = new AbortController();
    const takesInput = first > 0 && first !== this.#suspect;
    this.#call = { controller, first, sent: first, takesInput, isResumed, hadEvent: false };
    this.#lastSent = Math.max(this.#lastSent, first);
    this.#review();
    return this.#call;
  }

  async *#read(call: Call): AsyncGenerator<StreamResponse> {
    for await (const event of this.#open(call)) {
      // The agent says nothing before it has committed the first input.
      this.#inputs.acknowledgeUpTo(call.first);
      this.#inputs.observe(event, call.sent);
      call.hadEvent = true;
      this.#lostAt = undefined;
      if (event.task) this.#lastInSnapshot = this.#lastSent;
      this.taskId ??= event.task?.id;
      const order = this.#generations.take(event);
      this.#needsSnapshot = order === 'gap';
      if (order === 'gap') return;
      const isOver =
        event.message !== undefined || isTerminal(statusOf(event)?.state ?? 'TASK_STATE_WORKING');
      if (isOver)
        this.#end(new A2AError('UNSUPPORTED_OPERATION', 'The agent has finished, and takes no more input'));
      else this.#review();
      if (order === 'next') yield event;
      if (isOver) return;
    }
  }

  async *#open(call: Call): AsyncGenerator<StreamResponse> {
    const { remote } = this.#options;
    const { signal } = call.controller;
    const position: StreamPosition = {
      lastEventId: call.isResumed ? this.#generations.last : undefined,
      opened: () => {
        this.#lostAt = undefined;
      },
    };
    const first = this.#inputs.oldest;
    if (first) {
      const laterInputs = { [Symbol.asyncIterator]: () => this.#laterInputs(call) };
      const request = first.request(this.taskId) as object as RequestOf<'SendLiveMessage'>;
      return yield* remote.stream('SendLiveMessage', request, { signal, position, laterInputs });
    }
    const request = { id: this.taskId as string };
    try {
      yield* remote.stream('SubscribeToTask', request, { signal, position });
    } catch (error) {
      if (!hasReason(error, 'UNSUPPORTED_OPERATION')) throw error;
      // A task that has finished refuses subscribers.
      yield { task: await remote.call('GetTask', request, { signal }) };
    }
  }

  async *#laterInputs(call: Call): AsyncGenerator<Metadata> {
    let sent = call.first;
    const next = () => {
      const input = this.taskId === undefined ? undefined : this.#inputs.after(sent);
      return input && input.number < (this.#inputs.oldest?.number ?? 0) + WINDOW ? input : undefined;
    };
    for (;;) {
      if (this.#isDuplex) await this.#state.until(() => next() || !call.takesInput);
      // A request that is made again, as with new credentials, carries what it did before.
      const input = (call.takesInput || sent < call.sent) && next();
      if (!input) break;
      sent = input.number;
      call.sent = Math.max(call.sent, sent);
      this.#lastSent = Math.max(this.#lastSent, sent);
      yield input.request(this.taskId);
    }
    call.takesInput = false;
    this.#review();
  }

  /** Gives how long to wait before the next call, or throws if there is to be none. */
  #recover(call: Call, error: unknown): number {
    if (isRetryable(error)) return (error.retryAfterSeconds ?? 0) * 1000;
    // The credentials have expired on the way. The next call gets new ones.
    if (call.hadEvent && hasReason(error, 'UNAUTHENTICATED')) return 0;
    if (call.first === 0 || this.taskId === undefined || !(error instanceof A2AError)) throw error;
    const oldest = this.#inputs.oldest?.number ?? 0;
    // A later input can end a call before an earlier one, which is stored, has been acknowledged.
    if (oldest < call.sent) this.#suspect = oldest;
    // The oldest input was refused, and the later ones may depend on it. The task goes on.
    else if (oldest === call.sent) this.#inputs.rejectAll(error);
    return 0;
  }

  /** Gives up the call if it cannot carry what is waiting, and watches for an input that gets no answer. */
  #review(): void {
    const [call, oldest] = [this.#call, this.#inputs.oldest];
    this.#state.changed();
    if (call && oldest && !call.takesInput && oldest.number > call.sent) call.controller.abort();
    if (call && this.#stall?.number === oldest?.number) return;
    clearTimeout(this.#stall?.timer);
    this.#stall = call &&
      oldest && { number: oldest.number, timer: setTimeout(() => this.#stalled(call), STALLED_MS) };
  }

  /**
   * Ends the request's body, for a proxy that waits for that. An input that the agent has already gets no new event, so the
   * snapshot that begins a new call must acknowledge it. That is a last resort, since a snapshot acknowledges no later chunk.
   */
  #stalled(call: Call): void {
    if (!call.hadEvent && this.#options.remote.interface.protocolBinding !== 'GRPC') this.#isDuplex = false;
    call.takesInput = false;
    this.#state.changed();
    const { oldest } = this.#inputs;
    if (!oldest || (!call.isResumed && !call.hadEvent)) return;
    const startAfresh = () => {
      this.#needsSnapshot = true;
      call.controller.abort();
    };
    if (oldest.hasGivenId || oldest.number <= this.#lastInSnapshot) startAfresh();
    else this.#stall = { number: oldest.number, timer: setTimeout(startAfresh, PATIENCE_MS) };
  }

  #end(error: unknown): void {
    this.#ending ??= { error };
    clearTimeout(this.#stall?.timer);
    this.#inputs.rejectAll(this.#ending.error);
    this.#call?.controller.abort();
    this.#state.changed();
  }
}
