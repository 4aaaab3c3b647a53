import { dirname } from 'node:path';
import type { GeneratedToken } from '../../auth/generated-token.ts';
import type { Credentials } from '../../auth/verifier.ts';
import { Files } from '../../files/files.ts';
import type { AgentCard } from '../../protocol/card-types.ts';
import type { Caller } from '../../protocol/service.ts';
import { type SigningKey, signCard } from '../../protocol/signing/sign-card.ts';
import { type Resolver, systemResolver } from '../../push/address-guard.ts';
import { TaskLog } from '../../runtime/log/task-log.ts';
import { Runtime } from '../../runtime/runtime.ts';
import { openStore } from '../../store/open-store.ts';
import { IN_MEMORY } from '../../store/sqlite/open.ts';
import type { TaskStore } from '../../store/task-store.ts';
import { keepOutOfGit } from '../../support/keep-out-of-git.ts';
import type { Log } from '../../support/log.ts';
import { type Access, setUpAccess } from '../access/access.ts';
import { generateToken } from '../access/authentication.ts';
import { FailedAuthentication } from '../access/failed-authentication.ts';
import { callerRateLimiter } from '../access/rate-limit.ts';
import { RequestBudget } from '../access/request-budget.ts';
import { NEEDS_SIGNING } from '../agents/assertions.ts';
import { Endpoint } from '../agents/endpoint.ts';
import { namesAndScopes, type ServedAgent } from '../agents/served-agents.ts';
import { readSigningKey } from '../options/files.ts';
import { DEFAULT_STORE, type Settings } from '../options/options.ts';
import { createLogger } from '../telemetry/logger.ts';
import { createMetrics, type Metrics } from '../telemetry/metrics.ts';
import { Capacity } from './capacity.ts';
import { type Push, setUpPush } from './push.ts';
import { Readiness } from './readiness.ts';

export const JWKS_PATH = '/.well-known/jwks.json';

/** What `open` prepares for the constructor. */
interface Resources {
  store: TaskStore;
  files: Files;
  resolve: Resolver;
  signingKeys: SigningKey[];
  generated?: GeneratedToken;
  log: Log;
  access: Access;
  /** After how many waits a paused run is kept in memory. Tests set it, to run both ways. */
  warmAfterWaits?: number;
}

/** The state that all of a server's listeners share. It owns the store. */
export class ServerServices {
  readonly settings: Settings;
  readonly log: Log;
  access: Access;
  agents: ServedAgent[] = [];
  readonly generatedToken: GeneratedToken | undefined;
  readonly signingKeys: SigningKey[];
  readonly metrics: Metrics;
  readonly streams: Capacity;
  readonly requestBudget: RequestBudget;
  /** Throws for a caller who is over its rate. */
  readonly checkRate: ((caller: Caller) => void) | undefined;
  readonly store: TaskStore;
  readonly files: Files;
  readonly push: Push | undefined;
  readonly runtime: Runtime;
  readonly readiness: Readiness;
  /** Keyed by path. A reload replaces the map. */
  endpoints = new Map<string, Endpoint>();
  /** Includes the endpoints that a reload has removed, since their tasks may still be running. */
  readonly #allEndpoints = new Map<string, Endpoint>();
  /** The gRPC `host:port` for a caller who reaches the server at this URL. `listen` sets it. */
  grpcAddress: (serverUrl: string) => string | undefined = () => undefined;
  /** Where callback URLs point. It never comes from a request's Host, which the caller chooses. */
  ownUrl: Promise<string | undefined>;
  readonly warmAfterWaits: number | undefined;
  readonly #failures: FailedAuthentication;
  #closed: Promise<void> | undefined;

