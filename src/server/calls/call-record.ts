import { SpanKind } from '@opentelemetry/api';
import type { Verdict } from '../../auth/rules/rules.ts';
import type { A2AError } from '../../protocol/errors.ts';
import type { Operation } from '../../protocol/service.ts';
import type { StreamResponse, Task, TaskState } from '../../protocol/types.ts';
import { Traced, type TraceHeaders } from '../../support/trace.ts';
import type { ServerServices } from '../services/services.ts';

/** `OK`, `LEFT` if the caller went away, or the error that it was given. */
export type Outcome = 'OK' | 'LEFT' | Pick<A2AError, 'reason' | 'code'>;

/** One call's log line, metrics and span. They report the A2A outcome, not the HTTP status. */
export class CallRecord {
  readonly traced: Traced;
  readonly binding: string;
  readonly versionAssumed: boolean;
  operation: Operation | undefined;
  verdict: Verdict | undefined;
  taskId: string | undefined;
  #contextId: string | undefined;
  #kind: 'task' | 'message' | undefined;
  #state: TaskState | undefined;
  readonly #startedAt = performance.now();

  constructor(binding: string, versionAssumed: boolean, parent: TraceHeaders | undefined) {
    this.binding = binding;
    this.versionAssumed = versionAssumed;
    this.traced = new Traced('call', SpanKind.SERVER, parent);
  }

  /** Takes a result, or one event of a stream. */
  observe(result: StreamResponse | Task): void {
    const { task, message, statusUpdate } =
      'status' in result ? ({ task: result } as StreamResponse) : result;
    const holder = task ?? message ?? statusUpdate;
    if (!holder) return;
    this.#kind = message ? 'message' : 'task';
    this.#contextId = holder.contextId;
    this.#state = (task ?? statusUpdate)?.status.state;
    this.taskId ??= task?.id;
  }

  end(
    { log, metrics }: ServerServices,
    facts: { agent: string; version?: string; caller?: string; tenant?: string },
    ending: Outcome,
    errorFields?: { err: unknown; reference?: string },
  ): void {
    const ms = performance.now() - this.#startedAt;
    const error = typeof ending === 'string' ? undefined : ending;
    const outcome = error?.reason ?? (ending as string);
    const method = this.operation ?? 'none';
    const isDenied = outcome === 'UNAUTHENTICATED' || outcome === 'PERMISSION_DENIED';
    metrics.calls.inc({ agent: facts.agent, binding: this.binding, method, outcome });
    metrics.recentCalls.count(error !== undefined);
    metrics.callSeconds.observe({ method }, ms / 1000);
    if (this.versionAssumed) metrics.versionAssumed.inc();
    const fields = {
      agent: facts.agent,
      binding: this.binding,
      version: facts.version,
      versionAssumed: this.versionAssumed,
      caller: facts.caller,
      tenant: facts.tenant,
      decision: isDenied ? 'deny' : this.verdict && 'allow',
      rule: this.verdict?.rule,
      ruleFailed: this.verdict?.failed,
      outcome,
      'a2a.method': this.operation,
      'a2a.response.outcome': error ? 'error' : outcome === 'OK' ? 'success' : 'unknown',
      'a2a.response.error_code': error?.code,
      'a2a.result.kind': this.#kind,
      'a2a.task.id': this.taskId,
      'a2a.task.state': this.#state,
      'a2a.context.id': this.#contextId,
      traceId: this.traced.headers?.traceparent?.slice(3, 35),
      ms: Math.round(ms),
    };
    if (this.operation) this.traced.span.updateName(this.operation);
    this.traced.describe(() => ({
      'a2a.method.name': this.operation,
      'gen_ai.conversation.id': this.#contextId,
    }));
    this.traced.end(fields, error?.reason);
    if (errorFields) log.error({ ...fields, ...errorFields }, 'call failed');
    else log.info(fields, 'call');
  }
}
