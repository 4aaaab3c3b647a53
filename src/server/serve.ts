import type { Socket } from 'node:net';
import type { AgentDefinition } from '../agent/types.ts';
import { resolveAgents } from './agents/served-agents.ts';
import { type Controls, controlsOf } from './calls/controls.ts';
import type { GrpcServer } from './grpc/grpc-server.ts';
import { isLoopback, originOf } from './http/addresses.ts';
import { type NodeListener, nodeListener } from './http/node-listener.ts';
import { Port } from './http/port.ts';
import { tlsOptions } from './http/tls.ts';
import {
  type Listening,
  readOptions,
  type ServeOptions,
  type Settings,
  serveSchema,
} from './options/options.ts';
import { createApp } from './routes.ts';
import { ServerServices } from './services/services.ts';

/** A running server, as `serve` gives it. */
export interface AgentServer extends Controls {
  /** Where the server listens, with no trailing slash. */
  url: string;
  /** Turns unready, lets running turns finish for a while, ends open streams, stops listening and closes the store. */
  close(): Promise<void>;
}

/** A proxy may not carry gRPC, so behind one the card lists gRPC only if `publicAddress` is set. */
function grpcAddressFor(
  { publicUrl }: Settings,
  publicAddress: string | undefined,
  ownPort: number | undefined,
) {
  return (serverUrl: string) => {
    if (publicAddress || publicUrl) return publicAddress;
    const { hostname, port, protocol } = new URL(serverUrl);
    return `${hostname}:${ownPort ?? (port || (protocol === 'https:' ? 443 : 80))}`;
  };
}

/** Opens the ports. The services are closed when the server closes, or if this fails. */
export async function listen(services: ServerServices, listening: Listening): Promise<AgentServer> {
  const { settings, log } = services;
  const { host, grpc, keepAliveMs } = listening;
  const ports: Port[] = [];
  let grpcServer: GrpcServer | undefined;
  let setOwnUrl = (_url: string | undefined) => {};
  if (!settings.publicUrl) services.ownUrl = new Promise((resolve) => (setOwnUrl = resolve));
  const close = () => {
    if (!services.closing) grpcServer?.drain(settings.drainMs + 1000);
    return services.close(async () => void (await Promise.all(ports.map((port) => port.close()))));
  };

  try {
    const tls = tlsOptions(listening, settings);
    const listener = nodeListener(createApp(services, ''));
    const http: NodeListener = (request, response) => {
      // The caller's next connection may reach another replica.
      if (services.closing) response.shouldKeepAlive = false;
      listener(request, response);
    };
    const grpcModule = grpc && (await import('./grpc/grpc-server.ts'));
    const http2 = (socket: Socket) => (grpcServer ? grpcServer.accept(socket) : socket.destroy());
    const open = (number: number, withGrpc: boolean) => {
      const port = new Port({ tls, keepAliveMs, http, http2: withGrpc ? http2 : undefined });
      ports.push(port);
      return port.listen(host, number, (err) => log.error({ err }, 'the listener failed'));
    };
    const ownPort = grpc && grpc.port !== undefined ? (await open(grpc.port, true)).port : undefined;
    const bound = await open(listening.port, Boolean(grpc) && ownPort === undefined);

    const isWildcard = bound.address === '0.0.0.0' || bound.address === '::';
    const url = originOf(isWildcard ? '127.0.0.1' : bound.address, bound.port, tls ? 'https:' : 'http:');
    if (settings.signing && !settings.publicUrl && !isLoopback(bound.address)) {
      throw new TypeError(
        "signing needs publicUrl here, or the server would sign whatever address a request's Host names",
      );
    }
    setOwnUrl(isWildcard ? undefined : url);
    if (grpc && grpcModule) {
      grpcServer = grpcModule.createGrpcServer(services, settings.publicUrl ?? url, http);
      services.grpcAddress = grpcAddressFor(settings, grpc.publicAddress, ownPort);
    }
    if (!services.access.authenticator.enabled && (!isLoopback(bound.address) || settings.publicUrl)) {
      log.warn(
        { host },
        'auth is none: anyone who can reach this server can use the agent and read every task',
      );
    }
    log.info({ url, grpcPort: ownPort }, 'listening');
    return { ...controlsOf(services), url, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/**
 * Serves an agent on its own port. `definition` may be `undefined` if `options.agents` has other agents.
 *
 * @example
 * const server = await serve(definition, { port: 4100, store: 'tasks.db' });
 * console.log(server.url);
 * await server.close();
 */
export async function serve(
  definition: AgentDefinition | undefined,
  options: ServeOptions = {},
): Promise<AgentServer> {
  const settings = readOptions(serveSchema, options);
  return listen(
    await ServerServices.open(settings, await resolveAgents(definition, settings.agents)),
    settings,
  );
}
