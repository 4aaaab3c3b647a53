import { A2AError } from '../../protocol/errors.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import { readJsonBody } from '../http/json-body.ts';
import { errorReply } from '../http/replies.ts';
import type { ServerServices } from '../services/services.ts';
import { signInChallenge } from './protected-resource.ts';
import { authenticateRequest, type McpRequest, startCall } from './request.ts';
import { requireScopesAhead } from './scopes.ts';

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
    // Other callers cannot sign in for more scopes. They get a tool error, which a model can read.
    if (request.caller.scheme === 'jwt') await requireScopesAhead(request);
  } catch (thrown) {
    const error = startCall(request ?? { services, http }).fail(thrown);
    const reply = errorReply(services, error, errorCodec);
    const challenge = signInChallenge(services, http, error, request?.caller.scopes);
    if (challenge) reply.headers['www-authenticate'] = challenge;
    return reply;
  }
  return (await import('./dispatch.ts')).dispatch(request, waitMs);
}
