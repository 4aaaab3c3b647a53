import { type Tool, tool } from '@openai/agents';
import type { AgentClient } from '../../client/index.ts';
import { type AgentToolOptions, remoteTools } from '../frameworks/remote-tools.ts';

/**
 * Another A2A agent as tools, described by its card.
 *
 * @example
 * new Agent({ name: 'Travel desk', tools: agentTools(await connect(url)) });
 */
export function agentTools(client: AgentClient, options?: AgentToolOptions): Tool[] {
  return remoteTools(client, options).map(({ name, description, parameters, call }) =>
    tool({
      name,
      description,
      // Strict mode takes only a part of JSON Schema. The other agent checks the input.
      strict: false,
      parameters: parameters as never,
      execute: (input, _context, details) => call(input, details?.signal),
    }),
  );
}
