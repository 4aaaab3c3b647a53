import { setTimeout as sleep } from 'node:timers/promises';
import { A2AError, taskNotFound } from '../protocol/errors.ts';
import type { AgentService } from '../protocol/service.ts';
import type { Position } from '../store/task-store.ts';
import { BackgroundJob } from '../support/background-job.ts';
import type { Driver } from './driver.ts';
import { expireTasks, failOverdueTurns } from './scheduler/housekeeping.ts';
import { LEASE_LOST } from './scheduler/leased-turn.ts';
import { handOver, recover, runDeferred } from './scheduler/recovery.ts';
import type { RuntimeServices } from './scheduler/runtime-services.ts';
import { Scheduler } from './scheduler/scheduler.ts';
import { createAgentService, type ExtendedCard } from './service/agent-service.ts';
import { grantAuthorization, sendEvent } from './service/signals.ts';

export function shuttingDown(): A2AError {
  return new A2AError('UNAVAILABLE', 'The server is shutting down', { retryAfterSeconds: 1 });
}

/** Runs agents on one store. In the background it keeps up their leases and readers, and takes on waiting work. */
export class Runtime {
  readonly services: RuntimeServices;
  readonly #agents = new Map<string, Scheduler>();
  readonly #tickMs: number;
  readonly #jobs: Record<'upkeep' | 'recovery' | 'queue' | 'expiry', BackgroundJob>;
  #lastOutageAt = Number.NEGATIVE_INFINITY;

  constructor(services: RuntimeServices) {
    const { leaseMs, answerTimeoutMs = Infinity, retentionMs = Infinity } = services;
    const failed = (err: unknown) => this.#noteOutage(err);
    this.services = services;
    this.#tickMs = Math.min(leaseMs / 10, 1000);
    const expiryMs = Math.max(Math.min(answerTimeoutMs / 10, retentionMs / 10, 60_000), 20);
    this.#jobs = {
      upkeep: new BackgroundJob(this.#tickMs, () => this.#renewAndPoll(), failed),
      recovery: new BackgroundJob(this.#tickMs, () => this.#recover(), failed),
      queue: new BackgroundJob(
        this.#tickMs,
        () => this.#forEachAgent((scheduler) => runDeferred(services, scheduler)),
        failed,
      ),
      expiry: new BackgroundJob(
        expiryMs,
        () => expireTasks(services, this.#agents, () => !this.#closing),
        failed,
      ),
    };
    services.taskLog.store.watch?.((positions) => this.#applyRemoteChanges(positions));
  }

  get queued(): number {
    return [...this.#agents.values()].reduce((sum, { queued }) => sum + queued, 0);
  }

  /** Starts running an agent, and gives its operations. */
  add(driver: Driver, extendedCard?: ExtendedCard): AgentService {
    // What is due later than the next tick is left to the ticks, so a long sleep holds no memory.
    const scheduler = new Scheduler(driver, this.services, (inMs) => {
      if (inMs === 0) this.#jobs.queue.run();
      else if (inMs < this.#tickMs) setTimeout(() => this.#jobs.queue.run(), inMs + 1).unref();
    });
    this.#agents.set(driver.id, scheduler);
    return createAgentService(scheduler, extendedCard);
  }

  /** Drops a running turn as a crash would, and leaves its lease to lapse. */
  cutOff(taskId: string): void {
    for (const scheduler of this.#agents.values())
      scheduler.running.get(taskId)?.abort('The process has crashed');
  }

  async grant(taskId: string, name: string, value: unknown): Promise<void> {
    if (this.#closing) throw shuttingDown();
    await grantAuthorization(this.services.taskLog, this.#agents, taskId, name, value);
  }

  async notify(taskId: string, name: string, value: unknown, key?: string): Promise<void> {
    if (this.#closing) throw shuttingDown();
    await sendEvent(this.services.taskLog, this.#agents, taskId, { name, value, key });
  }

  /** Lets turns finish for up to `drainMs`, hands the rest over and ends every reader. The store stays open. */
  async close(drainMs: number): Promise<void> {
    const { upkeep, ...intake } = this.#jobs;
    const deadline = performance.now() + drainMs;
    await Promise.all(Object.values(intake).map((job) => job.stop()));
    while (this.services.turnCapacity.used > 0 && performance.now() < deadline) await sleep(10);
    await this.#forEachAgent((scheduler) => handOver(this.services, scheduler));
    for (const { driver } of this.#agents.values()) driver.close?.();
    await upkeep.stop();
    this.services.taskLog.close(shuttingDown());
  }

  get #closing(): boolean {
    return this.#jobs.queue.stopped;
  }

  async #forEachAgent(work: (scheduler: Scheduler) => Promise<void>): Promise<void> {
    for (const scheduler of this.#agents.values()) await work(scheduler);
  }

  #noteOutage(err: unknown): void {
    const now = performance.now();
    if (now - this.#lastOutageAt > this.services.leaseMs)
      this.services.log.error({ err }, 'could not reach the task store');
    this.#lastOutageAt = now;
  }

  /** After an outage or a stall every lease may have lapsed, so their holders get a moment to renew them. */
  async #recover(): Promise<void> {
    const { leaseMs } = this.services;
    const startedAt = performance.now();
    if (startedAt - this.#lastOutageAt < leaseMs / 3) return;
    await this.#forEachAgent((scheduler) => recover(this.services, scheduler));
    if (performance.now() - startedAt > leaseMs / 3) this.#lastOutageAt = performance.now();
  }

  /** Polls for what other processes have written, since a hint of it may be lost. */
  async #renewAndPoll(): Promise<void> {
    const { taskLog } = this.services;
    const agents = [...this.#agents.values()];
    for (const scheduler of agents) failOverdueTurns(this.services, scheduler);
    await Promise.all(agents.map((scheduler) => scheduler.renewLeases()));

    const watched = new Set([
      ...taskLog.followedIds,
      ...agents.flatMap((scheduler) => [...scheduler.running.keys()]),
    ]);
    if (watched.size === 0) return;
    const positions = await taskLog.store.positions([...watched]);
    for (const { taskId } of positions) watched.delete(taskId);
    for (const erased of watched) {
      taskLog.interrupt(erased, taskNotFound(erased));
      for (const scheduler of agents) scheduler.running.get(erased)?.abort(LEASE_LOST);
    }
    this.#applyRemoteChanges(positions);
  }

  #applyRemoteChanges(positions: Position[]): void {
    for (const position of positions) {
      this.services.taskLog.notify(position.taskId, position.seq);
      for (const scheduler of this.#agents.values()) scheduler.applyRemoteChanges(position);
    }
  }
}
