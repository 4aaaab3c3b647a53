import { setTimeout as sleep } from 'node:timers/promises';
import { A2AError, taskNotFound } from '../protocol/errors.ts';
import type { AgentService, Caller } from '../protocol/service.ts';
import type { Task } from '../protocol/types.ts';
import type { DueTurns, Position } from '../store/task-store.ts';
import { BackgroundJob } from '../support/background-job.ts';
import type { Driver } from './driver.ts';
import { runQueued } from './scheduler/dispatch.ts';
import { expireTasks, failOverdueTurns } from './scheduler/housekeeping.ts';
import { LEASE_LOST } from './scheduler/leased-turn.ts';
import { Probation } from './scheduler/probation.ts';
import { handOver, recover } from './scheduler/recovery.ts';
import type { RuntimeServices } from './scheduler/runtime-services.ts';
import { Scheduler } from './scheduler/scheduler.ts';
import { Watchdog } from './scheduler/watchdog.ts';
import { WorkerSlots } from './scheduler/worker-slots.ts';
import { createAgentService, type ExtendedCard } from './service/agent-service.ts';
import { cancelTask, retryTask, schedulerForRetry } from './service/operator.ts';
import { grantAuthorization, sendEvent } from './service/signals.ts';

const LONG_QUEUE = 20;
const RECOUNT_MS = 500;

export function shuttingDown(): A2AError {
  return new A2AError('UNAVAILABLE', 'The server is shutting down', { retryAfterSeconds: 1 });
}

/** Runs agents on one store. In the background it keeps up their leases and readers, and takes on waiting work. */
export class Runtime {
  readonly services: RuntimeServices;
  readonly #agents = new Map<string, Scheduler>();
  readonly #tickMs: number;
  readonly #jobs: Record<'upkeep' | 'recovery' | 'queue' | 'expiry', BackgroundJob>;
  /** The turns whose lease had expired at the last count, until recovery takes them. */
  #expired: DueTurns[] = [];
  #countedAt = Number.NEGATIVE_INFINITY;
  /** The agents whose held tasks have not been tried with this process's code. */
  readonly #untried = new Set<string>();
  #lastOutageAt = Number.NEGATIVE_INFINITY;

