import { A2AError } from '../../protocol/errors.ts';
import { statusEvent } from '../../protocol/events.ts';
import type { QuestionChanges } from '../../protocol/log-event.ts';
import type { LeaseRequest, Position, TaskHead, TaskWrite, WriteResult } from '../../store/task-store.ts';
import { inOwnContext } from '../../support/async-context.ts';
import { ChurnMap } from '../../support/churn-map.ts';
import type { Driver } from '../driver.ts';
import { LEASE_LOST, LeasedTurn, type TurnStart } from './leased-turn.ts';
import type { RuntimeServices } from './runtime-services.ts';
import { TurnQueue } from './turn-queue.ts';

interface HeldLease {
  fence: number;
  /** When the lease was requested. The reply may have been delayed, so the lease's age counts from here. */
  askedAt: number;
  /** Frees the turn's worker slot. */
  release(): void;
}

/** Runs one agent's turns in this process, and queues them in the store when all worker slots are busy. */
export class Scheduler {
  readonly driver: Driver;
  readonly services: RuntimeServices;
  readonly running = new ChurnMap<string, LeasedTurn>();
  readonly queue = new TurnQueue();
  readonly #onDue: (inMs: number) => void;
  readonly #onFreeSlot: () => void;

  /** `onDue` is told when there will be a turn to claim. */
  constructor(
    driver: Driver,
    services: RuntimeServices,
    onDue: (inMs: number) => void,
    onFreeSlot: () => void,
  ) {
    this.#onFreeSlot = onFreeSlot;
    this.driver = driver;
    this.services = services;
    this.#onDue = onDue;
  }

