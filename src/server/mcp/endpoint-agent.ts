import { Abridger } from '../../mcp/abridger.ts';
import type { BridgedAgent } from '../../mcp/agent.ts';
import type { ResultOf, StreamingOperation, UnaryOperation } from '../../protocol/service.ts';
import type { Message } from '../../protocol/types.ts';
import { SEND_OPERATIONS } from '../access/authorizer.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { agentKeyOf } from './names.ts';
import { type McpRequest, startCall } from './request.ts';

type Send = ['SendStreamingMessage' | 'SendMessage', Message];

/** Presents an endpoint to the MCP bridge, for one caller. Each operation is a `Call`, as on the other bindings. */
export function endpointAgent(request: McpRequest, endpoint: Endpoint): BridgedAgent {
  /** Finds a way to send that the rules allow, since an MCP client cannot choose the method and may leave out the skill. */
  async function allowedSend(message: Message): Promise<Send | undefined> {
    const { authorizer } = request.services.access;
    if (!authorizer.rules) return undefined;
    await endpoint.loadCard();
    const [skillId, another] = authorizer.usableSkills(request, endpoint);
    const isImplied = skillId && !another && !message.metadata && !message.taskId;
    for (const one of isImplied ? [message, { ...message, metadata: { skillId } }] : [message]) {
      for (const operation of SEND_OPERATIONS) {
        const verdict = await authorizer.judge(request, endpoint, operation, { message: one });
        if (verdict.allowed) return [operation, one];
      }
    }
    return undefined;
  }

  async function unary<Name extends UnaryOperation>(operation: Name, params: object, signal?: AbortSignal) {
    const call = startCall(request, endpoint, signal);
    try {
      const admitted = await call.admit(operation, { ...params, tenant: request.tenant });
      const result = await call.unary(operation, admitted);
      call.finish();
      return result as ResultOf<Name>;
    } catch (error) {
      throw call.fail(error);
    }
  }

  async function* stream(operation: StreamingOperation, params: object, signal: AbortSignal) {
    const abridger = new Abridger();
    const call = startCall(request, endpoint, signal, abridger);
    let failed = false;
    try {
      const admitted = await call.admit(operation, { ...params, tenant: request.tenant });
      for await (const { event } of call.stream(operation, admitted)) {
        const kept = abridger.abridge(event);
        if (kept) yield call.present(kept);
      }
    } catch (error) {
      failed = true;
      throw call.fail(error);
    } finally {
      if (!failed) call.finish();
    }
  }

  return {
    notesMayAnswer: Boolean(endpoint.definition?.executor),
    key: agentKeyOf(endpoint),
    get name() {
      return endpoint.profile.name;
    },
    async *send(given, signal) {
      // If this fails, the call below fails in the same way and logs the error.
      const allowed = await allowedSend(given).catch(() => undefined);
      const [operation, message] = allowed ?? ['SendStreamingMessage', given];
      if (operation === 'SendMessage') yield await unary(operation, { message }, signal);
      else yield* stream(operation, { message }, signal);
    },
    subscribe: (id, signal) => stream('SubscribeToTask', { id }, signal),
    get: (id, signal) => unary('GetTask', { id }, signal),
    cancel: (id) => unary('CancelTask', { id }),
  };
}
