import {
  type Attributes,
  context,
  createContextKey,
  propagation,
  ROOT_CONTEXT,
  type Span,
  type SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';

/** The headers that identify a span. They are plain JSON, so they can be stored with a turn. */
export type TraceHeaders = Record<string, string>;

/** The key of a client method that returns a copy of the client whose calls join the given trace. */
export const WITH_TRACE = Symbol.for('tasuki.withTrace');

const TRACEPARENT = /^[\da-f]{2}-[\da-f]{32}-[\da-f]{16}-[\da-f]{2}$/;
const TRACESTATE = /^[ -~]{1,512}$/;

export function traceIn(header: (name: string) => string | undefined): TraceHeaders | undefined {
  const traceparent = header('traceparent');
  if (!traceparent || !TRACEPARENT.test(traceparent)) return undefined;
  const tracestate = header('tracestate') ?? '';
  return TRACESTATE.test(tracestate) ? { traceparent, tracestate } : { traceparent };
}

/** An OpenTelemetry span. With no SDK in the process, it records nothing and propagates its parent's headers. */
export class Traced {
  readonly span: Span;
  readonly #parent: TraceHeaders | undefined;

  /** Without `parent`, it is a child of the active span, or with `detached` a root. */
  constructor(name: string, kind: SpanKind, parent: TraceHeaders | undefined, { detached = false } = {}) {
    const fallback = detached ? ROOT_CONTEXT : context.active();
    // A cached tracer would miss an SDK that registers later through another copy of the API.
    const tracer = trace.getTracer('tasuki');
    this.span = tracer.startSpan(
      name,
      { kind },
      parent ? propagation.extract(ROOT_CONTEXT, parent) : fallback,
    );
    this.#parent = parent;
  }

  /** The headers that make other work a child of this span. */
  get headers(): TraceHeaders | undefined {
    if (!trace.isSpanContextValid(this.span.spanContext())) return this.#parent;
    const headers: TraceHeaders = {};
    propagation.inject(trace.setSpan(ROOT_CONTEXT, this.span), headers);
    return headers;
  }

  /** Runs `work` with this span as the active one. */
  around<Result>(work: () => Result): Result {
    const isTraced = trace.isSpanContextValid(this.span.spanContext());
    return context.with(isTraced ? trace.setSpan(ROOT_CONTEXT, this.span) : ROOT_CONTEXT, work);
  }

  /** `attributes` is called only if the span is recorded. One that is `undefined` keeps the value that it has. */
  describe(attributes: () => Attributes): void {
    if (this.span.isRecording()) this.span.setAttributes(attributes());
  }

  /** `failure` is a reason, never a message, which may hold what a caller sent. */
  end(attributes: Attributes, failure?: string): void {
    if (!this.span.isRecording()) return;
    if (failure)
      this.span
        .setStatus({ code: SpanStatusCode.ERROR, message: failure })
        .setAttribute('error.type', failure);
    this.span.setAttributes(attributes).end();
  }
}

/** Runs `work` inside a span that was begun elsewhere. */
export function withinTrace<Result>(headers: TraceHeaders | undefined, work: () => Result): Result {
  return headers ? context.with(propagation.extract(ROOT_CONTEXT, headers), work) : work();
}

/** The SDK's own key, which the API does not export. */
const SUPPRESSED = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');

/** Keeps instrumented HTTP clients from adding a second `traceparent` to a request that has one. Receivers drop both. */
export function withoutAutoTracing<Result>(headers: TraceHeaders | undefined, request: () => Result): Result {
  return headers?.traceparent
    ? context.with(context.active().setValue(SUPPRESSED, true), request)
    : request();
}
