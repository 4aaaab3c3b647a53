import { a2a, check, eventsOf, messageOf } from '../calls.js';
import { Connection } from '../connection.js';

const PER_TASK = 100;

async function callOnce(server, method, params) {
  const connection = new Connection(server);
  return connection.post(a2a(method, params)).finally(() => connection.close());
}

async function startTask(server) {
  const configuration = { returnImmediately: true };
  const answer = await callOnce(server, 'SendMessage', { message: messageOf('hold'), configuration });
  const id = JSON.parse(answer).result?.task?.id;
  check(id, 'a task', answer);
  return id;
}

/** Resolves once the stream has begun. `ended` then checks that it had the task first, and its cancellation last. */
async function subscribe(server, id) {
  const connection = new Connection(server);
  let ended;
  await new Promise((begun, failed) => {
    ended = connection
      .post(a2a('SubscribeToTask', { id }), begun)
      .then((answer) => {
        const events = eventsOf(answer);
        const isCanceled = events.at(-1)?.statusUpdate?.status.state === 'TASK_STATE_CANCELED';
        check(events[0]?.task?.id === id && isCanceled, 'the task and then its cancellation', answer);
      })
      .finally(() => connection.close());
    ended.catch(failed);
  });
  return { ended };
}

async function memoryOf(server) {
  const heap = await server.probe('collect');
  return { heap, resident: server.residentBytes() };
}

async function holdSubscribers(server, count) {
  const tasks = [];
  while (tasks.length * PER_TASK < count) tasks.push(await startTask(server));
  const before = await memoryOf(server);
  const streams = [];
  for (const id of tasks) {
    const length = Math.min(PER_TASK, count - streams.length);
    streams.push(...(await Promise.all(Array.from({ length }, () => subscribe(server, id)))));
  }
  const after = await memoryOf(server);
  for (const id of tasks) {
    const answer = await callOnce(server, 'CancelTask', { id });
    check(JSON.parse(answer).result?.status.state === 'TASK_STATE_CANCELED', 'a canceled task', answer);
  }
  await Promise.all(streams.map(({ ended }) => ended));
  return {
    checked: streams.length,
    residentBytesEach: (after.resident - before.resident) / count,
    heapBytesEach: after.heap && (after.heap - before.heap) / count,
    residentBytes: after.resident,
  };
}

export const subscribers = {
  contenders: ['tasuki', 'official-memory', 'bare', 'go'],
  title: () => 'Idle subscribers',
  columns: [
    { figure: 'checked', heading: 'Subscribers' },
    { figure: 'residentBytesEach', heading: 'RSS KB each', unit: 1000 },
    { figure: 'heapBytesEach', heading: 'Heap KB each', unit: 1000 },
    { figure: 'residentBytes', heading: 'RSS MB', unit: 1e6 },
  ],
  async measure(arena, workload) {
    const count = arena.options.subscribers;
    // A short warm-up and one round, since memory that a process has once taken would hide what the next round needs.
    const servers = await arena.servers('hold', this.contenders, (server) =>
      holdSubscribers(server, Math.ceil(count / 100)),
    );
    const measures = servers.map((server) => [server.name, () => holdSubscribers(server, count)]);
    return arena.interleave(workload, measures, 1);
  },
};
