import { type StructuredTool, tool } from '@langchain/core/tools';
import type { AgentClient } from '../../client/index.ts';
import { type AgentToolOptions, remoteTools } from '../frameworks/remote-tools.ts';

/**
 * Another A2A agent as tools, described by its card.
 *
 * @example
 * createAgent({ model, tools: agentTools(await connect(url)) });
 */
export function agentTools(client: AgentClient, options?: AgentToolOptions): StructuredTool[] {
  return remoteTools(client, options).map(({ name, description, parameters, call }) =>
    tool((input, config) => call(input, config.signal), { name, description, schema: parameters }),
  );
}
