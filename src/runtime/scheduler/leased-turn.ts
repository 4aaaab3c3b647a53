import { setTimeout as sleep } from 'node:timers/promises';
import { SpanKind } from '@opentelemetry/api';
import { messageOf } from '../../protocol/errors.ts';
import { failureEvent } from '../../protocol/events.ts';
import type { Message, StreamResponse, TaskState } from '../../protocol/types.ts';
import {
  type Lease,
  type Memo,
  type NewSignal,
  storeUnavailable,
  type TaskHead,
  type TaskWrite,
  type WriteResult,
} from '../../store/task-store.ts';
import { timeOrderedId } from '../../support/ids.ts';
import type { Log } from '../../support/log.ts';
import { shorten } from '../../support/text.ts';
import { Traced } from '../../support/trace.ts';
import {
  type Failure,
  failureMemo,
  type Pause,
  type PendingSend,
  type Turn,
  type TurnInput,
} from '../driver.ts';
import { TurnWriter } from '../log/turn-writer.ts';
import type { RuntimeServices } from './runtime-services.ts';

export const LEASE_LOST = 'The task was canceled or taken over';

/** A turn waits for a store that is down for this many times `leaseMs`. */
const OUTAGE_LEASES = 3;

/** The delay of a deferred turn that only a signal begins: a thousand years. */
const NEVER_MS = 1000 * 365 * 24 * 3600_000;

export interface TurnStart
  extends Partial<Pick<Turn, 'opening' | 'pendingSend' | 'isResumed' | 'isRetry' | 'onHold'>> {
  head: Pick<TaskHead, 'id' | 'contextId' | 'agent' | 'owner' | 'skill'>;
  input: TurnInput;
  /** Says that the previous attempt was cut off. */
  interruption?: Memo;
}

interface TurnHooks {
  /** Called, perhaps more than once, when the turn no longer needs its lease. */
  release(nextTurnInMs?: number): void;
  resume(): Promise<boolean>;
  wake(): void;
}

const MAX_STACK_LENGTH = 16_000;

function stackOf(error: unknown, depth = 0): string {
  if (!(error instanceof Error)) return messageOf(error);
  const cause =
    error.cause !== undefined && depth < 5 ? `\nCaused by: ${stackOf(error.cause, depth + 1)}` : '';
  return `${error.stack ?? error.message}${cause}`;
}

function describeError(error: unknown, reference: string): Failure['error'] {
  const name = error instanceof Error ? error.name : 'Error';
  return {
    name,
    message: shorten(messageOf(error), 1000),
    stack: shorten(stackOf(error), MAX_STACK_LENGTH),
    reference,
  };
}

/** A turn and its lease. It is over at its first `end` or `abort`, whatever its driver goes on doing. */
export class LeasedTurn implements Turn {
  readonly id: string;
  readonly contextId: string;
  readonly agent: string;
  readonly owner: string;
  readonly skill: string | undefined;
  readonly input: TurnInput;
  readonly opening: Message | undefined;
  readonly pendingSend: PendingSend | undefined;
  readonly isResumed: boolean;
  readonly isRetry: boolean;
  readonly onHold: boolean;
  readonly fence: number;
  state: TaskState = 'TASK_STATE_WORKING';
  question: string | undefined;
  readonly lease: Lease;
  readonly writer: TurnWriter;
  readonly log: Log;
  readonly traced: Traced;
  readonly startedAt = performance.now();
  renewedAt = this.startedAt;
  over = false;
  isTooLarge = false;
  onSignal: Turn['onSignal'];
  onAbort: Turn['onAbort'];
  readonly #services: RuntimeServices;
  readonly #hooks: TurnHooks;
  #controller: AbortController | undefined;
  #abortReason: Error | undefined;

  constructor({ head, ...start }: TurnStart, fence: number, services: RuntimeServices, hooks: TurnHooks) {
    this.id = head.id;
    this.contextId = head.contextId;
    this.agent = head.agent;
    this.owner = head.owner;
    this.skill = head.skill;
    this.input = start.input;
    this.opening = start.opening;
    this.pendingSend = start.pendingSend;
    this.isResumed = start.isResumed === true;
    this.isRetry = start.isRetry === true;
    this.onHold = start.onHold === true;
    this.fence = fence;
    this.lease = { taskId: head.id, fence };
    this.log = services.log;
    this.#services = services;
    this.#hooks = hooks;
    this.traced = new Traced('turn', SpanKind.INTERNAL, start.input.trace, { detached: true });
    this.writer = new TurnWriter(
      this.lease,
      this.input,
      services.taskLog.pacer,
      (write) => this.#append(write),
      (storeError) => (storeError === undefined ? this.abort(LEASE_LOST) : this.loseStore(storeError)),
    );
    if (start.interruption) this.writer.remember(start.interruption);
  }

  get refusal(): Error {
    return this.#abortReason ?? new Error('The task has already ended');
  }