  private constructor(
    settings: Settings,
    agents: ServedAgent[],
    { store, files, resolve, signingKeys, generated, log, access, warmAfterWaits }: Resources,
  ) {
    const { limits } = settings;
    const taskLog = new TaskLog(
      store,
      {
        owed: () => this.push?.sender.wake(),
        status: (state) => this.metrics.countStatus(state),
      },
      limits.taskBytes,
    );
    this.settings = settings;
    this.store = store;
    this.files = files;
    this.ownUrl = Promise.resolve(settings.publicUrl);
    this.warmAfterWaits = warmAfterWaits;
    this.log = log;
    this.readiness = new Readiness(taskLog, log);
    this.access = access;
    this.generatedToken = generated;
    this.signingKeys = signingKeys;
    this.checkRate = limits.callerRequestsPerMinute
      ? callerRateLimiter(limits.callerRequestsPerMinute)
      : undefined;
    this.#failures = new FailedAuthentication(limits.authFailuresPerMinute, log);
    this.streams = new Capacity(limits.openStreams, 'open streams');
    this.requestBudget = new RequestBudget(limits.requestBytesInFlight);
    this.metrics = createMetrics({
      runningTurns: () => this.runtime.services.workerSlots.used,
      queuedTurns: () => this.runtime.queued,
      openStreams: () => this.streams.used,
      followedTasks: () => taskLog.followed,
      heldTasks: () =>
        Promise.all(
          [...this.endpoints.values()].flatMap(({ id, name, definition }) =>
            definition ? store.countOnHold(id).then((count) => ({ agent: name, count })) : [],
          ),
        ),
      upstreams: () =>
        [...this.endpoints.values()].flatMap(({ name: id, upstream }) =>
          upstream ? { id, up: upstream.up } : [],
        ),
    });
    this.push = settings.push
      ? setUpPush(settings.push, { store, log, metrics: this.metrics, resolve }, this)
      : undefined;
    this.runtime = new Runtime(
      { ...settings, taskLog, log, push: this.push?.registry },
      settings.store === IN_MEMORY ? undefined : settings.store,
    );
    this.replace(agents, access);
    if (generated) {
      const where = generated.file ? { file: generated.file } : { property: 'token' };
      log.info(where, 'no auth is configured, so callers need the generated bearer token');
    }
  }

  static async open(
    settings: Settings,
    agents: ServedAgent[],
    given: Partial<Pick<Resources, 'store' | 'resolve' | 'warmAfterWaits'>> = {},
  ): Promise<ServerServices> {
    const signingKeys = await Promise.all((settings.signing?.keyFiles ?? []).map(readSigningKey));
    if (settings.store === DEFAULT_STORE) keepOutOfGit(dirname(DEFAULT_STORE));
    const log = settings.logger ?? createLogger(settings.logLevel);
    const store = given.store ?? (await openStore(settings.store, settings.sqlite, log));
    let files: Files | undefined;
    try {
      const generated = settings.auth === undefined ? await generateToken(settings, store) : undefined;
      const access = await setUpAccess(settings, namesAndScopes(agents), { generated, log, store });
      const { resolve = systemResolver } = given;
      files = await Files.open(settings, { store, log, resolve });
      return new ServerServices(settings, agents, {
        log,
        access,
        store,
        files,
        signingKeys,
        generated,
        warmAfterWaits: given.warmAfterWaits,
        resolve,
      });
    } catch (error) {
      await files?.close();
      await store.close();
      throw error;
    }
  }

  get closing(): boolean {
    return this.#closed !== undefined;
  }

  authenticate(credentials: Credentials): Promise<Caller> {
    const { authenticator } = this.access;
    return authenticator
      .authenticate(credentials)
      .catch((error) => this.#failures.refuse(error, authenticator, credentials));
  }

  /** Calls that are already in progress are not affected. */
  replace(agents: ServedAgent[], access: Access): void {
    if (
      this.signingKeys.length === 0 &&
      agents.some((served) => 'upstream' in served && served.upstream.onBehalf)
    )
      throw new TypeError(NEEDS_SIGNING);
    this.access = access;
    this.agents = agents;
    this.endpoints = new Map(
      agents.map((served) => {
        const endpoint = this.#allEndpoints.get(served.path) ?? new Endpoint(this, served);
        endpoint.scopes = served.scopes;
        if ('upstream' in served) endpoint.upstream?.configure(served.upstream);
        this.#allEndpoints.set(served.path, endpoint);
        return [served.path, endpoint];
      }),
    );
    for (const [path, { upstream }] of this.#allEndpoints) if (!this.endpoints.has(path)) upstream?.close();
  }

  /** Returns the card unchanged if there is no signing key. */
  async sign(card: AgentCard, serverUrl: string): Promise<AgentCard> {
    return this.signingKeys.length > 0 ? signCard(card, this.signingKeys, serverUrl + JWKS_PATH) : card;
  }

  /** `closeListeners` runs after the last turn has ended and before the store is closed. */
  close(closeListeners?: () => Promise<void>): Promise<void> {
    const { drainMs } = this.settings;
    for (const { upstream } of this.endpoints.values()) upstream?.close();
    this.#closed ??= this.runtime
      .close(drainMs)
      .finally(() => Promise.all([closeListeners?.(), this.push?.sender.close(Math.min(drainMs, 1000))]))
      .finally(() => this.files.close())
      .finally(() => this.store.close());
    return this.#closed;
  }
}