  /** `storeLocation` is for a second thread to open the store by. */
  constructor(
    given: Omit<RuntimeServices, 'workerSlots' | 'probation' | 'watchdog'>,
    storeLocation: string | undefined,
  ) {
    const { leaseMs, limits, log, answerTimeoutMs = Infinity, retentionMs = Infinity } = given;
    const services = {
      ...given,
      workerSlots: new WorkerSlots(limits.runningTurns),
      probation: new Probation(leaseMs),
      watchdog: new Watchdog(storeLocation, leaseMs, log),
    };
    const failed = (err: unknown) => this.#noteOutage(err);
    this.services = services;
    this.#tickMs = Math.min(leaseMs / 10, 1000);
    const expiryMs = Math.max(Math.min(answerTimeoutMs / 10, retentionMs / 10, 60_000), 20);
    this.#jobs = {
      upkeep: new BackgroundJob(this.#tickMs, () => this.#renewAndPoll(), failed),
      recovery: new BackgroundJob(this.#tickMs, () => this.#recover(), failed),
      queue: new BackgroundJob(this.#tickMs, () => this.#dispatch(), failed),
      expiry: new BackgroundJob(
        expiryMs,
        () => expireTasks(services, this.#agents, () => !this.#closing),
        failed,
      ),
    };
    services.taskLog.store.watch?.((positions) => this.#applyRemoteChanges(positions));
  }

  get queued(): number {
    return [...this.#agents.values()].reduce((sum, { queue }) => sum + queue.length, 0);
  }

  /** Starts running an agent, and gives its operations. */
  add(driver: Driver, extendedCard?: ExtendedCard): AgentService {
    // What is due later than the next tick is left to the ticks, so a long sleep holds no memory.
    const onDue = (inMs: number) => {
      if (inMs === 0) this.#jobs.queue.run();
      else if (inMs < this.#tickMs) setTimeout(() => this.#jobs.queue.run(), inMs + 1).unref();
    };
    const scheduler = new Scheduler(
      driver,
      this.services,
      onDue,
      () => this.#hasQueued && this.#jobs.queue.run(),
    );
    if (driver.readsSignals) this.#untried.add(driver.id);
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

  async cancel(taskId: string, reason: string | undefined): Promise<Task> {
    if (this.#closing) throw shuttingDown();
    return cancelTask(this.services.taskLog, this.#agents, taskId, reason);
  }

  /** Throws what `retry` would refuse the task with. */
  checkRetry(task: Parameters<typeof schedulerForRetry>[1]): void {
    schedulerForRetry(this.#agents, task);
  }

  async retry(
    taskId: string,
    completeCaller: (named: Pick<Caller, 'scheme' | 'issuer' | 'id'>) => Caller,
  ): Promise<Task> {
    if (this.#closing) throw shuttingDown();
    return retryTask(this.services.taskLog, this.#agents, taskId, completeCaller);
  }

  /** Lets turns finish for up to `drainMs`, hands the rest over and ends every reader. The store stays open. */
  async close(drainMs: number): Promise<void> {
    const { upkeep, ...intake } = this.#jobs;
    const deadline = performance.now() + drainMs;
    await Promise.all(Object.values(intake).map((job) => job.stop()));
    while (this.services.workerSlots.used > 0 && performance.now() < deadline) await sleep(10);
    for (const scheduler of this.#agents.values()) await handOver(scheduler);
    for (const { driver } of this.#agents.values()) driver.close?.();
    await upkeep.stop();
    this.services.taskLog.close(shuttingDown());
  }

  get #closing(): boolean {
    return this.#jobs.queue.stopped;
  }

  get #hasQueued(): boolean {
    for (const { queue } of this.#agents.values()) if (queue.length > 0) return true;
    return false;
  }

  /** One query serves every agent. Counting a long queue for each turn that ends would cost more than the turns. */
  async #dispatch(): Promise<void> {
    const { store } = this.services.taskLog;
    for (const agent of this.#untried) await store.wakeOnHold(agent).then(() => this.#untried.delete(agent));
    if (this.queued < LONG_QUEUE || performance.now() - this.#countedAt > RECOUNT_MS) {
      this.#countedAt = performance.now();
      for (const { queue } of this.#agents.values()) queue.beginCount();
      const due = (await this.#watchingForStall(() => store.dueTurns())).filter(({ agent }) =>
        this.#agents.has(agent),
      );
      for (const [id, { queue }] of this.#agents)
        queue.endCount(due.filter(({ agent, attempts }) => agent === id && attempts === 0));
      this.#expired = due.filter(({ attempts }) => attempts > 0);
      if (this.#expired.length > 0) this.#jobs.recovery.run();
    }
    await runQueued([...this.#agents.values()]);
  }

  async #watchingForStall<Result>(call: () => Promise<Result>): Promise<Result> {
    const startedAt = performance.now();
    const result = await call();
    if (performance.now() - startedAt > this.services.leaseMs / 3) this.#lastOutageAt = performance.now();
    return result;
  }

  #noteOutage(err: unknown): void {
    const now = performance.now();
    if (now - this.#lastOutageAt > this.services.leaseMs)
      this.services.log.error({ err }, 'could not reach the task store');
    this.#lastOutageAt = now;
  }

  /** After an outage or a stall every lease may have lapsed, so their holders get a moment to renew them. */
  async #recover(): Promise<void> {
    const expired = this.#expired.splice(0);
    if (expired.length === 0 || performance.now() - this.#lastOutageAt < this.services.leaseMs / 3) return;
    await this.#watchingForStall(() => recover(this.#agents, expired, () => this.#jobs.queue.run()));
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
