import { Counter, Gauge, Histogram, Registry } from 'prom-client';

export type Metrics = ReturnType<typeof createMetrics>;

/** Every label comes from a closed set, so no caller can add a series. */
export function createMetrics(gauges: Record<string, { help: string; read(): number }>) {
  const registry = new Registry();
  const registers = [registry];
  for (const [name, { help, read }] of Object.entries(gauges)) {
    const gauge: Gauge = new Gauge({ name, help, registers, collect: () => gauge.set(read()) });
  }
  return {
    registry,
    calls: new Counter({
      name: 'tasuki_calls_total',
      help: 'Finished calls, by outcome: OK, LEFT or the reason of the error.',
      labelNames: ['agent', 'binding', 'method', 'outcome'],
      registers,
    }),
    callSeconds: new Histogram({
      name: 'tasuki_call_duration_seconds',
      help: 'How long calls took. A stream lasts until its last event.',
      labelNames: ['method'],
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300],
      registers,
    }),
    pushAttempts: new Counter({
      name: 'tasuki_push_attempts_total',
      help: 'Attempts to notify a webhook, by outcome: delivered, failed or given-up.',
      labelNames: ['outcome'],
      registers,
    }),
    versionAssumed: new Counter({
      name: 'tasuki_version_assumed_total',
      help: 'Calls that named no A2A-Version, and so meant 0.3.',
      registers,
    }),
  };
}
