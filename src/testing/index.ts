import type { AgentDefinition } from '../agent/types.ts';
import type { AgentClient } from '../client/agent-client.ts';
import { connect } from '../client/connect.ts';
import type { Caller } from '../protocol/service.ts';
import { resolveAgents, scopesOf } from '../server/agents/served-agents.ts';
import { type Controls, controlsOf } from '../server/calls/controls.ts';
import { readOptions, type SharedOptions, serveSchema } from '../server/options/options.ts';
import { createApp } from '../server/routes.ts';
import { ServerServices } from '../server/services/services.ts';
import { openStore } from '../store/open-store.ts';
import { Crashes, type CrashPoint } from './crashes.ts';

/** A client of an agent that runs in this process. Its caller is `tester`, who has every scope that the agent asks for. */
export interface TestAgent extends AgentClient {
  /** A client for another caller. */
  as(id: string, has?: Partial<Pick<Caller, 'scopes' | 'claims'>>): Promise<AgentClient>;
  /** Kills the next turn that comes to this step. A `resumable` agent's task is then resumed, and any other's fails. */
  crash(point: CrashPoint): void;
  /** Ends a task's wait in `task.authorize(name)`. */
  grant(taskId: string, name: string, value?: unknown): Promise<void>;
  /** Sends a value to `task.waitFor(name)`. */
  notify(taskId: string, name: string, value?: unknown, options?: { key?: string }): Promise<void>;
  /** Posts to a URL from `task.callbackUrl`, as an outside system would. */
  callback(url: string, body: unknown): Promise<Response>;
  /** The model tokens that tasks have reported. */
  usage: Controls['usage'];
  /** Goes on with a failed task, as an operator would. */
  retry: Controls['retry'];
  /** Until this is called, the process stays alive. It rejects if a planned crash never came. */
  close(): Promise<void>;
}

const ORIGIN = 'http://agent.test';
const LEASE_MS = 1000;

/**
 * Runs an agent with no port and a store in memory. Calls take the whole way through the server.
 *
 * @example
 * const agent = await testAgent(definition);
 * const { task } = await agent.send('Book a flight');
 * console.log(task?.status.state);
 * await agent.close();
 */
export async function testAgent(
  definition: AgentDefinition,
  options: Omit<SharedOptions, 'auth' | 'store' | 'publicUrl' | 'agents'> = {},
): Promise<TestAgent> {
  const callers = new Map<string | undefined, Pick<Caller, 'id'>>();
  const settings = readOptions(serveSchema, {
    logLevel: 'error',
    leaseMs: LEASE_MS,
    drainMs: 0,
    ...options,
    store: ':memory:',
    publicUrl: ORIGIN,
    auth: {
      custom: {
        verify: ({ header }: { header(name: string): string }) => callers.get(header('authorization')),
      },
    },
  });
  const agents = await resolveAgents(definition);
  const crashes = new Crashes();
  const store = crashes.around(await openStore(settings.store), (taskId) => services.runtime.cutOff(taskId));
  const services: ServerServices = await ServerServices.open(settings, agents, { store });
  const app = createApp(services, '');
  // The server's own timers hold no process open, and there is no socket to.
  const keepAlive = setInterval(() => {}, LEASE_MS);

  const as: TestAgent['as'] = (id, has) => {
    const bearer = String(callers.size);
    callers.set(`Bearer ${bearer}`, { id, ...has });
    const extensions = [...services.endpoints.values()].flatMap(({ profile }) =>
      profile.extensions.map(({ uri }) => uri),
    );
    return connect(ORIGIN, {
      bearer,
      extensions,
      fetch: async (url, init) => app.fetch(new Request(url, init)),
    });
  };
  return Object.assign(await as('tester', { scopes: agents.flatMap(scopesOf) }), {
    as,
    crash: (point: CrashPoint) => crashes.plan(point),
    grant: (taskId: string, name: string, value?: unknown) => services.runtime.grant(taskId, name, value),
    notify: controlsOf(services).notify,
    usage: controlsOf(services).usage,
    retry: controlsOf(services).retry,
    callback: async (url: string, body: unknown) =>
      app.fetch(
        new Request(url, {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify(body),
        }),
      ),
    async close() {
      await services.close().finally(() => clearInterval(keepAlive));
      if (crashes.missed.length > 0)
        throw new Error(`No turn came to the step that was to crash: ${crashes.missed.join(', ')}`);
    },
  });
}
