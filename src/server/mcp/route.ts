import { A2AError } from '../../protocol/errors.ts';
import type { Exchange, HttpReply } from '../http/exchange.ts';
import { readJsonBody } from '../http/json-body.ts';
import { errorReply } from '../http/replies.ts';
import type { Site } from '../http/requests.ts';
import { admitVisitor, startCall, type Visit } from './request.ts';

/** MCP clients read a JSON-RPC error. */
const refusals = {
  contentType: 'application/json',
  encodeError: ({ httpStatus, code, message }: A2AError) => ({
    status: httpStatus,
    body: JSON.stringify({ jsonrpc: '2.0', id: null, error: { code, message } }),
  }),
};

/** Answers `/mcp`. The body is not read, nor the SDK loaded, until the caller is known. */
export async function answerMcp(site: Site, http: Exchange, waitMs: number): Promise<HttpReply> {
  const { services } = site;
  let visit: Visit | undefined;
  try {
    visit = await admitVisitor(site, http);
    // Clients try GET for a stream and DELETE to end a session, and take 405 to mean that there is none.
    if (http.method !== 'POST') return { status: 405, headers: { allow: 'POST' } };
    services.checkRate?.(visit.caller);
    visit.body = await readJsonBody(http, services.settings.limits);
    if (visit.body === undefined) throw new A2AError('INVALID_REQUEST', 'The request has no body');
    if (Array.isArray(visit.body))
      for (const _more of visit.body.slice(1)) services.checkRate?.(visit.caller);
  } catch (error) {
    return errorReply(services, startCall(visit ?? { site, http }).fail(error), refusals);
  }
  return (await import('./dispatch.ts')).serveVisit(visit, waitMs);
}
