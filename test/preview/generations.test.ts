import { describe, expect, test } from 'vitest';
import { connect, createPushReceiver } from '../../src/client/index.ts';
import { TaskFold } from '../../src/protocol/task-fold.ts';
import { collect, forever, gate, outline, stateOf } from '../support/calls.ts';
import { cardWith, listed, mockAgent, taskIn } from '../support/mock-agent.ts';
import { listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { ALLOW_LOOPBACK } from '../support/webhooks.ts';
import {
  ALL_VERSIONS,
  clientOf,
  entriesOf,
  HEADERS,
  numbered,
  preview,
  questionsOf,
  SETUPS,
  tripPlanner,
} from './support.ts';

const FIRST_TURN = [
  '1 task',
  '2 WORKING',
  '3 WORKING Looking',
  '4 chunk Kyoto',
  '5 chunk  by train',
  '6 INPUT_REQUIRED Which day?',
];
const SECOND_TURN = ['7 said Friday', '8 WORKING', '9 chunk Booked for Friday', '10 COMPLETED'];

describe.each(SETUPS)('over $binding on $name', (setup) => {
  test('each event has the next generation, and the timeline and artifacts have their places', async () => {
    const { calls } = await preview(tripPlanner, setup);
    const first = await collect(calls.stream('Plan'));
    expect(numbered(first)).toEqual(FIRST_TURN);
    const { id } = first[0].task;
    const others = calls.subscribe(id);
    expect(numbered([(await others.next()).value])).toEqual(['6 task']);
    const done = await calls.task('Friday', { taskId: id });
    const second = await collect(others);
    expect(numbered(second)).toEqual(SECOND_TURN);

    expect(entriesOf(done)).toEqual([
      '1 said Plan',
      '2 WORKING',
      '3 WORKING Looking',
      '6 INPUT_REQUIRED Which day?',
      '7 said Friday',
      '8 WORKING',
      '10 COMPLETED',
    ]);
    expect(done.artifacts.map((one) => [one.startGeneration, one.endGeneration])).toEqual([
      ['4', '5'],
      ['9', '9'],
    ]);
    expect([done.generation, questionsOf(done), done.history.length]).toEqual([
      '10',
      ['RESOLVED Which day?'],
      3,
    ]);
    const fold = new TaskFold(first[0].task);
    for (const event of [...first, ...second]) fold.apply(event);
    expect([await calls.get(id), fold.task]).toEqual([done, done]);

    expect(entriesOf(await calls.get(id, { timelineLength: 2 }))).toEqual(['8 WORKING', '10 COMPLETED']);
    const { tasks } = await calls.call('ListTasks', { timelineLength: 0, historyLength: 1 });
    expect(tasks).toEqual([
      { ...done, artifacts: undefined, timeline: undefined, history: done.history.slice(-1) },
    ]);
  });

  test('of the sends that expect one generation, one is taken, and its retry joins it', async () => {
    const { calls, client } = await preview(forever, setup);
    const { id: taskId, generation } = await calls.begin('Go');
    const send = (text) =>
      client.send(text, { taskId, messageId: text, ifGenerationMatch: generation, returnImmediately: true });
    const results = await Promise.allSettled(['a', 'b', 'c', 'd'].map(send));
    const refusals = results.flatMap(({ reason }) => reason ?? []);
    expect(refusals).toHaveLength(3);
    expect(refusals[0]).toMatchObject({
      reason: 'TASK_GENERATION_MISMATCH',
      code: -32010,
      details: [{ metadata: { taskId, expectedGeneration: '2', currentGeneration: '3' } }],
    });
    const { task } = await send('abcd'[results.findIndex(({ value }) => value)]);
    expect([task.generation, task.history.length]).toEqual(['3', 2]);
    expect(stateOf(await calls.task('New', {}, { ifGenerationMatch: '9', returnImmediately: true }))).toBe(
      'WORKING',
    );
  });
});

test.each(STORES)(
  'on $name, a long poll waits for a change that another replica makes',
  async ({ create }) => {
    const store = await create();
    const [one, other] = [
      await preview(tripPlanner, {}, { store }),
      await preview(tripPlanner, {}, { store, limits: { openStreams: 30 } }),
    ];
    const { id, generation } = await one.calls.task('Plan');
    expect((await other.client.getTask(id, { currentGeneration: 5 })).generation).toBe('6');
    // There are more of them than a pool has connections.
    const polls = Array.from({ length: 30 }, () =>
      other.client.getTask(id, { currentGeneration: generation }),
    );
    await expect.poll(() => other.server.services.streams.used).toBe(30);
    await expect(other.calls.get(id, { currentGeneration: '6' })).rejects.toMatchObject({
      reason: 'RESOURCE_EXHAUSTED',
    });
    expect((await other.calls.get(id)).generation).toBe('6');
    await one.calls.send('Friday', { taskId: id });
    for (const task of await Promise.all(polls)) expect(Number(task.generation)).toBeGreaterThan(6);
    expect(stateOf(await other.client.getTask(id, { currentGeneration: 99 }))).toBe('COMPLETED');
  },
);

test('a long poll gives the task as it is when the server stops, and is let go when its caller leaves', async () => {
  const { server, calls, client } = await preview(tripPlanner);
  const { id } = await calls.task('Plan');
  const leaving = new AbortController();
  const [left, poll] = [leaving.signal, undefined].map((signal) =>
    client.getTask(id, { currentGeneration: 6, signal }),
  );
  await expect.poll(() => server.services.streams.used).toBe(2);
  leaving.abort();
  await expect(left).rejects.toMatchObject({ name: 'AbortError' });
  await expect.poll(() => server.services.streams.used).toBe(1);
  await server.close();
  expect((await poll).generation).toBe('6');
});

test('over HTTP+JSON, a generation is text, a mismatch is 409, and a bad one is named', async () => {
  const { server, calls } = await preview(tripPlanner);
  const { id: taskId } = await calls.task('Plan');
  const rest = (path, body) =>
    fetch(`${server.url}/a2a/rest${path}`, {
      method: body ? 'POST' : 'GET',
      headers: HEADERS,
      body: JSON.stringify(body),
    });
  expect(await (await rest(`/tasks/${taskId}?current_generation=2`)).json()).toMatchObject({
    generation: '6',
  });
  const message = { messageId: 'm', taskId, role: 'ROLE_USER', parts: [{ text: 'Friday' }] };
  const refused = await rest('/message:send', { message, configuration: { ifGenerationMatch: 0 } });
  expect([refused.status, (await refused.json()).error.status]).toEqual([409, 'ABORTED']);
  for (const bad of ['-1', '1.5', 'x', '9223372036854775808'])
    expect((await (await rest(`/tasks/${taskId}?currentGeneration=${bad}`)).json()).error.message).toContain(
      'currentGeneration: expected a whole number',
    );
});

test('a stream that is resumed, and a webhook, have the generations and the changes of questions', async () => {
  const { server, client } = await preview(tripPlanner, {}, ALLOW_LOOPBACK);
  const pushed = [];
  const receiver = createPushReceiver({
    token: 'secret',
    expects: () => true,
    onEvent: (event) => pushed.push(event),
  });
  const config = receiver.config((await listenOnLoopback(receiver.listener)).url);
  const { task } = await client.send('Plan', { taskPushNotificationConfig: config });
  await expect.poll(() => pushed.length).toBe(6);
  await client.send('Friday', { taskId: task.id });
  await expect.poll(() => numbered(pushed)).toEqual([...FIRST_TURN, ...SECOND_TURN]);
  expect(questionsOf(pushed[7].statusUpdate.status)).toEqual(['RESOLVED Which day?']);
  expect((await client.listPushConfigs(task.id)).configs).toMatchObject([{ protocolVersion: '1.1' }]);

  const resumed = await fetch(`${server.url}/a2a/rest/tasks/${task.id}:subscribe`, {
    headers: { ...HEADERS, 'last-event-id': '6' },
  });
  expect([...(await resumed.text()).matchAll(/^data: (.*)/gm)].map(([, json]) => JSON.parse(json))).toEqual(
    pushed.slice(6),
  );
});

describe('the client', () => {
  const at = (generation, task) => ({ ...task, generation: String(generation) });
  const chunkAt = (generation, text) => ({
    artifactUpdate: at(generation, {
      taskId: 't',
      artifact: { artifactId: 'a', parts: [{ text }] },
      append: true,
    }),
  });
  const endAt = (generation) => ({
    statusUpdate: at(generation, { taskId: 't', status: taskIn('COMPLETED').status }),
  });
  const clientFor = ({ url }) =>
    connect(cardWith([listed(url, 'JSONRPC', { protocolVersion: '1.1' })]), { versions: ['1.1'] });

  test('reads the task again after a gap, and leaves out an event that its snapshot has', async () => {
    const mock = await mockAgent({
      SendStreamingMessage: (reply) =>
        reply.events(
          { task: at(2, taskIn('WORKING', 'a')) },
          chunkAt(2, 'a'),
          chunkAt(3, 'b'),
          chunkAt(5, 'd'),
        ),
      SubscribeToTask: (reply) =>
        reply.eventsThenEnd({ task: at(5, taskIn('WORKING', ...'abcd')) }, endAt(6)),
    });
    expect(outline(await collect((await clientFor(mock)).stream('Go')))).toEqual([
      'task WORKING',
      'append b',
      'append cd',
      'COMPLETED',
    ]);
  });

  test.each([
    [0, 0, 0, 0],
    [1, 2, 2, 9],
  ])('goes by the order of a stream whose generations are %i, %i, %i, %i', async (...numbers) => {
    const events = [
      { task: at(numbers[0], taskIn('WORKING', 'a')) },
      chunkAt(numbers[1], 'b'),
      chunkAt(numbers[2], 'c'),
      endAt(numbers[3]),
    ];
    const mock = await mockAgent({ SendStreamingMessage: (reply) => reply.eventsThenEnd(...events) });
    expect(outline(await collect((await clientFor(mock)).stream('Go')))).toEqual([
      'task WORKING',
      'append b',
      'append c',
      'COMPLETED',
    ]);
  });

  test('long-polls an agent that cannot stream, and misses no progress note', async () => {
    const held = gate();
    const { server } = await preview(async (task) => {
      await held.opened;
      for (const note of ['One', 'Two']) void task.progress(note);
      return 'Done';
    });
    const stream = (await clientOf({ url: `${server.url}/a2a/blocking` })).stream('Go');
    const events = collect(stream);
    await expect.poll(() => server.services.streams.used).toBe(1);
    held.open();
    expect(outline(await events)).toEqual([
      'task WORKING',
      'WORKING One',
      'WORKING Two',
      'artifact Done',
      'COMPLETED',
    ]);
    expect(server.logs.filter((line) => line['a2a.method'] === 'GetTask').length).toBeLessThan(3);
  });

  test('uses 1.1 only if both sides have chosen it, and refuses its options otherwise', async () => {
    const [on, off] = [await start(tripPlanner, ALL_VERSIONS), await start(tripPlanner)];
    const versionAt = async ({ url }, options) =>
      (await connect(url, { bearer: TOKENS.alice, ...options })).interface.protocolVersion;
    expect([
      await versionAt(on),
      await versionAt(on, ALL_VERSIONS),
      await versionAt(off, ALL_VERSIONS),
    ]).toEqual(['1.0', '1.1', '1.0']);
    const client = await connect(off.url, { bearer: TOKENS.alice, ...ALL_VERSIONS });
    await expect(client.send('Go', { ifGenerationMatch: 1 })).rejects.toThrow(
      'ifGenerationMatch needs A2A 1.1',
    );
    await expect(client.getTask('t', { currentGeneration: 1 })).rejects.toThrow(
      'currentGeneration needs A2A 1.1',
    );
    expect(() => client.live()).toThrow('live() needs A2A 1.1');
    const refused = await fetch(`${off.url}/a2a/rest/live`, { method: 'POST', headers: HEADERS, body: '{}' });
    expect((await refused.json()).error.details[0].reason).toBe('VERSION_NOT_SUPPORTED');
  });
});
