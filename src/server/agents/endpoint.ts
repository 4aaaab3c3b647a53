import { serveExecutor } from '../../adapters/executor/serve-executor.ts';
import type { Upstream } from '../../adapters/gateway/upstream.ts';
import type { Agent, Profile } from '../../agent/define-agent.ts';
import { serveLocalAgent } from '../../agent/driver.ts';
import type { AgentCard } from '../../protocol/card-types.ts';
import { invalidParams, quote } from '../../protocol/errors.ts';
import { hasScopes } from '../../protocol/scopes.ts';
import type { AgentService } from '../../protocol/service.ts';
import { type Asker, maySend } from '../access/authorization.ts';
import type { ServerServices } from '../services/services.ts';
import { deriveCard } from './card.ts';
import { interfacesAt } from './interfaces.ts';
import type { ServedAgent } from './served-agents.ts';

/** What an endpoint takes from its server. The verifiers and the rules may change while it runs. */
export type Surroundings = Pick<
  ServerServices,
  'settings' | 'log' | 'runtime' | 'push' | 'access' | 'grpcAddress' | 'sign'
>;

/** One agent as it is served, whether it runs here or elsewhere. */
export class Endpoint {
  /** As its tasks are stored. */
  readonly id: string;
  /** As the rules know it. */
  readonly name: string;
  /** Below the server's address: empty, or `/agents/<id>`. */
  readonly path: string;
  readonly service: AgentService;
  readonly upstream: Upstream | undefined;
  /** What a caller needs for any operation. */
  scopes: string[];
  readonly #services: Surroundings;
  readonly #agent: Agent | undefined;

  constructor(services: Surroundings, served: ServedAgent) {
    this.id = served.id;
    this.name = served.name;
    this.path = served.path;
    this.scopes = served.scopes;
    this.#services = services;
    const extendedCard = services.access.authenticator.enabled
      ? (context: Asker & { serverUrl: string }) => services.sign(this.card(context), context.serverUrl)
      : undefined;
    if ('agent' in served) {
      this.#agent = served.agent;
      const { executor } = served.agent;
      this.service = executor
        ? serveExecutor(services.runtime, served.agent, executor, extendedCard)
        : serveLocalAgent(services.runtime, served.agent, extendedCard);
      if (!extendedCard && served.agent.extendedSkills.length > 0)
        services.log.warn(
          { agent: this.id },
          'extendedSkills are on no card: without auth there is no extended card',
        );
    } else {
      this.upstream = new served.gateway.Upstream(served.name, served.upstream, services.log);
      this.service = served.gateway.serveRemoteAgent(
        services.runtime,
        served.id,
        this.upstream,
        extendedCard,
      );
    }
  }

  get profile(): Profile {
    return this.#agent ?? (this.upstream as Upstream).profile;
  }

  /** Gives a promise only if `profile` is a stand-in, and one more try might read the upstream's card. */
  learn(): Promise<void> | undefined {
    return this.upstream?.known === false ? this.upstream.refresh() : undefined;
  }

  /** Throws for a tenant that does not exist. */
  scopesFor(tenant: string | undefined): string[] {
    const { tenants } = this.#services.settings;
    if (tenant === undefined) return this.scopes;
    if (Object.hasOwn(tenants, tenant)) return [...this.scopes, ...(tenants[tenant]?.scopes ?? [])];
    throw invalidParams({ field: 'tenant', description: `there is no tenant ${quote(tenant)}` });
  }

  /** The ids of the skills that this caller's scopes and the rules let it use. */
  skillsFor(asker: Asker): string[] {
    const { skills, extendedSkills } = this.profile;
    return [...skills, ...extendedSkills].flatMap(({ id, scopes }) =>
      hasScopes(asker.caller, scopes) && maySend(this.#services.access.rules, this.name, asker, id) ? id : [],
    );
  }

  /** Not signed. With a caller, it is the extended card. */
  card({ serverUrl, tenant, caller, version }: Partial<Asker> & { serverUrl: string }): AgentCard {
    const { access, settings, push } = this.#services;
    const place = { serverUrl, grpcAddress: this.#services.grpcAddress(serverUrl), path: this.path, tenant };
    return deriveCard({
      profile: this.profile,
      authenticator: access.authenticator,
      interfaces: interfacesAt(place, settings.versions),
      scopes: this.scopesFor(tenant),
      push: Boolean(push),
      usableSkills: caller && this.skillsFor({ caller, tenant, version }),
    });
  }
}
