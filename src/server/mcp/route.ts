import { A2AError } from '../../protocol/errors.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import { readJsonBody } from '../http/json-body.ts';
import { errorReply } from '../http/replies.ts';
import type { ServerServices } from '../services/services.ts';
import { authenticateRequest, type McpRequest, startCall } from './request.ts';

/** MCP clients read a JSON-RPC error. */
const errorCodec = {
  contentType: 'application/json',
  encodeError: ({ httpStatus, code, message }: A2AError) => ({
    status: httpStatus,
    body: JSON.stringify({ jsonrpc: '2.0', id: null, error: { code, message } }),
  }),
};

/** Handles `/mcp`. The body is not read, nor the SDK loaded, until the caller is known. */
export async function handleMcp(
  services: ServerServices,
  http: Exchange,
  waitMs: number,
): Promise<HttpReply> {
  let request: McpRequest | undefined;
  try {
    request = await authenticateRequest(services, http);
    // Clients try GET for a stream and DELETE to end a session, and take 405 to mean that there is none.
    if (http.method !== 'POST') return { status: 405, headers: { allow: 'POST' } };
    services.checkRate?.(request.caller);
    request.body = await readJsonBody(http, services.settings.limits);
    if (request.body === undefined) throw new A2AError('INVALID_REQUEST', 'The request has no body');
    if (Array.isArray(request.body))
      for (const _more of request.body.slice(1)) services.checkRate?.(request.caller);
  } catch (error) {
    return errorReply(services, startCall(request ?? { services, http }).fail(error), errorCodec);
  }
  return (await import('./dispatch.ts')).dispatch(request, waitMs);
}
