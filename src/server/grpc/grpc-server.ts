import type { RequestListener } from 'node:http';
import type { Duplex } from 'node:stream';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { HealthImplementation } from 'grpc-health-check';
import { asIs, methodsOf } from '../../bindings/grpc/schema.ts';
import { PROTOCOLS } from '../../protocol/versions.ts';
import type { ServerServices } from '../services/services.ts';
import { type GrpcStream, handleGrpcCall } from './handle-call.ts';
import { passOnPlainRequests } from './plain-requests.ts';
import { addReflection } from './reflection.ts';

export type GrpcServer = ReturnType<typeof createGrpcServer>;

export function createGrpcServer(services: ServerServices, serverUrl: string, http: RequestListener) {
  const { limits, versions } = services.settings;
  const server = new Server({
    'grpc.max_receive_message_length': limits.requestBytes,
    'grpc.keepalive_time_ms': 60_000,
    'grpc.enable_channelz': 0,
  });
  // Every method is registered as a two-way stream, which is the same on the wire, and lets us choose when to read.
  // A method that two versions share is registered once, as the first that has it.
  const served = PROTOCOLS.filter(({ version }) => versions.includes(version));
  for (const method of served.flatMap(({ version }) => methodsOf(version))) {
    const handler = (stream: GrpcStream) => void handleGrpcCall(services, method, stream, serverUrl);
    server.register(method.path, handler, asIs, asIs, 'bidi');
  }
  const names = ['', ...new Set(served.map(({ grpcService }) => grpcService))];
  const health = new HealthImplementation(Object.fromEntries(names.map((name) => [name, 'SERVING'])));
  health.addToServer(server);
  const withPreview = served.some(({ isPreview }) => isPreview);
  addReflection(server, names, withPreview);
  passOnPlainRequests(server, http);

  const injector = server.createConnectionInjector(ServerCredentials.createInsecure());
  return {
    /** Takes a connection that speaks HTTP/2. If it uses TLS, the handshake is already done. */
    accept: (connection: Duplex) => injector.injectConnection(connection),
    /** Fails health checks and sends GOAWAY. Calls in progress continue. */
    drain(graceMs: number) {
      for (const name of names) health.setStatus(name, 'NOT_SERVING');
      injector.drain(graceMs);
    },
  };
}
