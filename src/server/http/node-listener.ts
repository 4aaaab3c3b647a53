import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { encodeStatus } from '../../bindings/rest/server.ts';
import { A2AError } from '../../protocol/errors.ts';
import { sharedTick } from '../../support/shared-tick.ts';
import type { App, NodeBindings } from './exchange.ts';

export type NodeListener = (request: IncomingMessage, response: ServerResponse) => void;

/** What frameworks such as Express add to a request. */
interface FrameworkRequest extends IncomingMessage {
  originalUrl?: string;
  body?: unknown;
  rawBody?: Buffer;
}

/** Undoes what a framework did before us: cut the mount path off the URL, or read the body. */
function restore(request: FrameworkRequest): void {
  if (request.originalUrl) request.url = request.originalUrl;
  if (!request.readableEnded || request.body === undefined || request.rawBody) return;
  const { body } = request;
  request.rawBody = Buffer.isBuffer(body)
    ? body
    : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
}

/** For a request that is not even a URL, such as one with a malformed Host. */
function malformedResponse(): Response {
  const { status, body } = encodeStatus(new A2AError('INVALID_REQUEST', 'The Host or the path is not valid'));
  return new Response(body, { status, headers: { 'content-type': 'application/json' } });
}

export function nodeListener(app: App): NodeListener {
  const listener = getRequestListener((request, node) => app.fetch(request, node as NodeBindings), {
    overrideGlobalObjects: false,
    errorHandler: malformedResponse,
  });
  return (request, response) => {
    restore(request);
    void sharedTick().then(() => listener(request, response));
  };
}
