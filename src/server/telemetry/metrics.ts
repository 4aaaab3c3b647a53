import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { TaskState } from '../../protocol/types.ts';
import type { NewUsage } from '../../store/usage-store.ts';
import { RecentCalls } from './recent-calls.ts';

const MAX_MODELS = 100;

export type Metrics = ReturnType<typeof createMetrics>;

interface Readings {
  runningTurns(): number;
  queuedTurns(): number;
  openStreams(): number;
  followedTasks(): number;
  heldTasks(): Promise<{ agent: string; count: number }[]>;
  upstreams(): { id: string; up: boolean }[];
}

/** Every label comes from a closed set, so no caller can add a series. */
export function createMetrics(readings: Readings) {
  const registry = new Registry();
  const registers = [registry];
  const counter = (name: string, help: string, labelNames: string[] = []) =>
    new Counter({ name, help, labelNames, registers });
  const gauge = (name: string, help: string, read: () => number) => {
    const made: Gauge = new Gauge({ name, help, registers, collect: () => made.set(read()) });
  };
  gauge('tasuki_running_turns', 'Turns and replies that are running.', readings.runningTurns);
  gauge('tasuki_queued_turns', 'Turns that wait for a worker slot, on any replica.', readings.queuedTurns);
  gauge('tasuki_open_streams', 'Streams that are open.', readings.openStreams);
  gauge('tasuki_followed_tasks', 'Tasks that a stream or a send waits on.', readings.followedTasks);
  const heldTasks: Gauge = new Gauge({
    name: 'tasuki_held_tasks',
    help: "Tasks that are on hold because the agent's code does not fit them, on any replica.",
    labelNames: ['agent'],
    registers,
    async collect() {
      // While the store is down, the last counts stand, and the other metrics are still served.
      for (const { agent, count } of await readings.heldTasks().catch(() => []))
        heldTasks.set({ agent }, count);
    },
  });
  const upstreamUp: Gauge = new Gauge({
    name: 'tasuki_upstream_up',
    help: "Whether the last try at an upstream agent's card worked.",
    labelNames: ['agent'],
    registers,
    collect() {
      upstreamUp.reset();
      for (const { id, up } of readings.upstreams()) upstreamUp.set({ agent: id }, Number(up));
    },
  });
  const statuses = counter(
    'tasuki_task_statuses_total',
    'Status updates that this replica has committed, by state.',
    ['state'],
  );
  const calls = counter(
    'tasuki_calls_total',
    'Finished calls, by outcome: OK, LEFT or the reason of the error.',
    ['agent', 'binding', 'method', 'outcome'],
  );
  const tokens = counter(
    'tasuki_model_tokens_total',
    'Tokens that tasks have reported, by type: input or output.',
    ['agent', 'model', 'type'],
  );
  const models = new Set<string>();
  const recentCalls = new RecentCalls();
  return {
    registry,
    divergences: counter(
      'tasuki_divergences_total',
      "Tasks whose journal the agent's code did not fit, by action: hold or warn.",
      ['agent', 'action'],
    ),
    recentCalls,
    /** For the console. */
    async callCounts() {
      const totals = (await calls.get()).values.map(({ labels, value }) => ({
        method: String(labels.method),
        outcome: String(labels.outcome),
        count: value,
      }));
      return { ...recentCalls.read(), totals };
    },
    countStatus: (state: TaskState) => statuses.inc({ state: typeof state === 'string' ? state : 'other' }),
    countTokens({ agent, model: name = '', inputTokens, outputTokens }: NewUsage): void {
      // A caller may be able to choose the model.
      if (models.size < MAX_MODELS) models.add(name);
      const model = models.has(name) ? name : 'other';
      tokens.inc({ agent, model, type: 'input' }, inputTokens);
      tokens.inc({ agent, model, type: 'output' }, outputTokens);
    },
    calls,
    callSeconds: new Histogram({
      name: 'tasuki_call_duration_seconds',
      help: 'How long calls took. A stream lasts until its last event.',
      labelNames: ['method'],
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300],
      registers,
    }),
    pushAttempts: counter(
      'tasuki_push_attempts_total',
      'Attempts to notify a webhook, by outcome: delivered, failed or given-up.',
      ['outcome'],
    ),
    versionAssumed: counter(
      'tasuki_version_assumed_total',
      'Calls that named no A2A-Version, and so meant 0.3.',
    ),
  };
}
