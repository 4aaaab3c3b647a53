import { dirname } from 'node:path';
import type { Authenticator } from '../auth/authenticator.ts';
import type { GeneratedToken } from '../auth/generated-token.ts';
import { keepOutOfGit } from '../auth/generated-token.ts';
import type { AgentCard } from '../protocol/card-types.ts';
import { invalidParams, quote } from '../protocol/errors.ts';
import type { Log } from '../protocol/log.ts';
import { hasScopes } from '../protocol/scopes.ts';
import type { Caller } from '../protocol/service.ts';
import { type SigningKey, signCard } from '../protocol/signing/sign-card.ts';
import { type Resolver, systemResolver } from '../push/address-guard.ts';
import { Capacity } from '../runtime/capacity.ts';
import { Runtime } from '../runtime/runtime.ts';
import { TaskLog } from '../runtime/task-log.ts';
import { openStore } from '../store/open-store.ts';
import type { TaskStore } from '../store/task-store.ts';
import { generateToken, setUpAuthentication } from './authentication.ts';
import { deriveCard } from './card.ts';
import type { Endpoint } from './endpoint.ts';
import { readSigningKey } from './files.ts';
import { interfacesAt } from './interfaces.ts';
import { createLogger } from './logger.ts';
import { createMetrics, type Metrics } from './metrics.ts';
import { DEFAULT_STORE, type Settings } from './options/options.ts';
import { type Push, setUpPush } from './push.ts';
import { rateLimiter } from './rate-limit.ts';
import { type ServedAgent, scopesOf } from './served-agents.ts';

export const JWKS_PATH = '/.well-known/jwks.json';

/** What the core takes from the world outside. */
interface Resources {
  store: TaskStore;
  resolve: Resolver;
  signingKeys: SigningKey[];
  generated?: GeneratedToken;
}

/** Everything of a server that lies behind its listeners. It owns the store. */
export class Core {
  readonly settings: Settings;
  readonly log: Log;
  readonly authenticator: Authenticator;
  readonly generatedToken: GeneratedToken | undefined;
  readonly signingKeys: SigningKey[];
  readonly metrics: Metrics;
  readonly streams: Capacity;
  /** Throws for a caller who is over its rate. */
  readonly checkRate: ((caller: Caller) => void) | undefined;
  readonly store: TaskStore;
  readonly push: Push | undefined;
  readonly runtime: Runtime;
  /** By path. */
  readonly endpoints: Map<string, Endpoint>;
  /** Set by a listener that serves gRPC: its `host:port` for a caller who reaches the server at this URL. */
  grpcAddress: (serverUrl: string) => string | undefined = () => undefined;
  #closed: Promise<void> | undefined;

