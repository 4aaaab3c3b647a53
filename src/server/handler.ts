import { setImmediate as nextTick } from 'node:timers/promises';
import type { AgentDefinition } from '../agent/types.ts';
import { resolveAgents } from './agents/served-agents.ts';
import { type Controls, controlsOf } from './calls/controls.ts';
import { type NodeListener, nodeListener } from './http/node-listener.ts';
import { type HandlerOptions, handlerSchema, readOptions } from './options/options.ts';
import { createApp } from './routes.ts';
import { ServerServices } from './services/services.ts';

/** An agent to mount in the application's own server, as `createHandler` gives it. */
export interface AgentHandler extends Controls {
  /** A web-standard handler. The request's URL must still hold `basePath`. */
  fetch(request: Request): Promise<Response>;
  /** For `node:http` and Express. */
  listener: NodeListener;
  /** Lets running turns finish for a while, ends open streams and closes the store. */
  close(): Promise<void>;
}

/**
 * Serves an agent inside an application that has its own server.
 *
 * @example
 * const handler = await createHandler(definition, { publicUrl: 'https://agents.example.com' });
 * createServer(handler.listener).listen(3000);
 */
export async function createHandler(
  definition: AgentDefinition | undefined,
  options: HandlerOptions = {},
): Promise<AgentHandler> {
  const { basePath, ...settings } = readOptions(handlerSchema, options);
  if (settings.signing && !settings.publicUrl) {
    throw new TypeError(
      "signing needs publicUrl, or the handler would sign whatever address a request's Host names",
    );
  }
  if (settings.auth !== 'none' && settings.auth?.mtls) {
    throw new TypeError('auth.mtls needs serve(), since a handler does not own the TLS handshake');
  }
  const services = await ServerServices.open(settings, await resolveAgents(definition, settings.agents));
  const app = createApp(services, basePath);
  return {
    ...controlsOf(services),
    fetch: async (request) => app.fetch(request),
    listener: nodeListener(app),
    close: () => services.close(() => nextTick()),
  };
}
