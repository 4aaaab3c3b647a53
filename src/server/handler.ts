import { setImmediate as nextTick } from 'node:timers/promises';
import type { AgentDefinition } from '../runtime/agent-types.ts';
import { resolveAgent } from '../runtime/define-agent.ts';
import { Core } from './core.ts';
import { createApp } from './http/app.ts';
import { type NodeListener, nodeListener } from './http/node-listener.ts';
import { type HandlerOptions, handlerSchema, readOptions } from './options.ts';

export interface AgentHandler {
  /** A web-standard handler. The request's URL must still hold `basePath`. */
  fetch(request: Request): Promise<Response>;
  /** For `node:http` and Express. */
  listener: NodeListener;
  /** The generated bearer token, if no `auth` was configured. */
  token?: string;
  /** Lets running turns finish for a while, ends open streams and closes the store. */
  close(): Promise<void>;
}

/** Serves an agent inside an application that has its own server. */
export async function createHandler(
  definition: AgentDefinition,
  options: HandlerOptions = {},
): Promise<AgentHandler> {
  const agent = resolveAgent(definition);
  const { basePath, ...settings } = readOptions(handlerSchema, options);
  const core = await Core.open(settings);
  const app = createApp(core, core.addAgent(agent), basePath);
  return {
    fetch: async (request) => app.fetch(request),
    listener: nodeListener(app),
    token: core.generatedToken?.token,
    close: () => core.close(() => nextTick()),
  };
}
