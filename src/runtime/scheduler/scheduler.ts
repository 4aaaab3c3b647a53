import { unwind } from '../../agent/journal/unwinding.ts';
import type { RequestFacts, TurnInput } from '../../agent/request.ts';
import { A2AError } from '../../protocol/errors.ts';
import type { Message } from '../../protocol/types.ts';
import type { LeaseRequest, Position, TaskHead, WriteResult } from '../../store/task-store.ts';
import { statusEvent } from '../log/events.ts';
import type { Host } from './runtime-services.ts';
import { LOST, Turn } from './turn.ts';

/** What does the work of an agent's turns. */
export interface Driver {
  /** The agent's, as its tasks are stored. */
  id: string;
  /** Whether a turn that a crash cut off is begun again. */
  resumable: boolean;
  drive(turn: Turn, facts: RequestFacts): Promise<void>;
  /** Called in place of `drive` for a turn that was over before it could begin. */
  abandoned?(taskId: string): void;
}

export interface TurnStart {
  head: Omit<TaskHead, 'state' | 'seq' | 'fence'>;
  input: TurnInput;
  /** For a new task, whose history is this and which has no memos. */
  opening?: Message;
  /** It must begin here and now, or not at all. */
  provisional?: boolean;
}

interface Grant {
  fence: number;
  /** When the lease was asked for. Its answer may have waited out a pause, so its age counts from here. */
  askedAt: number;
  /** Gives back the turn's place. */
  release(): void;
}

/** The turns of one agent that run in this process, and its queue of turns that wait for a place. */
export class Turns {
  readonly driver: Driver;
  readonly running = new Map<string, Turn>();
  /** About how many turns are queued: as last counted in the store, and those queued here since. */
  queued = 0;
  queueCountedAt = 0;
  /** The task that has its last attempt here, then those that wait for it to end. */
  readonly lastAttempts: string[] = [];
  readonly #host: Host;
  readonly #onDue: (inMs: number) => void;

  /** `onDue` is told when there will be a turn to claim. */
  constructor(driver: Driver, host: Host, onDue: (inMs: number) => void) {
    this.driver = driver;
    this.#host = host;
    this.#onDue = onDue;
  }

  /**
   * Commits a turn's lease by `write`: held, if the turn has a place here, or deferred, which queues it for any
   * replica. If that is committed, the caller must call `start`.
   */
  async begin(turn: TurnStart, write: (lease: LeaseRequest) => Promise<WriteResult>) {
    const { turnCapacity, leaseMs, limits } = this.#host;
    const hasPlace =
      turn.provisional || limits.queuedTurns === 0 || (turnCapacity.free > 0 && this.queued === 0);
    const release = hasPlace ? turnCapacity.reserve() : this.#joinQueue();
    const lease = hasPlace
      ? { ttlMs: leaseMs, input: this.driver.resumable ? turn.input : undefined }
      : { ttlMs: 0, deferred: true, input: turn.input };
    const askedAt = performance.now();
    let result: WriteResult | undefined;
    try {
      result = await write(lease);
    } finally {
      if (result?.outcome !== 'committed') release();
    }
    const fence = result.outcome === 'committed' ? result.fence : 0;
    return { result, start: () => (hasPlace ? this.run(turn, { fence, askedAt, release }) : this.#onDue(0)) };
  }

  /** Runs a turn whose lease has been committed. */
  run({ head, input, opening }: TurnStart, { fence, askedAt, release }: Grant): void {
    const { store } = this.#host.taskLog;
    const turn = new Turn({ id: head.id, contextId: head.contextId, fence, input }, this.#host, (dueInMs) => {
      if (this.running.get(head.id) === turn) this.running.delete(head.id);
      release();
      if (dueInMs !== undefined) this.#onDue(dueInMs);
      if (this.queued > 0) this.#onDue(0);
    });
    turn.renewedAt = askedAt;
    const other = this.running.get(head.id);
    (other && other.lease.fence > fence ? turn : other)?.abort(LOST);
    if (turn.over) return;
    this.running.set(head.id, turn);

    const recall = async () => {
      const [found, memos] = await turn.persist(() =>
        Promise.all([store.read(head.id, { artifacts: false }), store.memos(head.id)]),
      );
      if (found?.head.fence !== fence) return turn.abort(LOST);
      turn.recall(found.task.history ?? [], memos);
      if (found.head.state === 'TASK_STATE_SUBMITTED')
        turn.writer.add(statusEvent(head, 'TASK_STATE_WORKING'));
    };
    const begin = async () => {
      if (opening) turn.recall([opening], []);
      else await recall().catch((error) => turn.loseStore(error));
      if (turn.inDoubt) await turn.confirmLease();
      const [message] = turn.history;
      if (turn.over || !message) return this.driver.abandoned?.(head.id);
      const { id: taskId, contextId, skill } = head;
      const facts = { store, scope: head, message, taskId, contextId, skill, ...input };
      await turn.traced.around(() => this.driver.drive(turn, facts));
    };
    begin().catch((error) => turn.crash(error));
  }

  /** Takes in that a task has just been ended here, by something other than its turn. */
  ended(head: TaskHead, reason: string): void {
    const turn = this.running.get(head.id);
    const cancelsItsOwn = turn !== undefined && turn.delegations.size > 0;
    turn?.abort(reason);
    if (cancelsItsOwn) return;
    unwind(this.#host, this.driver, head).catch((error) =>
      this.#host.log.warn({ err: error, taskId: head.id }, 'could not look for delegated tasks to cancel'),
    );
  }

  /** Takes in what other processes have done to a task: a cancel, a takeover, or a message. */
  async heed({ taskId, fence, messages }: Position): Promise<void> {
    const turn = this.running.get(taskId);
    if (!turn || turn.over) return;
    if (fence > turn.lease.fence) return turn.abort(LOST);
    if (messages === 0 || messages < turn.history.filter(({ role }) => role === 'ROLE_USER').length) return;
    const found = await this.#host.taskLog.store.read(taskId, { artifacts: false });
    turn.extendHistory(found?.task.history ?? []);
  }

  async renewLeases(): Promise<void> {
    const { taskLog, leaseMs } = this.#host;
    const now = performance.now();
    const due = [...this.running.values()].filter(({ renewedAt }) => now - renewedAt >= leaseMs / 4);
    if (due.length === 0) return;
    const lost = new Set(
      (
        await taskLog.store.renew(
          due.map(({ lease }) => lease),
          leaseMs,
        )
      ).map(({ taskId }) => taskId),
    );
    for (const turn of due) {
      if (!lost.has(turn.id)) turn.renewedAt = now;
      else if (!turn.over) turn.abort(LOST);
    }
  }

  #joinQueue(): () => void {
    const { queuedTurns, runningTurns } = this.#host.limits;
    if (this.queued >= queuedTurns) {
      const message = `The server is at its limit of ${runningTurns} running turns and ${queuedTurns} queued ones`;
      throw new A2AError('RESOURCE_EXHAUSTED', message, { retryAfterSeconds: 1 });
    }
    this.queued++;
    return () => {
      this.queued = Math.max(0, this.queued - 1);
    };
  }
}
