import type { Context } from 'hono';
import { streamSSE } from 'hono/streaming';
import { jsonRpcBinding } from '../../bindings/jsonrpc/server.ts';
import type { Remote } from '../../client/remote-agent.ts';
import { subscription } from '../../client/subscription.ts';
import { A2AError, messageOf } from '../../protocol/errors.ts';
import { readRequest } from '../../protocol/read-request.ts';
import { isStreaming, type RequestOf } from '../../protocol/service.ts';
import { CURRENT_VERSION } from '../../protocol/version-names.ts';
import { type Protocol, protocolAt, protocolOf } from '../../protocol/versions.ts';
import { parseJson } from '../../support/json.ts';

const MAX_PARTS = 1000;
const HEARTBEAT_MS = 15_000;

export function asA2AError(error: unknown): A2AError {
  return error instanceof A2AError ? error : new A2AError('INTERNAL_ERROR', messageOf(error));
}

/** The page cannot ask for the agent's credentials, so the error says how to pass them. */
function withCredentialsHint(error: A2AError): A2AError {
  if (error.reason !== 'UNAUTHENTICATED') return error;
  const advice = 'Start tasuki console with credentials, such as --bearer';
  return new A2AError(error.reason, `${error.message}. ${advice}`);
}

/** The page takes a 401 to be about its own key, so the agent's refusal of the command's credentials must not be one. */
export function throwAsAgents(error: unknown): never {
  const { reason, message } = withCredentialsHint(asA2AError(error));
  throw reason === 'UNAUTHENTICATED' ? new A2AError('PERMISSION_DENIED', message) : error;
}

/** The client gives a legacy agent's answers in the current version, and any other's as they are. */
export function pageProtocolOf(remote: Remote): Protocol {
  const spoken = protocolAt(remote.interface);
  return spoken && !spoken.isLegacy ? spoken : protocolOf(CURRENT_VERSION);
}

/** Takes a JSON-RPC call from the page, and makes it in whatever binding and version the agent has. */
export async function relayCall(remote: Remote, protocol: Protocol, context: Context): Promise<Response> {
  const { req: request } = context;
  const { signal } = request.raw;
  const codec = jsonRpcBinding.open({
    method: request.method,
    path: '',
    query: '',
    version: protocol.version,
    header: (name) => request.header(name),
  });
  // The agent's own HTTP status is left out: its 401 is not about the page's key.
  const failure = (error: unknown) => codec.encodeError(withCredentialsHint(asA2AError(error))).body;
  const json = (body: string) => context.body(body, 200, { 'content-type': codec.contentType });
  try {
    codec.accept(parseJson(await request.text()));
    const { operation, params } = codec.decode({});
    const given = readRequest(operation, params, MAX_PARTS, protocol);
    if (!isStreaming(operation))
      return json(
        codec.encode(
          await remote.call(operation, given, { signal, noIdleTimeout: operation === 'SendMessage' }),
        ),
      );

    const events =
      operation === 'SubscribeToTask'
        ? subscription(remote, (given as RequestOf<typeof operation>).id, { signal })
        : remote.stream(operation, given as RequestOf<typeof operation>, { signal });
    return streamSSE(context, async (stream) => {
      const heartbeat = setInterval(() => stream.write(':\n\n'), HEARTBEAT_MS);
      try {
        for await (const event of events) await stream.writeSSE({ data: codec.encode(event) });
      } catch (error) {
        await stream.writeSSE({ event: 'error', data: failure(error) });
      } finally {
        clearInterval(heartbeat);
      }
    });
  } catch (error) {
    return json(failure(error));
  }
}
