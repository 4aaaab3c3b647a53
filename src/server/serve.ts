import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../protocol/errors.ts';
import type { AgentDefinition } from '../runtime/agent-types.ts';
import { resolveAgent } from '../runtime/define-agent.ts';
import { Core } from './core.ts';
import { createApp } from './http/app.ts';
import { nodeListener } from './http/node-listener.ts';
import { isLoopback, originOf } from './http/origins.ts';
import { readOptions, type ServeOptions, serveSchema } from './options.ts';

export interface AgentServer {
  /** Where the server listens, with no trailing slash. */
  url: string;
  /** The generated bearer token, if no `auth` was configured. */
  token?: string;
  /** Stops listening, lets running turns finish for a while, ends open streams and closes the store. */
  close(): Promise<void>;
}

/** Longer than the minute for which load balancers keep an idle connection. */
const KEEP_ALIVE_MS = 65_000;

/** How long the last answers get to reach their readers. */
const FAREWELL_MS = 1000;

async function hangUp(server: Server, closed: Promise<unknown>): Promise<void> {
  const sweep = setInterval(() => server.closeIdleConnections(), 5);
  const deadline = setTimeout(() => server.closeAllConnections(), FAREWELL_MS);
  await closed;
  clearInterval(sweep);
  clearTimeout(deadline);
}

/** Listens for an agent on a core that is open. Closing the server closes the core, and so does a failure here. */
export async function listen(
  core: Core,
  definition: AgentDefinition,
  host: string,
  port: number,
): Promise<AgentServer> {
  const app = createApp(core, core.addAgent(resolveAgent(definition)), '');
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, nodeListener(app));
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (cause) {
    await core.close();
    const why =
      (cause as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'the port is in use' : messageOf(cause);
    throw new Error(`Cannot listen on ${host}:${port}: ${why}`, { cause });
  }
  server.on('error', (err) => core.log.error({ err }, 'the listener failed'));

  const bound = server.address() as AddressInfo;
  const isWildcard = bound.address === '0.0.0.0' || bound.address === '::';
  const url = originOf(isWildcard ? '127.0.0.1' : bound.address, bound.port);
  if (!core.authenticator.enabled && (!isLoopback(bound.address) || core.settings.publicUrl)) {
    core.log.warn(
      { host },
      'auth is none: anyone who can reach this server can use the agent and read every task',
    );
  }
  core.log.info({ url }, 'listening');

  return {
    url,
    token: core.generatedToken?.token,
    close() {
      const closed = new Promise((resolve) => server.close(resolve));
      return core.close(() => hangUp(server, closed));
    },
  };
}

/** Serves an agent on its own port. */
export async function serve(definition: AgentDefinition, options: ServeOptions = {}): Promise<AgentServer> {
  resolveAgent(definition);
  const { host, port, ...settings } = readOptions(serveSchema, options);
  return listen(await Core.open(settings), definition, host, port);
}
