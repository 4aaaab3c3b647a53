import { randomUUID } from 'node:crypto';
import { ownerOf } from '../../protocol/service.ts';
import { isRecord } from '../../support/json.ts';
import { type McpRequest, paramsOf } from './request.ts';

const SESSION_HEADER = 'mcp-session-id';

const running = new Map<string, AbortController>();

/**
 * Before 2026-07-28, a client cancels by sending the first request's id in a second request. Those ids are unique only
 * within one client, so `initialize` gives each client a session id. It has no stored state, so any replica accepts it.
 * The returned signal aborts when this request is canceled in that way.
 */
export function watchCancellation({ http, caller, body }: McpRequest): {
  signal: AbortSignal;
  release(): void;
} {
  const controller = new AbortController();
  const session = http.header(SESSION_HEADER);
  const { method, id } = isRecord(body) ? body : ({} as Record<string, unknown>);
  const keyOf = (requestId: unknown) => JSON.stringify([ownerOf(caller), session, requestId]);

  if (method === 'initialize') http.replyHeaders[SESSION_HEADER] = randomUUID();
  if (session && method === 'notifications/cancelled') running.get(keyOf(paramsOf(body).requestId))?.abort();
  const key = session && method === 'tools/call' ? keyOf(id) : undefined;
  if (key) running.set(key, controller);
  return {
    signal: controller.signal,
    release() {
      if (key && running.get(key) === controller) running.delete(key);
    },
  };
}
