import { type CardSummary, type Directory, waitForCard } from '../../mcp/agent.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { endpointAgent } from './endpoint-agent.ts';
import { toolNamesOf } from './names.ts';
import type { McpRequest } from './request.ts';

async function summarize(request: McpRequest, endpoint: Endpoint): Promise<CardSummary | undefined> {
  const { services, http, caller, tenant } = request;
  if (!services.access.authorizer.hasAgentScopes(request, endpoint)) return undefined;
  await waitForCard(endpoint.loadCard());
  const card = endpoint.card({ serverUrl: http.serverUrl, caller, tenant });
  return card.skills.length > 0 ? card : undefined;
}

/** The server's agents, as they are at this request. A call to one that is not offered is refused, and logged, like any other. */
export function endpointDirectory(request: McpRequest): Directory {
  const endpoints = [...request.services.endpoints.values()];
  const names = toolNamesOf(endpoints);
  const listings = endpoints.map((endpoint, index) => ({
    tool: names[index] as string,
    agent: endpointAgent(request, endpoint),
    summarize: () => summarize(request, endpoint),
  }));
  return {
    list: async () => listings,
    find: (key) => listings.find(({ agent }) => agent.key === key)?.agent,
  };
}
