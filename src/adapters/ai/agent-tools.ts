import { jsonSchema, type Tool, tool } from 'ai';
import type { AgentClient } from '../../client/index.ts';
import { type AgentToolOptions, remoteTools } from '../frameworks/remote-tools.ts';

/**
 * Another A2A agent as tools, described by its card.
 *
 * @example
 * runModel(task, { model, tools: { ...agentTools(await connect(url)), refund } });
 */
export function agentTools(client: AgentClient, options?: AgentToolOptions): Record<string, Tool> {
  const tools = remoteTools(client, options).map(({ name, description, parameters, call }) => [
    name,
    tool({
      description,
      inputSchema: jsonSchema(parameters),
      execute: (input, { abortSignal }) => call(input, abortSignal),
    }),
  ]);
  return Object.fromEntries(tools);
}
