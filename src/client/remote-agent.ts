import { type Attributes, SpanKind } from '@opentelemetry/api';
import { isUnrouted } from '../bindings/peer-error.ts';
import type { TransportOptions } from '../bindings/transport.ts';
import type { AgentCard, AgentInterface } from '../protocol/card-types.ts';
import { A2AError, hasReason, markAsRemoteError } from '../protocol/errors.ts';
import { taskIdFiller } from '../protocol/lenient/task-ids.ts';
import { readResult } from '../protocol/read-result.ts';
import type {
  Operation,
  RequestOf,
  ResultOf,
  StreamingOperation,
  UnaryOperation,
} from '../protocol/service.ts';
import {
  addressAttributes,
  agentAttributes,
  requestAttributes,
  resultAttributes,
} from '../protocol/span-attributes.ts';
import type { SendMessageRequest, StreamResponse } from '../protocol/types.ts';
import { protocolAt } from '../protocol/versions.ts';
import { Traced, traceIn, withoutAutoTracing } from '../support/trace.ts';
import type { Route } from './interfaces.ts';
import { recoverAnswer } from './lost-answer.ts';

/** Only a request that the agent cannot have acted on may go to another interface. */
function wasNotDelivered(error: unknown): boolean {
  return isUnrouted(error) || hasReason(error, 'UNREACHABLE');
}

function withTenant(request: object, { listed: { tenant } }: Route) {
  return tenant ? { ...request, tenant } : { ...request };
}

/** Begins a call's span, under the trace that its headers name or else the active one. Only the first `end` counts. */
function inSpan(operation: Operation, request: object, given: TransportOptions, peer: () => Attributes) {
  const traced = new Traced(
    operation,
    SpanKind.CLIENT,
    traceIn((name) => given.headers?.[name]),
  );
  const { headers } = traced;
  traced.describe(() => requestAttributes(operation, request));
  return {
    options: headers ? { ...given, headers: { ...given.headers, ...headers } } : given,
    observe<Result extends object>(result: Result): Result {
      traced.describe(() => resultAttributes(result));
      return result;
    },
    end(error?: unknown) {
      traced.describe(peer);
      traced.end({ 'a2a.method': operation }, error instanceof A2AError ? error.reason : undefined);
    },
  };
}

/** The part of a remote agent that is needed to follow a task. */
export type Remote = Pick<RemoteAgent, 'call' | 'stream' | 'interface'>;

/**
 * The protocol's operations on a remote agent. A call that the agent may have acted on is never repeated.
 * The last interface that worked is tried first.
 */
export class RemoteAgent {
  readonly #routes: Route[];
  readonly #card: AgentCard;
  readonly #renewCredentials: (refusal: A2AError) => boolean;
  #current: Route;

  /** `renewCredentials` returns whether a call that was refused may be made once more. */
  constructor(routes: Route[], renewCredentials: (refusal: A2AError) => boolean, card: AgentCard) {
    this.#card = card;
    this.#renewCredentials = renewCredentials;
    this.#routes = routes;
    this.#current = routes[0] as Route;
  }

  get interface(): AgentInterface {
    return this.#current.listed;
  }

  async call<Name extends UnaryOperation>(
    operation: Name,
    request: RequestOf<Name>,
    given: TransportOptions,
  ): Promise<ResultOf<Name>> {
    const { options, observe, end } = inSpan(operation, request, given, () => this.#spanAttributes());
    const sentAt = Date.now();
    try {
      const result = await this.#onSomeRoute(operation, async (route) =>
        readResult(
          operation,
          await withoutAutoTracing(options.headers, () =>
            route.transport.call(operation, withTenant(request, route), options),
          ),
          protocolAt(route.listed),
        ),
      );
      return observe(result);
    } catch (error) {
      end(error);
      if (operation !== 'SendMessage') throw error;
      const sent = { request: request as SendMessageRequest, sentAt };
      return (await recoverAnswer(this, error, sent, given)) as ResultOf<Name>;
    } finally {
      end();
    }
  }

  async *stream<Name extends StreamingOperation>(
    operation: Name,
    request: RequestOf<Name>,
    given: TransportOptions,
  ): AsyncGenerator<StreamResponse> {
    const { options, observe, end } = inSpan(operation, request, given, () => this.#spanAttributes());
    const sentAt = Date.now();
    let events: AsyncIterator<unknown> | undefined;
    try {
      const opened = await this.#onSomeRoute(operation, async (route) => {
        const source = route.transport
          .stream(operation, withTenant(request, route), options)
          [Symbol.asyncIterator]();
        return {
          source,
          protocol: protocolAt(route.listed),
          first: await withoutAutoTracing(options.headers, () => source.next()),
        };
      });
      events = opened.source;
      const withTaskId = taskIdFiller('id' in request ? request.id : undefined);
      for (let next = opened.first; !next.done; next = await events.next())
        yield observe(readResult(operation, withTaskId(next.value), opened.protocol));
    } catch (error) {
      end(error);
      if (events || operation !== 'SendStreamingMessage') throw markAsRemoteError(error);
      yield await recoverAnswer(this, error, { request: request as SendMessageRequest, sentAt }, given);
    } finally {
      end();
      await events?.return?.();
    }
  }

  #spanAttributes(): Attributes {
    const { url, tenant, protocolVersion } = this.interface;
    return {
      ...agentAttributes(this.#card),
      ...addressAttributes(url),
      'a2a.protocol.version': protocolVersion,
      'a2a.tenant': tenant || undefined,
    };
  }

  /** A route whose version lacks the operation is tried only if there is no other, to report the error. */
  #routesFor(operation: Operation): Route[] {
    const routes = [...new Set([this.#current, ...this.#routes])];
    const able = routes.filter(({ listed }) => protocolAt(listed)?.methods[operation]);
    return able.length > 0 ? able : routes;
  }

  async #onSomeRoute<Result>(
    operation: Operation,
    attempt: (route: Route) => Promise<Result>,
  ): Promise<Result> {
    let firstFailure: unknown;
    for (const route of this.#routesFor(operation)) {
      try {
        const result = await attempt(route).catch((error) => {
          const isStale = error instanceof A2AError && this.#renewCredentials(error);
          return isStale ? attempt(route) : Promise.reject(error);
        });
        this.#current = route;
        return result;
      } catch (error) {
        if (!wasNotDelivered(error)) throw markAsRemoteError(error);
        firstFailure ??= error;
      }
    }
    throw markAsRemoteError(firstFailure);
  }
}

/** The same agent, with these headers on every call. */
export class RemoteWithHeaders implements Remote {
  readonly #remote: Remote;
  readonly #headers: Record<string, string>;

  constructor(remote: Remote, headers: Record<string, string>) {
    this.#remote = remote;
    this.#headers = headers;
  }

  get interface(): AgentInterface {
    return this.#remote.interface;
  }

  readonly call: Remote['call'] = (operation, request, options) =>
    this.#remote.call(operation, request, this.#add(options));

  readonly stream: Remote['stream'] = (operation, request, options) =>
    this.#remote.stream(operation, request, this.#add(options));

  #add(options: TransportOptions): TransportOptions {
    return Object.assign({}, options, { headers: Object.assign({}, options.headers, this.#headers) });
  }
}
