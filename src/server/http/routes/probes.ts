import { shuttingDown } from '../../../runtime/runtime.ts';
import type { ServerServices } from '../../services/services.ts';
import { isLoopback } from '../addresses.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { arrivedOnLoopback } from '../origins.ts';
import { authenticate } from '../requests.ts';

export function getHealth(): HttpReply {
  return { status: 200, headers: { 'content-type': 'application/json' }, body: '{"status":"ok"}' };
}

export async function getReadiness(services: ServerServices): Promise<HttpReply> {
  if (services.closing) throw shuttingDown();
  await services.readiness.check();
  return getHealth();
}

const PROXY_HEADERS = [
  'forwarded',
  'via',
  'x-real-ip',
  'x-forwarded-for',
  'x-forwarded-host',
  'x-forwarded-proto',
];

/** A request from this machine needs no credentials, unless a proxy may have brought it. */
function isLocal(services: ServerServices, http: Exchange): boolean {
  const proxied =
    services.settings.publicUrl !== undefined ||
    PROXY_HEADERS.some((name) => http.header(name) !== undefined);
  return (
    !proxied &&
    http.socket !== undefined &&
    arrivedOnLoopback(http) &&
    isLoopback(new URL(http.origin).hostname)
  );
}

export async function getMetrics(services: ServerServices, http: Exchange): Promise<HttpReply> {
  if (!isLocal(services, http)) {
    const caller = await authenticate(services, http);
    services.access.authorizer.requirePermission(caller, 'seeCalls');
  }
  const { registry } = services.metrics;
  return { status: 200, headers: { 'content-type': registry.contentType }, body: await registry.metrics() };
}