  private constructor(
    settings: Settings,
    agents: ServedAgent[],
    { store, resolve, signingKeys, generated }: Resources,
  ) {
    const { limits, tenants } = settings;
    const scopes = [
      ...agents.flatMap(({ agent }) => scopesOf(agent)),
      ...Object.values(tenants).flatMap((tenant) => tenant.scopes ?? []),
    ];
    const authenticator = setUpAuthentication(settings, [...new Set(scopes)], generated);
    const log = settings.logger ?? createLogger(settings.logLevel);
    const taskLog = new TaskLog(store, () => this.push?.sender.wake());
    const turnCapacity = new Capacity(limits.runningTurns, 'running turns');
    this.settings = settings;
    this.store = store;
    this.log = log;
    this.authenticator = authenticator;
    this.generatedToken = generated;
    this.signingKeys = signingKeys;
    this.checkRate = limits.callerRequestsPerMinute ? rateLimiter(limits.callerRequestsPerMinute) : undefined;
    this.streams = new Capacity(limits.openStreams, 'open streams');
    this.metrics = createMetrics({
      tasuki_running_turns: { help: 'Turns and replies that are running.', read: () => turnCapacity.used },
      tasuki_queued_turns: {
        help: 'Turns that wait for a place, on any replica.',
        read: () => this.runtime.queued,
      },
      tasuki_open_streams: { help: 'Streams that are open.', read: () => this.streams.used },
      tasuki_followed_tasks: {
        help: 'Tasks that a stream or a send waits on.',
        read: () => taskLog.followed,
      },
    });
    this.push = settings.push
      ? setUpPush(settings.push, { store, log, metrics: this.metrics, resolve })
      : undefined;
    this.runtime = new Runtime({ ...settings, taskLog, turnCapacity, log, push: this.push?.registry });
    this.endpoints = new Map(agents.map((served) => [served.path, this.#endpointFor(served)]));
    if (generated) {
      const where = generated.file ? { file: generated.file } : { property: 'token' };
      log.info(where, 'no auth is configured, so callers need the generated bearer token');
    }
  }

  static async open(
    settings: Settings,
    agents: ServedAgent[],
    given: Partial<Resources> = {},
  ): Promise<Core> {
    const signingKeys = await Promise.all((settings.signing?.keyFiles ?? []).map(readSigningKey));
    if (settings.store === DEFAULT_STORE) keepOutOfGit(dirname(DEFAULT_STORE));
    const store = given.store ?? (await openStore(settings.store, settings.sqlite));
    try {
      const generated = settings.auth === undefined ? await generateToken(settings, store) : undefined;
      return new Core(settings, agents, {
        store,
        signingKeys,
        generated,
        resolve: given.resolve ?? systemResolver,
      });
    } catch (error) {
      await store.close();
      throw error;
    }
  }

  get closing(): boolean {
    return this.#closed !== undefined;
  }

  /** Gives the card as it is if there is no key. */
  async sign(card: AgentCard, serverUrl: string): Promise<AgentCard> {
    return this.signingKeys.length > 0 ? signCard(card, this.signingKeys, serverUrl + JWKS_PATH) : card;
  }

  /** `lastReads` runs once no turn is left, and while the store is still open. */
  close(lastReads?: () => Promise<void>): Promise<void> {
    const { drainMs } = this.settings;
    this.#closed ??= this.runtime
      .close(drainMs)
      .finally(() => Promise.all([lastReads?.(), this.push?.sender.close(Math.min(drainMs, 1000))]))
      .finally(() => this.store.close());
    return this.#closed;
  }

  #endpointFor({ agent, path }: ServedAgent): Endpoint {
    const { authenticator, settings } = this;
    if (!authenticator.enabled && agent.extendedSkills.length > 0) {
      this.log.warn(
        { agent: agent.id },
        'extendedSkills are on no card: without auth there is no extended card',
      );
    }
    const scopesFor: Endpoint['scopesFor'] = (tenant) => {
      if (tenant === undefined) return agent.scopes;
      if (Object.hasOwn(settings.tenants, tenant))
        return [...agent.scopes, ...(settings.tenants[tenant]?.scopes ?? [])];
      throw invalidParams({ field: 'tenant', description: `there is no tenant ${quote(tenant)}` });
    };
    const card: Endpoint['card'] = ({ serverUrl, tenant, caller }) => {
      const interfaces = interfacesAt(
        { serverUrl, grpcAddress: this.grpcAddress(serverUrl), path, tenant },
        settings.versions,
      );
      return deriveCard({
        agent,
        authenticator,
        interfaces,
        scopes: scopesFor(tenant),
        push: Boolean(this.push),
        caller,
      });
    };
    return {
      id: agent.id,
      path,
      extensions: agent.extensions,
      scopesFor,
      card,
      skillsFor: (caller) =>
        [...agent.skills, ...agent.extendedSkills].flatMap(({ id, scopes }) =>
          hasScopes(caller, scopes) ? id : [],
        ),
      service: this.runtime.add({
        agent,
        extendedCard: authenticator.enabled
          ? (context) => this.sign(card(context), context.serverUrl)
          : undefined,
      }),
    };
  }
}
