import { context, propagation, SpanKind, trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { badAgent } from '../support/bad-agent.ts';
import { callsOn, collect, forever, INTERFACES, userMessage } from '../support/calls.ts';
import { callsThrough, startRootGateway } from '../support/gateways.ts';
import { mockServer } from '../support/mock-agent.ts';
import { metric, start, TOKENS } from '../support/servers.ts';
import { http, rpc } from '../support/wire.ts';

const callLines = ({ logs }) => logs.filter(({ msg }) => msg.startsWith('call'));

test('each call has one line, with no content and no secret', async () => {
  const calls = await callsThrough(await badAgent(), { bearer: 'of-the-gateway' });
  const { id, contextId } = await calls.task('my password');
  await collect(calls.stream('hi'));
  const cancel = await rpc(calls.gateway, 'tasks/cancel', { id }, { 'a2a-version': undefined });
  const common = { caller: 'alice', agent: 'upstream', binding: 'JSONRPC', decision: 'allow' };
  expect([cancel.status, ...callLines(calls.gateway)]).toMatchObject([
    200,
    {
      ...common,
      version: '1.0',
      versionAssumed: false,
      'a2a.method': 'SendMessage',
      'a2a.response.outcome': 'success',
      'a2a.result.kind': 'task',
      'a2a.task.state': 'TASK_STATE_COMPLETED',
      'a2a.task.id': id,
      'a2a.context.id': contextId,
    },
    { 'a2a.method': 'SendStreamingMessage', 'a2a.result.kind': 'message' },
    {
      ...common,
      version: '0.3',
      versionAssumed: true,
      'a2a.method': 'CancelTask',
      'a2a.response.outcome': 'error',
      'a2a.response.error_code': -32002,
      'a2a.task.id': id,
    },
  ]);
  expect(JSON.stringify(calls.gateway.logs)).not.toMatch(/password|of-the-gateway|token-of/);
  expect(await metric(calls.gateway, 'tasuki_task_statuses_total{state="TASK_STATE_COMPLETED"}')).toBe(1);
});

test.each(INTERFACES)('an error inside a stream over $binding $version counts as one', async (via) => {
  const server = await start(forever, { leaseMs: 500 });
  const events = (await callsOn(server, via)).stream('go');
  await events.next();
  await server.erase({ scheme: 'token', id: 'alice' });
  await expect(collect(events)).rejects.toMatchObject({ code: -32001 });
  expect(callLines(server)).toMatchObject([
    {
      'a2a.response.outcome': 'error',
      'a2a.response.error_code': -32001,
      'a2a.task.state': 'TASK_STATE_WORKING',
    },
  ]);
  expect(await metric(server, 'tasuki_calls_total{.*outcome="TASK_NOT_FOUND"}')).toBe(1);
});

test('metrics that come through a proxy need their scope, and with no auth nobody has it', async () => {
  const tokens = { ...TOKENS, prometheus: { secret: 'p', scopes: ['tasuki:metrics'] } };
  const [guarded, open] = [
    await start(forever, { auth: { tokens } }),
    await start(forever, { auth: 'none' }),
  ];
  const statusOf = async ({ url }, token) =>
    (
      await http(`${url}/metrics`, {
        headers: { 'x-forwarded-for': '203.0.113.9', authorization: token && `Bearer ${token}` },
      })
    ).status;
  expect(
    await Promise.all([
      statusOf(guarded),
      statusOf(guarded, TOKENS.alice),
      statusOf(guarded, 'p'),
      statusOf(open),
    ]),
  ).toEqual([401, 403, 200, 403]);
});

test('with no SDK, a well-formed traceparent is handed on as it came', async () => {
  const upstream = await badAgent();
  const gateway = await startRootGateway({ url: upstream.url });
  const traceparent = `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`;
  for (const given of [traceparent, 'junk'])
    await rpc(gateway, 'SendMessage', { message: userMessage('hi') }, { traceparent: given });
  expect(upstream.sends().map(({ headers }) => headers.traceparent)).toEqual([traceparent, undefined]);
  expect(callLines(gateway)[0].traceId).toBe('a'.repeat(32));
});

test('an exporter gets one trace from the client through the gateway into the agent', async () => {
  const collector = await mockServer(() => ({}));
  const provider = new NodeTracerProvider({
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter({ url: collector.url }))],
  });
  provider.register();
  const instrumentation = new UndiciInstrumentation();
  onTestFinished(() => instrumentation.disable());
  onTestFinished(() =>
    provider.shutdown().then(() => [trace, context, propagation].map((api) => api.disable())),
  );
  const tracer = trace.getTracer('test');
  const agent = await start(() => tracer.startSpan('inside').end());
  const gateway = await startRootGateway({ url: agent.url, bearer: TOKENS.bob, bindings: 'GRPC' });
  const client = await connect(gateway.url, { bearer: TOKENS.alice });
  const { task } = await tracer.startActiveSpan('application', (span) =>
    client.send('my password', { messageId: 'm-1' }).finally(() => span.end()),
  );
  await client.getTask('nope').catch(() => {});

  const exported = async () => {
    await provider.forceFlush();
    return collector.requests.flatMap(({ body }) =>
      body.resourceSpans[0].scopeSpans.flatMap(({ spans }) => spans),
    );
  };
  const lineage = (spans, span) =>
    span
      ? [
          ...lineage(
            spans,
            spans.find(({ spanId }) => spanId === span.parentSpanId),
          ),
          `${SpanKind[span.kind - 1]} ${span.name}`,
        ]
      : [];
  await expect
    .poll(() =>
      exported().then((spans) =>
        lineage(
          spans,
          spans.find(({ name }) => name === 'inside'),
        ),
      ),
    )
    .toEqual([
      'INTERNAL application',
      'CLIENT SendMessage',
      'SERVER SendMessage',
      'INTERNAL turn',
      'CLIENT SendStreamingMessage',
      'SERVER SendStreamingMessage',
      'INTERNAL turn',
      'INTERNAL inside',
    ]);
  const spans = await exported();
  expect(spans.filter(({ name }) => name === 'GetTask').map(({ status }) => status.message)).toEqual([
    'TASK_NOT_FOUND',
    'TASK_NOT_FOUND',
  ]);
  const attributesOf = (name) =>
    spans
      .filter((span) => span.name === name)
      .map(({ attributes }) =>
        Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
      );
  const sent = {
    'a2a.method.name': 'SendMessage',
    'a2a.protocol.version': '1.0',
    'a2a.message.id': 'm-1',
    'a2a.task.id': task.id,
    'a2a.task.state': 'TASK_STATE_COMPLETED',
    'gen_ai.conversation.id': task.contextId,
    'gen_ai.agent.name': 'Test agent',
    'gen_ai.agent.version': '1.0.0',
  };
  const address = { 'server.address': '127.0.0.1', 'server.port': Number(new URL(gateway.url).port) };
  expect(attributesOf('SendMessage')).toMatchObject([sent, { ...sent, ...address }]);
  const failed = { 'a2a.task.id': 'nope', 'error.type': 'TASK_NOT_FOUND' };
  expect(attributesOf('GetTask')).toMatchObject([failed, failed]);
  expect(JSON.stringify(spans)).not.toContain('password');
});
