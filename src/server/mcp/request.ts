import { Abridger } from '../../mcp/abridger.ts';
import type { LargeTask } from '../../protocol/large-task.ts';
import type { Caller } from '../../protocol/service.ts';
import { CURRENT_VERSION } from '../../protocol/version-names.ts';
import { isRecord } from '../../support/json.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { Call } from '../calls/call.ts';
import type { Exchange } from '../http/exchange.ts';
import { checkPageOrigin } from '../http/origins.ts';
import { authenticate } from '../http/requests.ts';
import type { ServerServices } from '../services/services.ts';

/** One request to `/mcp`. It is authenticated once, and may make several calls. */
export interface McpRequest {
  readonly services: ServerServices;
  readonly http: Exchange;
  readonly caller: Caller;
  readonly tenant: string | undefined;
  body?: unknown;
}

export async function authenticateRequest(services: ServerServices, http: Exchange): Promise<McpRequest> {
  // MCP requires this of every server, with authentication or without.
  checkPageOrigin(services, http);
  const caller = await authenticate(services, http);
  const tenant = new URLSearchParams(http.query).get('tenant') ?? undefined;
  // Throws for a tenant that does not exist.
  for (const endpoint of services.endpoints.values())
    services.access.authorizer.agentScopes(endpoint, tenant);
  return { services, http, caller, tenant };
}

export function paramsOf(body: unknown): Record<string, unknown> {
  return isRecord(body) && isRecord(body.params) ? body.params : {};
}

/** MCP carries the trace in `_meta`, and its Last-Event-ID is not a position in a task's log. */
function headerOf(http: Exchange, body: unknown, name: string): string | undefined {
  if (name === 'last-event-id') return undefined;
  const { _meta } = paramsOf(body);
  const traced = (name === 'traceparent' || name === 'tracestate') && isRecord(_meta) && _meta[name];
  return typeof traced === 'string' ? traced : http.header(name);
}

/** Without `signal` the call outlasts the request, as a cancellation must. */
export function startCall(
  { services, http, caller, body }: Pick<McpRequest, 'services' | 'http'> & Partial<McpRequest>,
  endpoint?: Endpoint,
  signal = new AbortController().signal,
  abridger = new Abridger(),
): Call {
  const transport = {
    version: CURRENT_VERSION,
    replyHeaders: { 'a2a-version': CURRENT_VERSION },
    signal,
    loadTask: (task: LargeTask) => abridger.load(task),
    releaseBody: () => http.releaseBody(),
    header: (name: string) => headerOf(http, body, name),
    get serverUrl() {
      return http.serverUrl;
    },
    get disconnected() {
      return signal.aborted;
    },
  };
  const call = new Call(services, 'MCP', transport, endpoint);
  if (caller) call.caller = caller;
  return call;
}
