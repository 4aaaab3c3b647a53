import { setTimeout as sleep } from 'node:timers/promises';
import { A2AError, taskNotFound } from '../protocol/errors.ts';
import type { Position } from '../store/task-store.ts';
import { BackgroundJob } from '../support/background-job.ts';
import { failOverdueTurns, keepHouse } from './scheduler/housekeeping.ts';
import { handOver, recover, runDeferred } from './scheduler/recovery.ts';
import type { Host } from './scheduler/runtime-services.ts';
import { type Driver, Turns } from './scheduler/scheduler.ts';
import { LOST } from './scheduler/turn.ts';
import { grantAuthorization, onceSettled } from './service/grants.ts';

export function shuttingDown(): A2AError {
  return new A2AError('UNAVAILABLE', 'The server is shutting down', { retryAfterSeconds: 1 });
}

/** Runs agents on one store. In the background it keeps up their leases and readers, and takes on waiting work. */
export class Runtime {
  readonly host: Host;
  readonly #agents = new Map<string, Turns>();
  readonly #tickMs: number;
  readonly #chores: Record<'upkeep' | 'recovery' | 'queue' | 'house', BackgroundJob>;
  #lastOutageAt = Number.NEGATIVE_INFINITY;

  constructor(host: Host) {
    const { leaseMs, answerTimeoutMs = Infinity, retentionMs = Infinity } = host;
    const failed = (err: unknown) => this.#noteOutage(err);
    this.host = host;
    this.#tickMs = Math.min(leaseMs / 10, 1000);
    const houseMs = Math.max(Math.min(answerTimeoutMs / 10, retentionMs / 10, 60_000), 20);
    this.#chores = {
      upkeep: new BackgroundJob(this.#tickMs, () => this.#keepUp(), failed),
      recovery: new BackgroundJob(this.#tickMs, () => this.#recover(), failed),
      queue: new BackgroundJob(
        this.#tickMs,
        () => this.#forEachAgent((turns) => runDeferred(host, turns)),
        failed,
      ),
      house: new BackgroundJob(houseMs, () => keepHouse(host, this.#agents, () => !this.#closing), failed),
    };
    host.taskLog.store.watch?.((positions) => this.#heed(positions).catch(failed));
  }

  get queued(): number {
    return [...this.#agents.values()].reduce((sum, { queued }) => sum + queued, 0);
  }

  add(driver: Driver): Turns {
    // What is due later than the next tick is left to the ticks, so a long sleep holds no memory.
    const turns = new Turns(driver, this.host, (inMs) => {
      if (inMs === 0) this.#chores.queue.run();
      else if (inMs < this.#tickMs) setTimeout(() => this.#chores.queue.run(), inMs + 1).unref();
    });
    this.#agents.set(driver.id, turns);
    return turns;
  }

  /** Drops a running turn as a crash would, and leaves its lease to lapse. */
  cutOff(taskId: string): void {
    for (const turns of this.#agents.values()) turns.running.get(taskId)?.abort('The process has crashed');
  }

  async grant(taskId: string, name: string, value: unknown): Promise<void> {
    if (this.#closing) throw shuttingDown();
    const found = await onceSettled(this.host.taskLog, taskId);
    const turns = this.#agents.get(found.head.agent);
    if (!turns) throw taskNotFound(taskId);
    await grantAuthorization(this.host.taskLog, turns, found, { name, value });
  }

  /** Lets turns finish for up to `drainMs`, hands the rest over and ends every reader. The store stays open. */
  async close(drainMs: number): Promise<void> {
    const { upkeep, ...takers } = this.#chores;
    const deadline = performance.now() + drainMs;
    await Promise.all(Object.values(takers).map((chore) => chore.stop()));
    while (this.host.turnCapacity.used > 0 && performance.now() < deadline) await sleep(10);
    await this.#forEachAgent((turns) => handOver(this.host, turns));
    await upkeep.stop();
    this.host.taskLog.close(shuttingDown());
  }

  get #closing(): boolean {
    return this.#chores.queue.stopped;
  }

  async #forEachAgent(work: (turns: Turns) => Promise<void>): Promise<void> {
    for (const turns of this.#agents.values()) await work(turns);
  }

  #noteOutage(err: unknown): void {
    const now = performance.now();
    if (now - this.#lastOutageAt > this.host.leaseMs)
      this.host.log.error({ err }, 'could not reach the task store');
    this.#lastOutageAt = now;
  }

  /** After an outage or a stall every lease may have lapsed, so their holders get a moment to renew them. */
  async #recover(): Promise<void> {
    const { leaseMs } = this.host;
    const startedAt = performance.now();
    if (startedAt - this.#lastOutageAt < leaseMs / 3) return;
    await this.#forEachAgent((turns) => recover(this.host, turns));
    if (performance.now() - startedAt > leaseMs / 3) this.#lastOutageAt = performance.now();
  }

  /** Polls for what other processes have written, since a hint of it may be lost. */
  async #keepUp(): Promise<void> {
    const { taskLog } = this.host;
    const agents = [...this.#agents.values()];
    for (const turns of agents) failOverdueTurns(this.host, turns);
    await Promise.all(agents.map((turns) => turns.renewLeases()));

    const watched = new Set([
      ...taskLog.followedIds,
      ...agents.flatMap((turns) => [...turns.running.keys()]),
    ]);
    if (watched.size === 0) return;
    const positions = await taskLog.store.positions([...watched]);
    for (const { taskId } of positions) watched.delete(taskId);
    for (const erased of watched) {
      taskLog.interrupt(erased, taskNotFound(erased));
      for (const turns of agents) turns.running.get(erased)?.abort(LOST);
    }
    await this.#heed(positions);
  }

  async #heed(positions: Position[]): Promise<void> {
    for (const { taskId, seq } of positions) this.host.taskLog.notify(taskId, seq);
    for (const turns of this.#agents.values()) {
      await Promise.all(
        positions.filter(({ taskId }) => turns.running.has(taskId)).map((position) => turns.heed(position)),
      );
    }
  }
}
