import { A2AError, taskNotFound } from '../protocol/errors.ts';
import type { AgentService } from '../protocol/service.ts';
import { createAgentService, type LocalAgent } from './agent-service.ts';
import { grantAuthorization } from './grants.ts';
import type { Host } from './host.ts';
import { readSnapshot } from './task-reader.ts';
import { Turns } from './turns.ts';

export function shuttingDown(): A2AError {
  return new A2AError('UNAVAILABLE', 'The server is shutting down', { retryAfterSeconds: 1 });
}

/** Runs agents on one store, and keeps up their leases and readers in the background. */
export class Runtime {
  readonly #host: Host;
  readonly #agents = new Map<string, Turns>();
  readonly #timer: NodeJS.Timeout;
  #upkeep: Promise<void> | undefined;
  #closing = false;

  constructor(host: Host) {
    this.#host = host;
    this.#timer = setInterval(() => this.#tick(), host.leaseMs / 10).unref();
  }

  add(local: Omit<LocalAgent, 'host' | 'turns'>): AgentService {
    const turns = new Turns(local.agent, this.#host);
    this.#agents.set(local.agent.id, turns);
    return createAgentService({ ...local, host: this.#host, turns });
  }

  async grant(taskId: string, name: string, value: unknown): Promise<void> {
    if (this.#closing) throw shuttingDown();
    const found = await readSnapshot(this.#host.taskLog.store, taskId, {
      artifacts: false,
      historyLength: 0,
    });
    const turns = this.#agents.get(found.head.agent);
    if (!turns) throw taskNotFound(taskId);
    await grantAuthorization(this.#host.taskLog, turns, found, { name, value });
  }

  /** Lets turns finish for up to `drainMs`, stops the rest and ends every reader. The store stays open. */
  async close(drainMs: number): Promise<void> {
    this.#closing = true;
    await this.#upkeep;
    try {
      await Promise.all([...this.#agents.values()].map((turns) => turns.drain(drainMs)));
    } finally {
      clearInterval(this.#timer);
      await this.#upkeep;
      this.#host.taskLog.close(shuttingDown());
    }
  }

  #tick(): void {
    this.#upkeep ??= this.#keepUp()
      .catch((err) => this.#host.log.error({ err }, 'could not reach the task store'))
      .finally(() => {
        this.#upkeep = undefined;
      });
  }

  async #keepUp(): Promise<void> {
    await Promise.all([...this.#agents.values()].map((turns) => turns.renewLeases()));
    for (const turns of this.#closing ? [] : this.#agents.values()) await turns.recover();
    await this.#host.taskLog.poll();
  }
}
