import { executorDriver } from '../../adapters/executor/driver.ts';
import type { Upstream } from '../../adapters/gateway/upstream.ts';
import type { Agent, Profile } from '../../agent/define-agent.ts';
import { agentDriver } from '../../agent/driver.ts';
import { Metering } from '../../agent/metering.ts';
import type { FileHost } from '../../files/files.ts';
import type { AgentCard } from '../../protocol/card-types.ts';
import type { AgentService } from '../../protocol/service.ts';
import type { SigningKey } from '../../protocol/signing/sign-card.ts';
import { protocolOf, versionsShownTo } from '../../protocol/versions.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import type { TaskStore } from '../../store/task-store.ts';
import type { Log } from '../../support/log.ts';
import type { Access } from '../access/access.ts';
import type { Target } from '../access/authorizer.ts';
import type { Subject } from '../access/rule-inputs.ts';
import type { Settings } from '../options/options.ts';
import type { Metrics } from '../telemetry/metrics.ts';
import { assertionSigner } from './assertions.ts';
import { callbackUrlOf } from './callback-url.ts';
import { deriveCard } from './card.ts';
import { filesExtension, uploadPathOf } from './files-extension.ts';
import { interfacesAt } from './interfaces.ts';
import type { ServedAgent } from './served-agents.ts';

/** What an endpoint needs from its server. A reload replaces `access`. */
interface EndpointServices extends FileHost {
  readonly settings: Settings;
  readonly log: Log;
  readonly runtime: Runtime;
  readonly store: TaskStore;
  readonly metrics: Metrics;
  readonly signingKeys: SigningKey[];
  readonly warmAfterWaits: number | undefined;
  readonly access: Access;
  grpcAddress(serverUrl: string): string | undefined;
  sign(card: AgentCard, serverUrl: string): Promise<AgentCard>;
}

/** One agent as it is served, whether it runs here or elsewhere. */
export class Endpoint implements Target {
  /** The id under which its tasks are stored. */
  readonly id: string;
  /** The name that the rules use. */
  readonly name: string;
  /** Relative to the server's URL: empty, or `/agents/<name>`. */
  readonly path: string;
  readonly service: AgentService;
  readonly definition: Agent | undefined;
  readonly upstream: Upstream | undefined;
  /** The scopes that every operation needs. */
  scopes: string[];
  readonly #services: EndpointServices;

  constructor(services: EndpointServices, served: ServedAgent) {
    this.id = served.id;
    this.name = served.name;
    this.path = served.path;
    this.scopes = served.scopes;
    this.#services = services;
    const extendedCard = services.access.authenticator.enabled
      ? (context: Subject & { serverUrl: string }) => services.sign(this.card(context), context.serverUrl)
      : undefined;
    const { runtime, store, log } = services;
    const assertionFor = assertionSigner(services.signingKeys, () => services.ownUrl, served.id);
    if ('agent' in served) {
      this.definition = served.agent;
      const { agent } = served;
      const driver = agent.executor
        ? executorDriver(agent, agent.executor, store, log)
        : agentDriver(agent, {
            store,
            files: services.files,
            fileHost: () => services,
            log,
            metering: new Metering(store.usage, services.settings.budget, services.metrics.countTokens),
            assertionFor,
            leaseMs: services.settings.leaseMs,
            listsQuestions: services.settings.versions.some((version) => protocolOf(version).hasTimeline),
            warmAfterWaits: services.warmAfterWaits,
            callbackUrl: async (...given) => callbackUrlOf(await services.ownUrl, ...given),
            countDivergence: (action) => services.metrics.divergences.inc({ agent: served.name, action }),
          });
      this.service = runtime.add(driver, extendedCard);
      for (const { id: skill, input, output, schemas } of [...agent.skills, ...agent.extendedSkills])
        if ((input && !schemas?.input) || (output && !schemas?.output))
          log.warn(
            { agent: this.id, skill },
            "a skill's schema is checked but is not on the card, since it lacks Standard JSON Schema. For Valibot, wrap it in toStandardJsonSchema",
          );
      if (!extendedCard && served.agent.extendedSkills.length > 0)
        log.warn({ agent: this.id }, 'extendedSkills are on no card: without auth there is no extended card');
    } else {
      this.upstream = new served.gateway.Upstream(served.name, served.upstream, log, assertionFor);
      this.service = runtime.add(
        served.gateway.gatewayDriver(served.id, this.upstream, store, services),
        extendedCard,
      );
    }
  }

  get profile(): Profile {
    return this.definition ?? (this.upstream as Upstream).profile;
  }

  /** An executor has no way to open an upload. */
  get takesUploads(): boolean {
    return this.#services.settings.files.uploads && !this.definition?.executor;
  }

  /** Tries to read the upstream's card if it is still unread. Until then, `profile` is a placeholder. */
  loadCard(): Promise<void> | undefined {
    return this.upstream?.known === false ? this.upstream.refresh() : undefined;
  }

  /** The unsigned card. If a caller is given, it is that caller's extended card. */
  card({ serverUrl, tenant, caller, version }: Partial<Subject> & { serverUrl: string }): AgentCard {
    const { access, settings, files } = this.#services;
    const server = { url: serverUrl, grpcAddress: this.#services.grpcAddress(serverUrl) };
    const uploadPath = this.takesUploads ? uploadPathOf(this.path, tenant) : undefined;
    return deriveCard({
      profile: this.profile,
      authenticator: access.authenticator,
      interfaces: interfacesAt(server, this.path, tenant, versionsShownTo(version, settings.versions)),
      scopes: access.authorizer.agentScopes(this, tenant),
      push: Boolean(settings.push),
      hasSchemas: this.definition !== undefined && !this.definition.executor,
      files: this.definition?.executor
        ? undefined
        : filesExtension(settings, { serverUrl, storeName: files.links.storeName, uploadPath }),
      usableSkills: caller && access.authorizer.usableSkills({ caller, tenant, version }, this),
    });
  }
}
