import type { Caller } from '../../protocol/service.ts';
import { CURRENT_VERSION } from '../../protocol/version-names.ts';
import { isRecord } from '../../support/json.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { Call } from '../calls/call.ts';
import type { Exchange } from '../http/exchange.ts';
import { callerOf, type Site } from '../http/requests.ts';

/** One request to `/mcp`. It is authenticated once, and may make several calls. */
export interface Visit {
  readonly site: Site;
  readonly http: Exchange;
  readonly caller: Caller;
  readonly tenant: string | undefined;
  body?: unknown;
}

export async function admitVisitor(site: Site, http: Exchange): Promise<Visit> {
  const caller = await callerOf(site.services, http);
  const tenant = new URLSearchParams(http.query).get('tenant') ?? undefined;
  // Throws for a tenant that does not exist.
  for (const endpoint of site.services.endpoints.values()) endpoint.scopesFor(tenant);
  return { site, http, caller, tenant };
}

export function paramsOf(body: unknown): Record<string, unknown> {
  return isRecord(body) && isRecord(body.params) ? body.params : {};
}

/** MCP carries the trace in `_meta`, and its Last-Event-ID is no place in a task's log. */
function headerOf(http: Exchange, body: unknown, name: string): string | undefined {
  if (name === 'last-event-id') return undefined;
  const { _meta } = paramsOf(body);
  const traced = (name === 'traceparent' || name === 'tracestate') && isRecord(_meta) && _meta[name];
  return typeof traced === 'string' ? traced : http.header(name);
}

/** Without `signal` the call outlasts the request, as a cancellation must. */
export function startCall(
  { site, http, caller, body }: Pick<Visit, 'site' | 'http'> & Partial<Visit>,
  endpoint?: Endpoint,
  signal = new AbortController().signal,
): Call {
  const call = new Call(site.services, {
    binding: 'MCP',
    version: CURRENT_VERSION,
    endpoint,
    signal,
    header: (name) => headerOf(http, body, name),
    get serverUrl() {
      return site.serverUrl(http);
    },
    get left() {
      return signal.aborted;
    },
  });
  call.replyHeaders['a2a-version'] = CURRENT_VERSION;
  if (caller) call.caller = caller;
  return call;
}
