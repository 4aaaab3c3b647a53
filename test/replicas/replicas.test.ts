import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { openStore } from '../../src/store/open-store.ts';
import {
  callsOn,
  collect,
  forever,
  gate,
  INTERFACES,
  outline,
  stateOf,
  userMessage,
} from '../support/calls.ts';
import { metric, start } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';

describe.each(STORES)('two replicas on $name', ({ create }) => {
  /** `agentOn` is told which replica it is for. */
  async function replicas(agentOn, options) {
    const store = await create();
    const servers = await Promise.all(
      ['A', 'B'].map((name) => start(agentOn(name), { store, leaseMs: 2000, ...ALLOW_LOOPBACK, ...options })),
    );
    const [a, b] = await Promise.all(servers.map((server) => callsOn(server, INTERFACES[0])));
    return { a, b, servers, store };
  }

  test('turns on A, B and A each add an artifact, and a stream and a webhook on B hear all of it in order', async () => {
    const { a, b } = await replicas((name) => async (task) => {
      for (const turn of [1, 2, 3]) {
        await task.step('work', () => task.artifact({ parts: [{ text: name }] }));
        if (turn < 3) await task.ask('q', '?');
      }
    });
    const { id } = await a.task('go');
    const hook = await webhook();
    await b.call('CreateTaskPushNotificationConfig', { taskId: id, url: hook.url });
    const events = b.subscribe(id);
    await events.next();
    await b.task('on', { taskId: id });
    expect((await a.task('on', { taskId: id })).artifacts.map(textOf)).toEqual(['A', 'B', 'A']);
    const expected = ['WORKING', 'artifact B', 'INPUT_REQUIRED ?', 'WORKING', 'artifact A', 'COMPLETED'];
    expect(outline(await collect(events))).toEqual(expected);
    await expect.poll(() => outline(hook.accepted)).toEqual(expected);
  });

  test('a message on B reaches the turn on A, and a cancel on B aborts it before its next step', async () => {
    const aborted = gate();
    const [handles, booked] = [[], []];
    const { a, b } = await replicas(() => async (task) => {
      handles.push(task);
      await new Promise((resolve) => task.signal.addEventListener('abort', resolve));
      await task.step('book', () => booked.push(1)).catch(aborted.open);
    });
    const { id } = await a.begin('go');
    await b.begin('more', { taskId: id });
    await expect.poll(() => handles[0].history.map(textOf)).toEqual(['go', 'more']);
    expect(stateOf(await b.cancel(id))).toBe('CANCELED');
    expect([(await aborted.opened).name, booked, handles.length]).toEqual(['AbortError', [], 1]);
  });

  test('the same sends to both at once run once each, and both wait for the result', async () => {
    let runs = 0;
    const { a, b } = await replicas(() => () => `run ${++runs}`);
    const messages = Array.from({ length: 30 }, () => userMessage('go'));
    const sendAll = (calls, list) =>
      Promise.all(list.map((message) => calls.call('SendMessage', { message })));
    const [first, second] = await Promise.all([sendAll(a, messages), sendAll(b, messages.toReversed())]);
    expect([first, runs]).toEqual([second.toReversed(), 30]);
    expect((await b.call('ListTasks', { status: 'TASK_STATE_COMPLETED' })).totalSize).toBe(30);
  });

  test('a turn that is queued on a full replica is run by the other', async () => {
    const { a } = await replicas((name) => (task) => (task.text === 'hang' ? forever() : name), {
      limits: { runningTurns: 1 },
    });
    await a.begin('hang');
    expect(outline(await collect(a.stream('go')))).toEqual([
      'task SUBMITTED',
      'WORKING',
      'artifact B',
      'COMPLETED',
    ]);
  });

  test('a turn whose process has died does not wait for a place on a full replica', async () => {
    const run = (name) => (task) => (name === 'B' && task.text === 'go' ? 'resumed' : forever());
    const { a, b, servers, store } = await replicas((name) => ({ resumable: true, run: run(name) }), {
      limits: { runningTurns: 1 },
    });
    const [{ id }] = [await a.begin('go'), await b.begin('hang')];
    await servers[0].close();
    const doomed = await openStore(store);
    await doomed.claimExpired({ agent: 'Test agent', begun: false, limit: 1, ttlMs: 0, except: [] });
    await doomed.close();
    await expect.poll(() => b.get(id).then(stateOf)).toBe('COMPLETED');
  });

  test.each([
    [true, ['artifact B', 'COMPLETED']],
    [false, [expect.stringMatching(/^FAILED The server stopped/)]],
  ])(
    'at shutdown A turns unready and hands over; with resumable %s, a stream on B hears the outcome',
    async (resumable, expected) => {
      const { a, b, servers } = await replicas(
        (name) => ({ resumable, run: () => (name === 'A' ? forever() : name) }),
        { drainMs: 500 },
      );
      const events = b.subscribe((await a.begin('go')).id);
      await events.next();
      const closed = servers[0].close();
      expect((await fetch(`${servers[0].url}/readyz`)).status).toBe(503);
      await expect(a.begin('more')).rejects.toMatchObject({ reason: 'UNAVAILABLE' });
      await closed;
      expect(outline(await collect(events))).toEqual(expected);
    },
  );

  test("a caller's active tasks are counted across replicas, and other callers are not held back", async () => {
    const { a, b, servers } = await replicas(() => forever, { limits: { callerActiveTasks: 2 } });
    const results = await Promise.allSettled([1, 2, 3, 4].map(() => a.begin('go')));
    expect(results.filter(({ status }) => status === 'fulfilled')).toHaveLength(2);
    await expect(b.begin('go')).rejects.toMatchObject({ httpStatus: 429, retryAfterSeconds: 1 });
    expect(
      stateOf(await (await callsOn(servers[1], INTERFACES[0], { bearer: 'token-of-bob' })).begin('go')),
    ).toBe('WORKING');
  });

  test('erasing a caller on B ends its turn and its stream on A', async () => {
    const { a, servers } = await replicas(() => forever);
    const events = a.stream('go');
    const { id } = (await events.next()).value.task;
    expect(await servers[1].erase({ scheme: 'token', id: 'alice' })).toBe(1);
    await expect(collect(events)).rejects.toMatchObject({ code: -32001 });
    await expect(a.get(id)).rejects.toMatchObject({ code: -32001 });
    expect(await metric(servers[0], 'tasuki_running_turns')).toBe(0);
  });
});