  /** Made on demand: few agents read it, and it is expensive on Node 20. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  confirmLease(): Promise<void> | undefined {
    const { taskLog, leaseMs } = this.#services;
    const askedAt = performance.now();
    if (askedAt - this.renewedAt <= leaseMs / 2) return undefined;
    return this.withRetry(() => taskLog.store.renew([this.lease], leaseMs)).then(
      (lost) => {
        if (lost.length > 0) this.abort(LEASE_LOST);
        else this.renewedAt = askedAt;
      },
      (error) => this.loseStore(error),
    );
  }

  async withRetry<Result>(call: () => Promise<Result>): Promise<Result> {
    const { leaseMs } = this.#services;
    for (let giveUpAt: number | undefined; ; await sleep(Math.min(leaseMs / 20, 500))) {
      try {
        return await call();
      } catch (error) {
        giveUpAt ??= performance.now() + OUTAGE_LEASES * leaseMs;
        if (this.#abortReason || performance.now() > giveUpAt) throw error;
      }
    }
  }

  loseStore(error: unknown): void {
    this.log.error({ err: error, taskId: this.id }, 'stopped a turn that could not reach the store');
    this.#services.taskLog.interrupt(this.id, storeUnavailable(error));
    this.abort('The task store is not available');
  }

  async addSignal(signal: NewSignal, status?: StreamResponse): Promise<void> {
    await this.writer.flushWith({ signal, events: status && [status] });
  }

  writeAlongside(write: () => Promise<void>): void {
    const failed = (err: unknown) =>
      this.log.error({ err, taskId: this.id }, 'lost a write, since the store could not be reached');
    this.writer.waitFor(this.withRetry(write).catch(failed));
  }

  writeTogether(write: Partial<TaskWrite>): Promise<boolean> {
    return this.writer.flushWith(write);
  }

  async end(status?: StreamResponse, error?: Failure['error']): Promise<void> {
    if (this.over) return;
    this.over = true;
    if (status?.statusUpdate?.status.state === 'TASK_STATE_FAILED')
      this.writer.remember(failureMemo({ input: this.input, error }));
    if (status) this.writer.add(status);
    await this.writer.flush();
    this.#release(status, this.writer.needsCleanup ? 0 : undefined);
  }

  async pause({
    status,
    memos,
    delayMs = NEVER_MS,
    input = this.input,
    onHold,
    question,
    seenSignals,
  }: Pause): Promise<boolean> {
    if (this.over) return true;
    this.over = true;
    const lease = { ttlMs: delayMs, deferred: true, input, onHold };
    const paused = await this.writer.flushWith({
      lease,
      question,
      seenSignals,
      memos,
      events: status && [status],
    });
    if (paused) this.#release(status, delayMs);
    else this.over = this.#abortReason !== undefined;
    return this.over;
  }

  async wake(): Promise<boolean> {
    const write = { taskId: this.id, fence: this.fence + 1, events: [], wake: true };
    const { outcome } = await this.withRetry(() => this.#services.taskLog.append(write));
    this.#hooks.wake();
    return outcome === 'committed';
  }

  crash(error: unknown): Promise<void> {
    // The time in a reference lets an operator find its task without an index.
    const reference = timeOrderedId();
    this.log.error({ err: error, taskId: this.id, reference }, 'the agent threw');
    return this.end(
      failureEvent(this, `The agent failed. Reference: ${reference}`),
      describeError(error, reference),
    );
  }

  async discard(): Promise<void> {
    await this.withRetry(() => this.#services.taskLog.store.discard(this.id));
    this.abort('The agent began no task');
  }

  async resume(): Promise<boolean> {
    await this.writer.flush();
    return this.#hooks.resume();
  }

  /** Stops the turn, and writes nothing about it to the task's log. */
  abort(reason: string): void {
    this.over = true;
    this.#abortReason ??= new DOMException(reason, 'AbortError');
    this.#controller?.abort(this.#abortReason);
    this.traced.end({ 'a2a.task.id': this.id });
    this.#hooks.release();
    this.onAbort?.();
  }

  /** A write that the task has no room for fails the task, and is refused like any write after that. */
  async #append(write: TaskWrite): Promise<WriteResult> {
    const { taskLog } = this.#services;
    const result = await this.withRetry(() => taskLog.appendOutput(write));
    if (result.outcome !== 'full') return result;
    const reason = `The task would be larger than its limit of ${taskLog.maxTaskBytes} bytes (limits.taskBytes). Store large content with task.file`;
    const { cleanup, webhook } = write;
    const memos = [failureMemo({ input: this.input })];
    const failure = { ...this.lease, cleanup, webhook, memos, events: [failureEvent(this, reason)] };
    this.log.error({ taskId: this.id, limit: taskLog.maxTaskBytes }, 'failed a task that is too large');
    await this.withRetry(() => taskLog.append(failure));
    this.isTooLarge = true;
    this.abort(reason);
    this.#hooks.wake();
    return { outcome: 'refused' };
  }

  #release(status: StreamResponse | undefined, nextTurnInMs: number | undefined): void {
    const state = status?.statusUpdate?.status.state;
    this.traced.end(
      { 'a2a.task.id': this.id, 'a2a.task.state': state },
      state === 'TASK_STATE_FAILED' ? state : undefined,
    );
    this.#hooks.release(nextTurnInMs);
  }
}
