import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Authenticator } from '../auth/authenticator.ts';
import type { GeneratedToken } from '../auth/generated-token.ts';
import type { HttpBinding } from '../bindings/http-binding.ts';
import { jsonRpcBinding } from '../bindings/jsonrpc/server.ts';
import { restBinding } from '../bindings/rest/server.ts';
import type { AgentCard } from '../protocol/card-types.ts';
import type { AgentService } from '../protocol/service.ts';
import { Capacity } from '../runtime/capacity.ts';
import type { Agent } from '../runtime/define-agent.ts';
import type { Log } from '../runtime/log.ts';
import { Runtime } from '../runtime/runtime.ts';
import { TaskLog } from '../runtime/task-log.ts';
import { openSqliteStore } from '../store/sqlite/sqlite-store.ts';
import type { TaskStore } from '../store/task-store.ts';
import { setUpAuthentication } from './auth-options.ts';
import { type CardSources, deriveCard } from './card.ts';
import { createLogger } from './logger.ts';
import { createMetrics, type Metrics } from './metrics.ts';
import { DEFAULT_STORE, type Settings } from './options.ts';

export const HTTP_BINDINGS: HttpBinding[] = [jsonRpcBinding, restBinding];

/** One agent as it is served. */
export interface Endpoint {
  id: string;
  service: AgentService;
  publicCard(baseUrl: string): AgentCard;
}

/** The default folder holds a secret and callers' data, and usually sits inside a repository. */
function keepOutOfGit(folder: string): void {
  if (existsSync(folder)) return;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(join(folder, '.gitignore'), '*\n');
}

function openStore({ store, sqlite }: Settings): TaskStore {
  if (store === DEFAULT_STORE) keepOutOfGit(dirname(store));
  return openSqliteStore(store, sqlite);
}

/** Everything of a server that lies behind its listeners. It owns the store. */
export class Core {
  readonly settings: Settings;
  readonly log: Log;
  readonly authenticator: Authenticator;
  readonly generatedToken: GeneratedToken | undefined;
  readonly metrics: Metrics;
  readonly streams: Capacity;
  readonly store: TaskStore;
  readonly #runtime: Runtime;
  #closed: Promise<void> | undefined;

  constructor(settings: Settings, store: TaskStore) {
    const { limits, leaseMs, deduplicate } = settings;
    const { authenticator, generated } = setUpAuthentication(settings.auth, settings.store);
    const taskLog = new TaskLog(store);
    const turnCapacity = new Capacity(limits.runningTurns, 'running turns');
    this.settings = settings;
    this.store = store;
    this.log = settings.logger ?? createLogger(settings.logLevel);
    this.authenticator = authenticator;
    this.generatedToken = generated;
    this.streams = new Capacity(limits.openStreams, 'open streams');
    this.#runtime = new Runtime({ taskLog, turnCapacity, log: this.log, leaseMs, deduplicate });
    this.metrics = createMetrics({
      tasuki_running_turns: { help: 'Turns and replies that are running.', read: () => turnCapacity.used },
      tasuki_open_streams: { help: 'Streams that are open.', read: () => this.streams.used },
      tasuki_followed_tasks: {
        help: 'Tasks that a stream or a send waits on.',
        read: () => taskLog.followed,
      },
    });
    if (generated) {
      const where = generated.file ? { file: generated.file } : { property: 'token' };
      this.log.info(where, 'no auth is configured, so callers need the generated bearer token');
    }
  }

  static async open(settings: Settings): Promise<Core> {
    const store = openStore(settings);
    try {
      return new Core(settings, store);
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  get closing(): boolean {
    return this.#closed !== undefined;
  }

  addAgent(agent: Agent): Endpoint {
    const { authenticator, settings } = this;
    const sources: CardSources = {
      agent,
      authenticator,
      interfacesAt: (baseUrl) =>
        settings.versions.flatMap((protocolVersion) =>
          HTTP_BINDINGS.map(({ name, path }) => ({
            url: baseUrl + path,
            protocolBinding: name,
            protocolVersion,
          })),
        ),
    };
    if (!authenticator.enabled && agent.extendedSkills.length > 0) {
      this.log.warn(
        { agent: agent.id },
        'extendedSkills are on no card: without auth there is no extended card',
      );
    }
    const service = this.#runtime.add({
      agent,
      extendedCard: authenticator.enabled
        ? ({ baseUrl }) => deriveCard(sources, baseUrl, 'extended')
        : undefined,
    });
    return { id: agent.id, service, publicCard: (baseUrl) => deriveCard(sources, baseUrl, 'public') };
  }

  /** `lastReads` runs once no turn is left, and while the store is still open. */
  close(lastReads?: () => Promise<void>): Promise<void> {
    this.#closed ??= this.#runtime
      .close(this.settings.drainMs)
      .finally(lastReads)
      .finally(() => this.store.close());
    return this.#closed;
  }
}
