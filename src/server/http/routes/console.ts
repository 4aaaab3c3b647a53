import type { TLSSocket } from 'node:tls';
import type { ConsoleContext } from '../../../console/api/context.ts';
import { A2AError } from '../../../protocol/errors.ts';
import { waitsOf } from '../../calls/operate.ts';
import type { ServerServices } from '../../services/services.ts';
import { originOf } from '../addresses.ts';
import type { Exchange } from '../exchange.ts';
import { authenticate, readParams } from '../requests.ts';
import { anyDeliveries } from './deliveries.ts';

function trustedUrl({ socket, options: { publicUrl, basePath } }: Exchange): string {
  if (publicUrl) return publicUrl;
  if (!socket?.localAddress || !socket.localPort)
    throw new A2AError('UNSUPPORTED_OPERATION', 'The server does not know its own address. Set publicUrl');
  const host = socket.localAddress.replace(/^::ffff:(?=\d+\.)/, '');
  return originOf(host, socket.localPort, (socket as TLSSocket).encrypted ? 'https:' : 'http:') + basePath;
}

export function consoleContext(services: ServerServices, http: Exchange): ConsoleContext {
  const { settings, store, metrics } = services;
  return {
    settings,
    store,
    request: http,
    authenticator: services.access.authenticator,
    authorizer: services.access.authorizer,
    agents: [...services.endpoints.values()],
    async authenticate(permission) {
      const caller = await authenticate(services, http);
      if (permission) services.access.authorizer.requirePermission(caller, permission);
      return caller;
    },
    params: (schema) => readParams(services, http, schema),
    trustedUrl: () => trustedUrl(http),
    callCounts: metrics.callCounts,
    deliveries: anyDeliveries(services, http),
    waitsOf: (task) => waitsOf(services, task),
  };
}
