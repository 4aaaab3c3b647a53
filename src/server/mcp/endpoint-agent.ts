import type { BridgedAgent } from '../../mcp/agent.ts';
import type { ResultOf, StreamingOperation, UnaryOperation } from '../../protocol/service.ts';
import type { Message, StreamResponse, Task } from '../../protocol/types.ts';
import { judgeCall } from '../access/authorization.ts';
import type { Endpoint } from '../agents/endpoint.ts';
import { startCall, type Visit } from './request.ts';

type Send = ['SendStreamingMessage' | 'SendMessage', Message];

/** One of the server's agents as one caller has it. Each operation is a call like those of the bindings. */
export class OwnAgent implements BridgedAgent {
  readonly key: string;
  readonly #visit: Visit;
  readonly #endpoint: Endpoint;

  constructor(visit: Visit, endpoint: Endpoint) {
    this.key = endpoint.id.replaceAll('%', '%25').replaceAll('#', '%23');
    this.#visit = visit;
    this.#endpoint = endpoint;
  }

  get name(): string {
    return this.#endpoint.profile.name;
  }

  async *send(given: Message, signal: AbortSignal): AsyncGenerator<StreamResponse> {
    // A failure here recurs in the call, which logs it.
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

  /** An MCP client cannot choose the method, and need not name the only skill that the rules leave it. */
  async #allowedSend(message: Message): Promise<Send | undefined> {
    const { access, store } = this.#visit.site.services;
    const { rules } = access;
    if (!rules) return undefined;
    await this.#endpoint.learn();
    const [skillId, another] = this.#endpoint.skillsFor(this.#visit);
    const isImplied = skillId && !another && !message.metadata && !message.taskId;
    for (const one of isImplied ? [message, { ...message, metadata: { skillId } }] : [message]) {
      for (const operation of ['SendStreamingMessage', 'SendMessage'] as const) {
        const verdict = await judgeCall({ rules, store }, this.#endpoint, this.#visit, [
          operation,
          { message: one },
        ]);
        if (verdict.allowed) return [operation, one];
      }
    }
    return undefined;
  }

  async #unary<Name extends UnaryOperation>(operation: Name, params: object, signal?: AbortSignal) {
    const call = startCall(this.#visit, this.#endpoint, signal);
    try {
      const request = await call.admit(operation, { ...params, tenant: this.#visit.tenant });
      const result = await call.unary(operation, request);
      call.finish();
      return result as ResultOf<Name>;
    } catch (error) {
      throw call.fail(error);
    }
  }

  async *#stream(operation: StreamingOperation, params: object, signal: AbortSignal) {
    const call = startCall(this.#visit, this.#endpoint, signal);
    let failed = false;
    try {
      const request = await call.admit(operation, { ...params, tenant: this.#visit.tenant });
      for await (const { event } of call.stream(operation, request)) {
        call.saw(event);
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
