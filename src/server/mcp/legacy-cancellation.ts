import { randomUUID } from 'node:crypto';
import { ownerOf } from '../../protocol/service.ts';
import { isRecord } from '../../support/json.ts';
import { paramsOf, type Visit } from './request.ts';

const SESSION_HEADER = 'mcp-session-id';

const running = new Map<string, AbortController>();

/**
 * Before 2026-07-28 a client cancels by a second request, which names the first by an id that only this client
 * keeps apart. So `initialize` gives it a session id. Nothing is stored under that, and any replica takes it.
 * The signal aborts when this visit is canceled so.
 */
export function watchCancellation({ http, caller, body }: Visit): { signal: AbortSignal; release(): void } {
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
