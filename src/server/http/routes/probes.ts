import { hasScopes, requireScopes } from '../../../protocol/scopes.ts';
import { shuttingDown } from '../../../runtime/runtime.ts';
import { storeUnavailable } from '../../../store/task-store.ts';
import { METRICS_SCOPE, OPERATOR_SCOPE } from '../../access/authorization.ts';
import type { ServerServices } from '../../services/services.ts';
import type { Exchange, HttpReply } from '../exchange.ts';
import { cameByLoopback, isLoopback } from '../origins.ts';
import { callerOf } from '../requests.ts';

export function answerHealth(): HttpReply {
  return { status: 200, headers: { 'content-type': 'application/json' }, body: '{"status":"ok"}' };
}

export async function answerReadiness(services: ServerServices): Promise<HttpReply> {
  if (services.closing) throw shuttingDown();
  await services.store.positions([]).catch((cause) => Promise.reject(storeUnavailable(cause)));
  return answerHealth();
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
    !proxied && http.socket !== undefined && cameByLoopback(http) && isLoopback(new URL(http.origin).hostname)
  );
}

export async function answerMetrics(services: ServerServices, http: Exchange): Promise<HttpReply> {
  if (!isLocal(services, http)) {
    const caller = await callerOf(services, http);
    if (!hasScopes(caller, [OPERATOR_SCOPE])) requireScopes(caller, [METRICS_SCOPE]);
  }
  const { registry } = services.metrics;
  return { status: 200, headers: { 'content-type': registry.contentType }, body: await registry.metrics() };
}
