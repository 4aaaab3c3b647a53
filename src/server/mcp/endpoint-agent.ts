import type { BridgedAgent } from '../../mcp/agent.ts';
import type { ResultOf, StreamingOperation, UnaryOperation } from '../../protocol/service.ts';
import type { Message, StreamResponse, Task } from '../../protocol/types.ts';
import { SEND_OPERATIONS } from '../access/authorizer.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { type McpRequest, startCall } from './request.ts';

type Send = ['SendStreamingMessage' | 'SendMessage', Message];

/** Presents an endpoint to the MCP bridge, for one caller. Each operation is a `Call`, as on the other bindings. */
export class EndpointAgent implements BridgedAgent {
  readonly key: string;
  readonly #mcpRequest: McpRequest;
  readonly #endpoint: Endpoint;

  constructor(mcpRequest: McpRequest, endpoint: Endpoint) {
    this.key = endpoint.id.replaceAll('%', '%25').replaceAll('#', '%23');
    this.#mcpRequest = mcpRequest;
    this.#endpoint = endpoint;
  }

  get name(): string {
    return this.#endpoint.profile.name;
  }

  async *send(given: Message, signal: AbortSignal): AsyncGenerator<StreamResponse> {
    // If this fails, the call below fails in the same way and logs the error.
    const allowed = await this.#allowedSend(given).catch(() => undefined);
    const [operation, message] = allowed ?? ['SendStreamingMessage', given];
    if (operation === 'SendMessage') yield await this.#unary(operation, { message }, signal);
    else yield* this.#stream(operation, { message }, signal);
  }

  subscribe(id: string, signal: AbortSignal): AsyncIterable<StreamResponse> {
    return this.#stream('SubscribeToTask', { id }, signal);
  }

  get(id: string, signal?: AbortSignal): Promise<Task> {
    return this.#unary('GetTask', { id }, signal);
  }

  cancel(id: string): Promise<Task> {
    return this.#unary('CancelTask', { id });
  }

  /** Finds a way to send that the rules allow, since an MCP client cannot choose the method and may leave out the skill. */
  async #allowedSend(message: Message): Promise<Send | undefined> {
    const { authorizer } = this.#mcpRequest.services.access;
    if (!authorizer.rules) return undefined;
    await this.#endpoint.loadCard();
    const [skillId, another] = authorizer.usableSkills(this.#mcpRequest, this.#endpoint);
    const isImplied = skillId && !another && !message.metadata && !message.taskId;
    for (const one of isImplied ? [message, { ...message, metadata: { skillId } }] : [message]) {
      for (const operation of SEND_OPERATIONS) {
        const verdict = await authorizer.judge(this.#mcpRequest, this.#endpoint, operation, { message: one });
        if (verdict.allowed) return [operation, one];
      }
    }
    return undefined;
  }

  async #unary<Name extends UnaryOperation>(operation: Name, params: object, signal?: AbortSignal) {
    const call = startCall(this.#mcpRequest, this.#endpoint, signal);
    try {
      const request = await call.admit(operation, { ...params, tenant: this.#mcpRequest.tenant });
      const result = await call.unary(operation, request);
      call.finish();
      return result as ResultOf<Name>;
    } catch (error) {
      throw call.fail(error);
    }
  }

  async *#stream(operation: StreamingOperation, params: object, signal: AbortSignal) {
    const call = startCall(this.#mcpRequest, this.#endpoint, signal);
    let failed = false;
    try {
      const request = await call.admit(operation, { ...params, tenant: this.#mcpRequest.tenant });
      for await (const { event } of call.stream(operation, request)) {
        call.observe(event);
        yield event;
      }
    } catch (error) {
      failed = true;
      throw call.fail(error);
    } finally {
      if (!failed) call.finish();
    }
  }
}
