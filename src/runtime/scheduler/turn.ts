import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { SpanKind } from '@opentelemetry/api';
import { Activities } from '../../agent/journal/activities.ts';
import { TurnMemory } from '../../agent/journal/journal.ts';
import type { TurnInput } from '../../agent/request.ts';
import { isTerminal } from '../../protocol/task-state.ts';
import type { Artifact, Message, StreamResponse } from '../../protocol/types.ts';
import { type Lease, type Memo, storeUnavailable } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';
import { Traced } from '../../support/trace.ts';
import { failureEvent, type TaskIds } from '../log/events.ts';
import { TurnWriter } from '../log/turn-writer.ts';
import type { Host } from './runtime-services.ts';

export const LOST = 'The task was canceled or taken over';

const DROPPED = Promise.resolve({ outcome: 'committed' } as const);

/** For how many leases' time a turn waits for a store that is down. */
const PATIENCE_IN_LEASES = 3;

/** One run of an agent's code under a lease. It is over at its first `end` or `abort`, whatever the code does. */
export class Turn implements TaskIds {
  readonly id: string;
  readonly contextId: string;
  readonly input: TurnInput;
  readonly lease: Lease;
  readonly writer: TurnWriter;
  readonly log: Log;
  readonly traced: Traced;
  readonly activities = new Activities();
  /** Sends what looked like an earlier turn's output, if this turn ends without coming to that turn's question. */
  readonly ifDiverged: (() => void)[] = [];
  /** Work handed to other agents that has not come back. It is canceled if the task ends first. */
  readonly delegations = new Set<{ cancel(): Promise<void>; lookAway(): void }>();
  /** The task has ended, and the turn only goes over its record. */
  readonly unwinding: boolean;
  readonly startedAt = performance.now();
  renewedAt = this.startedAt;
  history: Message[] = [];
  memory = new TurnMemory([]);
  /** Set once the turn has asked or begun to sleep, and only waits for its steps and streams. */
  pausing = false;
  /** What it pauses for. A question comes first, and a sleep is taken up again after the answer. */
  question: { status(): StreamResponse; memo: Memo } | undefined;
  wakeAt: number | undefined;
  readonly #host: Host;
  readonly #onDone: (dueInMs?: number) => void;
  #artifacts: Promise<Artifact[]> | undefined;
  #over = false;
  #controller: AbortController | undefined;
  #abortReason: Error | undefined;

  /** `onDone` is called, perhaps more than once, when the turn has no more use for its lease. */
  constructor(
    start: TaskIds & { fence: number; input: TurnInput; unwinding?: boolean },
    host: Host,
    onDone: (dueInMs?: number) => void,
  ) {
    this.id = start.id;
    this.contextId = start.contextId;
    this.input = start.input;
    this.lease = { taskId: start.id, fence: start.fence };
    this.unwinding = start.unwinding === true;
    this.log = host.log;
    this.#host = host;
    this.#onDone = onDone;
    this.traced = new Traced('turn', SpanKind.INTERNAL, start.input.trace, { detached: true });
    this.writer = new TurnWriter(
      this.lease,
      (write) => (this.unwinding ? DROPPED : this.persist(() => host.taskLog.append(write))),
      (storeError) => (storeError === undefined ? this.abort(LOST) : this.loseStore(storeError)),
    );
  }

  get over(): boolean {
    return this.#over;
  }

  /** Why calls on the task are refused once the turn is over. */
  get refusal(): Error {
    return this.#abortReason ?? new Error('The task has already ended');
  }

  /** Made on demand: few agents read it, and it is dear on Node 20. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  /** Whether the lease may have lapsed, as it does in a process that was paused. */
  get inDoubt(): boolean {
    return performance.now() - this.renewedAt > this.#host.leaseMs / 2;
  }

  async confirmLease(): Promise<void> {
    const askedAt = performance.now();
    await this.persist(() => this.#host.taskLog.store.renew([this.lease], this.#host.leaseMs)).then(
      (lost) => {
        if (lost.length > 0) this.abort(LOST);
        else this.renewedAt = askedAt;
      },
      (error) => this.loseStore(error),
    );
  }

  /** Takes in what earlier turns left. Messages that arrived while that was being read come after it. */
  recall(history: Message[], memos: Memo[]): void {
    const known = new Set(this.history.length > 0 ? history.map(({ messageId }) => messageId) : []);
    this.history = [...history, ...this.history.filter(({ messageId }) => !known.has(messageId))];
    if (memos.length > 0) this.memory = new TurnMemory(memos);
  }

  /** A poll may have brought the message first. */
  hear(message: Message): void {
    if (
      !this.history.some(
        (known) => known.messageId === message.messageId && isDeepStrictEqual(known, message),
      )
    )
      this.history.push(message);
  }

