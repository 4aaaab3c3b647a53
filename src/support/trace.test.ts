import { cpSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { SpanKind } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT, tempFolder } from '../../test/support/folders.ts';
import { Traced } from './trace.ts';

test('spans reach an SDK that registers later, through its own copy of the API', () => {
  const copy = join(tempFolder(), 'api');
  cpSync(join(ROOT, 'node_modules/@opentelemetry/api'), copy, { recursive: true });
  const { trace } = createRequire(import.meta.url)(copy);
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(
    new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
  );
  onTestFinished(() => trace.disable());

  new Traced('turn', SpanKind.INTERNAL, undefined).end({});
  expect(exporter.getFinishedSpans().map(({ name }) => name)).toEqual(['turn']);
});
