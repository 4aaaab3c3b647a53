import { type CardSummary, type Directory, waitForCard } from '../../mcp/agent.ts';
import { toolNames } from '../../mcp/tool-names.ts';
import { hasScopes } from '../../protocol/scopes.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { OwnAgent } from './endpoint-agent.ts';
import type { Visit } from './request.ts';

async function summarize(visit: Visit, endpoint: Endpoint): Promise<CardSummary | undefined> {
  const { site, http, caller, tenant } = visit;
  if (!hasScopes(caller, endpoint.scopesFor(tenant))) return undefined;
  await waitForCard(endpoint.learn());
  const card = endpoint.card({ serverUrl: site.serverUrl(http), caller, tenant });
  return card.skills.length > 0 ? card : undefined;
}

/**
 * The server's agents, as they are at this request. Tools are named from the configuration, so that every caller
 * and replica has the same names. A call to one that is not offered is refused, and logged, like any other.
 */
export function ownDirectory(visit: Visit): Directory {
  const endpoints = [...visit.site.services.endpoints.values()];
  const names = toolNames(endpoints.map(({ id, name }) => ({ key: id, name })));
  const listings = endpoints.map((endpoint, index) => ({
    tool: names[index] as string,
    agent: new OwnAgent(visit, endpoint),
    summarize: () => summarize(visit, endpoint),
  }));
  return {
    list: async () => listings,
    find: (key) => listings.find(({ agent }) => agent.key === key)?.agent,
  };
}