  /**
   * Has `write` commit a lease for a new turn. The lease is held here if a worker slot is free. Otherwise it is deferred,
   * which queues the turn for any replica. If the write is committed, the caller must call `start`.
   */
  async begin(turn: TurnStart, write: (lease: LeaseRequest) => Promise<WriteResult>) {
    const { leaseMs } = this.services;
    const release = this.#takeSlot(turn);
    const joined = release ? undefined : this.queue.join(turn.head.owner);
    const lease = release
      ? { ttlMs: leaseMs, input: this.driver.resumable ? turn.input : undefined }
      : { ttlMs: 0, deferred: true, input: turn.input };
    const askedAt = performance.now();
    let result: WriteResult | undefined;
    try {
      result = await write(lease);
    } finally {
      joined?.(result?.outcome === 'committed');
      if (result?.outcome !== 'committed') release?.();
    }
    const fence = result.outcome === 'committed' ? result.fence : 0;
    return { result, start: () => (release ? this.run(turn, { fence, askedAt, release }) : this.#onDue(0)) };
  }

  /** Begins the next turn of a waiting task, together with `write`. It is refused if another turn has begun since `head` was read. */
  beginNext(
    turn: TurnStart & { head: TaskHead },
    { events = [], ...write }: Partial<TaskWrite> = {},
    questions?: QuestionChanges,
  ) {
    const { head } = turn;
    return this.begin(turn, (lease) => {
      const status = statusEvent(head, lease.deferred ? 'TASK_STATE_SUBMITTED' : 'TASK_STATE_WORKING');
      return this.services.taskLog.append({
        ...write,
        taskId: head.id,
        fence: head.fence,
        events: [...events, { ...status, questions }],
        lease,
      });
    });
  }

  /** Runs a turn whose lease has been committed. */
  run(start: TurnStart, { fence, askedAt, release }: HeldLease): void {
    const { id } = start.head;
    const turn = new LeasedTurn(start, fence, this.services, {
      release: (nextTurnInMs) => {
        if (this.running.get(id) === turn) this.running.delete(id);
        release();
        if (nextTurnInMs !== undefined) this.#onDue(nextTurnInMs);
        this.#onFreeSlot();
      },
      resume: () => this.#resume(turn),
      wake: () => this.#onDue(0),
    });
    turn.renewedAt = askedAt;
    const other = this.running.get(id);
    if (other && other.fence > fence) turn.abort(LEASE_LOST);
    else if (other && !other.over) other.abort(LEASE_LOST);
    if (!turn.over) this.running.set(id, turn);
    this.#drive(turn).catch((error) => turn.crash(error));
  }

  /** Call this when something other than its own turn has ended a task. It may have a cleanup to run. */
  ended(taskId: string, reason: string): void {
    this.running.get(taskId)?.abort(reason);
    this.#onDue(0);
  }

  /** Makes a paused task's next turn due now, unless a turn has begun since `head` was read. */
  async wake({ id: taskId, fence }: TaskHead): Promise<void> {
    await this.services.taskLog.append({ taskId, fence, events: [], wake: true });
    this.#onDue(0);
  }

  /** Call this when a signal has been committed. */
  signaled(taskId: string): void {
    const turn = this.running.get(taskId);
    if (turn?.over === false) turn.onSignal?.();
    else this.#onDue(0);
  }

  /** Applies what other processes have done to a task: a cancel, a takeover, or a signal. */
  applyRemoteChanges({ taskId, fence, signals }: Position): void {
    const turn = this.running.get(taskId);
    if (!turn || turn.over) return;
    if (fence > turn.fence) turn.abort(LEASE_LOST);
    else turn.onSignal?.(signals);
  }

  async renewLeases(): Promise<void> {
    const { taskLog, leaseMs } = this.services;
    const now = performance.now();
    const due = [...this.running.values()].filter(({ renewedAt }) => now - renewedAt >= leaseMs / 4);
    if (due.length === 0) return;
    const leases = due.map(({ lease }) => lease);
    const lost = new Set((await taskLog.store.renew(leases, leaseMs)).map(({ taskId }) => taskId));
    for (const turn of due) {
      if (!lost.has(turn.id)) turn.renewedAt = now;
      else if (!turn.over) turn.abort(LEASE_LOST);
    }
  }

  async #drive(turn: LeasedTurn): Promise<void> {
    if (!turn.opening) await this.#readHead(turn).catch((error) => turn.loseStore(error));
    const confirmed = turn.confirmLease();
    if (confirmed) await confirmed;
    const run = () => turn.traced.around(() => this.driver.run(turn));
    // A first turn that starts at once belongs to its request.
    if (!turn.over)
      return turn.opening ? run() : inOwnContext(() => this.services.watchdog.around(turn.id, run));
    turn.pendingSend?.reject(
      new A2AError('UNAVAILABLE', 'The task was lost before it began', { retryAfterSeconds: 1 }),
    );
  }

  async #readHead(turn: LeasedTurn): Promise<void> {
    const head = await turn.withRetry(() => this.services.taskLog.store.head(turn.id));
    if (head?.fence !== turn.fence) return turn.abort(LEASE_LOST);
    turn.state = head.state;
    turn.question = head.question;
    if (head.state === 'TASK_STATE_SUBMITTED') turn.writer.add(statusEvent(head, 'TASK_STATE_WORKING'));
  }

  async #resume(last: LeasedTurn): Promise<boolean> {
    const head = await this.services.taskLog.store.head(last.id);
    if (head?.state !== 'TASK_STATE_AUTH_REQUIRED') return this.running.has(last.id);
    const input = { ...last.input, answerAfter: undefined };
    const { result, start } = await this.beginNext({ head, input, isResumed: true });
    if (result.outcome === 'committed') start();
    return result.outcome === 'committed';
  }

  /** Gives nothing if the turn is to be queued. Only a new task is ever refused. */
  #takeSlot({ head: { owner }, input, pendingSend, isResumed }: TurnStart): (() => void) | undefined {
    const { workerSlots, limits } = this.services;
    const isAnswer = input.answerAfter !== undefined;
    const isNext = isAnswer || this.queue.lengthFor(owner) === 0;
    if (isResumed || (isNext && workerSlots.hasRoomFor(owner, isAnswer))) return workerSlots.occupy(owner);
    if (isAnswer) return undefined;
    if (pendingSend || limits.queuedTurns === 0) return workerSlots.reserve(owner);
    return void this.queue.checkRoom(owner, limits);
  }
}
