import { type Attributes, type Span, type SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';

/** A span by OpenTelemetry's GenAI conventions. It holds no prompt, answer or tool input. */
export function inSpan<Result>(
  [operation, subject]: [string, string | undefined],
  kind: SpanKind,
  attributes: Attributes,
  work: (span: Span) => Promise<Result>,
): Promise<Result> {
  const options = { kind, attributes: { 'gen_ai.operation.name': operation, ...attributes } };
  const name = subject ? `${operation} ${subject}` : operation;
  return trace.getTracer('tasuki').startActiveSpan(name, options, async (span) => {
    try {
      return await work(span);
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR });
      span.setAttribute('error.type', error instanceof Error ? error.name : '_OTHER');
      throw error;
    } finally {
      span.end();
    }
  });
}