  /** In place, since the agent holds the list. */
  extendHistory(stored: Message[]): void {
    if (stored.length < this.history.length) return;
    for (const [index, message] of stored.entries()) this.history[index] = message;
  }

  /** What earlier turns produced. Read once, and only if it is wanted. */
  storedArtifacts(): Promise<Artifact[]> {
    const read = () => this.#host.taskLog.store.read(this.id, { artifacts: true, historyLength: 0 });
    this.#artifacts ??= this.persist(read).then((found) => found?.task.artifacts ?? []);
    return this.#artifacts;
  }

  /** Repeats a call on the store through a short outage, so that a restart of the database fails no task. */
  async persist<Result>(call: () => Promise<Result>): Promise<Result> {
    const { leaseMs } = this.#host;
    for (let giveUpAt: number | undefined; ; await sleep(Math.min(leaseMs / 20, 500))) {
      try {
        return await call();
      } catch (error) {
        giveUpAt ??= performance.now() + PATIENCE_IN_LEASES * leaseMs;
        if (this.#abortReason || performance.now() > giveUpAt) throw error;
      }
    }
  }

  loseStore(error: unknown): void {
    this.log.error({ err: error, taskId: this.id }, 'stopped a turn that could not reach the store');
    this.#host.taskLog.interrupt(this.id, storeUnavailable(error));
    this.abort('The task store is not available');
  }

  /** A question or a result need not wait for other agents. A sleep does, or the task would sleep through their answers. */
  leaveDelegations(): void {
    for (const delegation of this.delegations) delegation.lookAway();
  }

  /** Steps under way must be recorded first, or the next turn would run them again. */
  pause(): void {
    if (this.pausing) return;
    this.pausing = true;
    void this.activities.idle().then(() => {
      if (this.question) return this.end(this.question.status(), this.question.memo);
      // With no time to wake at, `run` has returned without waiting for the sleep.
      this.pausing = this.wakeAt !== undefined;
      if (this.wakeAt === undefined) return undefined;
      return this.endUntil(Math.max(0, this.wakeAt - Date.now()), this.input);
    });
  }

  /** Ends the turn, with `status` if there is one, and has any replica begin another in `ttlMs`. */
  endUntil(ttlMs: number, input: TurnInput, status?: StreamResponse): Promise<void> {
    return this.#finish(status, () => this.writer.defer({ ttlMs, deferred: true, input }), ttlMs);
  }

  /** Commits the status that settles the task, together with `memo`. */
  end(status: StreamResponse, memo?: Memo): Promise<void> {
    return this.#finish(status, () => memo && this.writer.remember(memo));
  }

  /** The error may hold anything, so it goes to the log and the caller gets a reference to it. */
  crash(error: unknown): Promise<void> {
    const reference = randomUUID();
    this.log.error({ err: error, taskId: this.id, reference }, 'the agent threw');
    return this.end(failureEvent(this, `The agent failed. Reference: ${reference}`));
  }

  /** Deletes a provisional task that has turned out to be none. */
  async discard(): Promise<void> {
    await this.persist(() => this.#host.taskLog.store.discard(this.id));
    this.abort('The agent began no task');
  }

  /** Stops the turn without a word in the log of the task. */
  abort(reason: string): void {
    this.#over = true;
    this.#abortReason ??= new DOMException(reason, 'AbortError');
    this.#controller?.abort(this.#abortReason);
    this.traced.end({ 'a2a.task.id': this.id });
    this.#done();
  }

  async #finish(status: StreamResponse | undefined, queueRest: () => void, dueInMs?: number): Promise<void> {
    if (this.#over) return;
    this.#over = true;
    if (this.memory.owesAnswers) for (const send of this.ifDiverged) send();
    if (status) this.writer.add(status);
    queueRest();
    await this.writer.flush();
    const state = status?.statusUpdate?.status.state;
    this.traced.end(
      { 'a2a.task.id': this.id, 'a2a.task.state': state },
      state === 'TASK_STATE_FAILED' ? state : undefined,
    );
    this.#done(dueInMs);
  }

  #done(dueInMs?: number): void {
    this.#onDone(dueInMs);
    if (this.delegations.size > 0) void this.#cancelDelegations();
  }

  /** Only the store knows whether the task has ended, or merely passed to another turn. */
  async #cancelDelegations(): Promise<void> {
    this.leaveDelegations();
    const open = [...this.delegations];
    this.delegations.clear();
    try {
      const head = await this.#host.taskLog.store.head(this.id);
      if (head && isTerminal(head.state)) for (const delegation of open) void delegation.cancel();
    } catch (error) {
      this.log.warn({ err: error, taskId: this.id }, 'could not tell whether to cancel a delegated task');
    }
  }
}
