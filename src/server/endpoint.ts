import type { AgentCard, AgentExtension } from '../protocol/card-types.ts';
import type { AgentService, Caller } from '../protocol/service.ts';

/** One agent as it is served. */
export interface Endpoint {
  id: string;
  /** Below the server's address: empty, or `/agents/<id>`. */
  path: string;
  service: AgentService;
  extensions: AgentExtension[];
  /** What a caller needs for any operation. Throws for a tenant that does not exist. */
  scopesFor(tenant: string | undefined): string[];
  /** Not signed. With a caller, it is the extended card. */
  card(view: { serverUrl: string; tenant?: string; caller?: Caller }): AgentCard;
  /** The ids of the skills that this caller may use. */
  skillsFor(caller: Caller): string[];
}
