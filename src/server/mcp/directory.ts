import { type CardSummary, type Directory, waitForCard } from '../../mcp/agent.ts';
import { toolNames } from '../../mcp/tool-names.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { EndpointAgent } from './endpoint-agent.ts';
import type { McpRequest } from './request.ts';

async function summarize(mcpRequest: McpRequest, endpoint: Endpoint): Promise<CardSummary | undefined> {
  const { services, http, caller, tenant } = mcpRequest;
  if (!services.access.authorizer.hasAgentScopes(mcpRequest, endpoint)) return undefined;
  await waitForCard(endpoint.loadCard());
  const card = endpoint.card({ serverUrl: http.serverUrl, caller, tenant });
  return card.skills.length > 0 ? card : undefined;
}

/**
 * The server's agents, as they are at this request. Tools are named from the configuration, so that every caller
 * and replica has the same names. A call to one that is not offered is refused, and logged, like any other.
 */
export function endpointDirectory(mcpRequest: McpRequest): Directory {
  const endpoints = [...mcpRequest.services.endpoints.values()];
  const names = toolNames(endpoints.map(({ id, name }) => ({ key: id, name })));
  const listings = endpoints.map((endpoint, index) => ({
    tool: names[index] as string,
    agent: new EndpointAgent(mcpRequest, endpoint),
    summarize: () => summarize(mcpRequest, endpoint),
  }));
  return {
    list: async () => listings,
    find: (key) => listings.find(({ agent }) => agent.key === key)?.agent,
  };
}
