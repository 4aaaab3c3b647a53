import { setTimeout as sleep } from 'node:timers/promises';
import { connect, textOf } from '../../dist/client/index.js';
import { check } from '../calls.js';
import { quantile } from '../statistics.js';

const MOST_ROUNDS = 3;
const CORRECTIONS_A_TASK = 10;
/** Long enough for an idle agent's turn to end. */
const GAP_MS = 5;
const CASES = ['GRPC', 'JSONRPC'].flatMap((binding) => ['streaming', 'idle'].map((kind) => [binding, kind]));

/** Each way starts a task, and gives its events and a function that sends it a message. */
const WAYS = {
  live: {
    version: '1.1',
    async open(client, kind) {
      const live = client.live();
      await live.send(kind);
      return { events: live, send: (text) => live.send(text) };
    },
  },
  send: {
    version: '1.0',
    open(client, kind) {
      const events = client.stream(kind);
      const options = { returnImmediately: true, historyLength: 0 };
      return { events, send: (text) => client.send(text, { ...options, taskId: events.task.id }) };
    },
  },
};

/** Gives the milliseconds from each correction to the first chunk that repeats it. */
async function runTask(way, client, kind) {
  const { events, send } = await way.open(client, kind);
  const reading = events[Symbol.asyncIterator]();
  async function timeOf(text) {
    for (let next = await reading.next(); !next.done; next = await reading.next())
      if (textOf(next.value.artifactUpdate?.artifact).startsWith(text)) return performance.now();
    return check(false, `a chunk with the text ${text}`, JSON.stringify(events.task));
  }
  await timeOf(kind);
  const times = [];
  for (let count = 0; count < CORRECTIONS_A_TASK; count++) {
    const text = `Correction ${count}`;
    const arrival = timeOf(text);
    // The gap varies, so that corrections do not keep step with the agent's chunks.
    await sleep(GAP_MS * (1 + Math.random()));
    const start = performance.now();
    const [end] = await Promise.all([arrival, send(text)]);
    times.push(end - start);
  }
  await send('end');
  while (!(await reading.next()).done);
  check(events.task.status.state === 'TASK_STATE_COMPLETED', 'a completed task', JSON.stringify(events.task));
  return times;
}

/** Takes a task of each way in turn. */
async function runTasks({ origin, headers }, binding, kind, seconds) {
  const times = { live: [], send: [] };
  const clients = {};
  for (const [name, { version }] of Object.entries(WAYS))
    clients[name] = await connect(origin, { headers, bindings: [binding], versions: [version] });
  const end = performance.now() + seconds * 1000;
  do {
    for (const [name, way] of Object.entries(WAYS))
      times[name].push(...(await runTask(way, clients[name], kind)));
  } while (performance.now() < end);
  return times;
}

/** One round has too few corrections for a 99th percentile, so the rounds are pooled. */
function pooled(rounds) {
  const [live, send] = ['live', 'send'].map((way) => rounds.flatMap((round) => round[way]));
  const [p50, p99] = [quantile(live, 0.5), quantile(live, 0.99)];
  const [sendP50, sendP99] = [quantile(send, 0.5), quantile(send, 0.99)];
  return {
    corrections: live.length,
    p50,
    p99,
    sendP50,
    sendP99,
    ratioP50: p50 / sendP50,
    ratioP99: p99 / sendP99,
  };
}

export const live = {
  contenders: ['tasuki'],
  title: () =>
    "From a correction to the agent's next output: on a live stream, and as a 1.0 send beside a stream",
  columns: [
    { figure: 'corrections', heading: 'Corrections' },
    { figure: 'p50', heading: 'Live p50 ms' },
    { figure: 'p99', heading: 'Live p99 ms' },
    { figure: 'sendP50', heading: 'Send p50 ms' },
    { figure: 'sendP99', heading: 'Send p99 ms' },
    { figure: 'ratioP50', heading: 'p50 ratio' },
    { figure: 'ratioP99', heading: 'p99 ratio' },
  ],
  async measure(arena, workload) {
    const { warmup, seconds, rounds } = arena.options;
    const servers = await arena.servers('live', this.contenders, async (server) => {
      for (const [binding, kind] of CASES) await runTasks(server, binding, kind, warmup / 2 / CASES.length);
    });
    const measures = servers.flatMap((server) =>
      CASES.map(([binding, kind]) => [
        `${server.name} ${binding} ${kind}`,
        () => runTasks(server, binding, kind, seconds * 0.75),
      ]),
    );
    const results = await arena.interleave(workload, measures, Math.min(rounds, MOST_ROUNDS));
    return Object.fromEntries(Object.entries(results).map(([row, all]) => [row, [pooled(all)]]));
  },
};
