import { setTimeout as sleep } from 'node:timers/promises';
import type { Message } from '../protocol/types.ts';
import type { Lease, LeaseRequest, TaskHead, WriteResult } from '../store/task-store.ts';
import type { TurnInput } from './agent-request.ts';
import type { Agent } from './define-agent.ts';
import { failureEvent, type TaskIds } from './events.ts';
import type { Host } from './host.ts';
import { findSkill, runOf } from './negotiation.ts';
import { runTurn } from './task-handle.ts';
import { Turn } from './turn.ts';

/** A turn that keeps killing its process must not do so for ever. */
const MAX_ATTEMPTS = 5;
const CUT_OFF = 'The server stopped while the task was running, so its work may be incomplete.';

interface TurnStart {
  head: Omit<TaskHead, 'state' | 'seq' | 'fence'>;
  input: TurnInput;
  /** For a new task, whose history is this and which has no memos. */
  opening?: Message;
}

/** The turns of one agent that run in this process, and the upkeep of their leases. */
export class Turns {
  readonly #agent: Agent;
  readonly #host: Host;
  readonly #running = new Map<string, { turn: Turn; renewedAt: number }>();

  constructor(agent: Agent, host: Host) {
    this.#agent = agent;
    this.#host = host;
  }

  /** Takes a place for a turn and commits its lease by `write`. If that is committed, the caller must call `start`. */
  async begin(turn: TurnStart, write: (lease: LeaseRequest) => Promise<WriteResult>) {
    const release = this.#host.turnCapacity.reserve();
    const lease = { ttlMs: this.#host.leaseMs, input: this.#agent.resumable ? turn.input : undefined };
    let result: WriteResult | undefined;
    try {
      result = await write(lease);
    } finally {
      if (result?.outcome !== 'committed') release();
    }
    const fence = result.outcome === 'committed' ? result.fence : undefined;
    return { result, start: () => fence && this.#run(turn, fence, release) };
  }

  /** `release` gives back the turn's place. */
  #run({ head, input, opening }: TurnStart, fence: number, release: () => void): void {
    const { taskLog, log } = this.#host;
    const turn = new Turn({ ...head, fence }, taskLog, log, () => {
      if (this.#running.get(head.id)?.turn === turn) this.#running.delete(head.id);
      release();
    });
    this.#running.set(head.id, { turn, renewedAt: performance.now() });

    const begin = async () => {
      if (opening) turn.recall([opening], []);
      else {
        const found = await taskLog.store.read(head.id, { artifacts: false });
        if (found?.head.fence !== fence) return turn.abort('The task was canceled or taken over');
        turn.recall(found.task.history ?? [], await taskLog.store.memos(head.id));
      }
      const [message] = turn.history;
      if (turn.over || !message) return;
      const run = runOf(this.#agent, findSkill(this.#agent, head.skill));
      const { id: taskId, contextId, skill } = head;
      await runTurn(turn, run, {
        ...input,
        store: taskLog.store,
        scope: head,
        message,
        taskId,
        contextId,
        skill,
      });
    };
    begin().catch((error) => turn.crash(error));
  }

  get(taskId: string): Turn | undefined {
    return this.#running.get(taskId)?.turn;
  }

  async renewLeases(): Promise<void> {
    const { taskLog, leaseMs } = this.#host;
    const now = performance.now();
    const due = [...this.#running.values()].filter(({ renewedAt }) => now - renewedAt >= leaseMs / 4);
    if (due.length === 0) return;
    const lost = await taskLog.store.renew(
      due.map(({ turn }) => turn.lease),
      leaseMs,
    );
    for (const entry of due) entry.renewedAt = now;
    for (const { taskId, fence } of lost) {
      const turn = this.get(taskId);
      if (turn?.lease.fence === fence && !turn.over) turn.abort('The task was canceled or taken over');
    }
  }

  /** Resumes or fails the turns whose process has died. */
  async recover(): Promise<void> {
    const { taskLog, turnCapacity, leaseMs, log } = this.#host;
    const { id: agent, resumable } = this.#agent;
    const limit = resumable ? turnCapacity.free : 1000;
    const claims = await taskLog.store.claimExpired({
      agent,
      limit,
      ttlMs: leaseMs,
      except: [...this.#running.keys()],
    });
    await Promise.all(
      claims.map(({ head, attempts, input }) => {
        const resumes = resumable && input !== undefined && attempts <= MAX_ATTEMPTS;
        log.warn(
          { taskId: head.id, attempts },
          resumes ? 'resuming a task that was cut off' : 'failing a task that was cut off',
        );
        if (resumes) return this.#run({ head, input: input as TurnInput }, head.fence, turnCapacity.occupy());
        const reason =
          attempts > MAX_ATTEMPTS
            ? `The task was cut off ${MAX_ATTEMPTS} times, and will not be run again.`
            : CUT_OFF;
        return this.#fail(head, { taskId: head.id, fence: head.fence }, reason);
      }),
    );
  }

  /** Gives running turns until `drainMs` to finish. Then fails the rest, or leaves them to be resumed. */
  async drain(drainMs: number): Promise<void> {
    const deadline = performance.now() + drainMs;
    while (this.#host.turnCapacity.used > 0 && performance.now() < deadline) await sleep(10);
    await Promise.all(
      [...this.#running.values()].map(async ({ turn }) => {
        turn.abort('The server is shutting down');
        await turn.writer.flush();
        if (this.#agent.resumable) await this.#host.taskLog.store.surrender(turn.lease);
        else await this.#fail(turn, turn.lease, CUT_OFF);
      }),
    );
  }

  async #fail(task: TaskIds, lease: Lease, reason: string): Promise<void> {
    await this.#host.taskLog.append({ ...lease, events: [failureEvent(task, reason)] });
  }
}
