import { setImmediate as nextTick } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { TaskFold } from '../../src/protocol/task-fold.ts';
import { callsOn, collect, forever, gate, INTERFACES, outline, stateOf } from '../support/calls.ts';
import { metric, start } from '../support/servers.ts';

describe.each(INTERFACES)('streams over $binding $version', (via) => {
  test('a stream has the task, then each event in order, and ends', async () => {
    const server = await start(async (task) => {
      await task.progress('Thinking');
      await task.stream('story', ['red', ' fox']);
    });
    const events = await collect((await callsOn(server, via)).stream('go'));
    expect(outline(events)).toEqual([
      'task SUBMITTED',
      'WORKING',
      'WORKING Thinking',
      'artifact red',
      'append  fox',
      'COMPLETED',
    ]);
    expect(events[4].artifactUpdate.lastChunk).toBe(true);
  });

  test("a send's stream ends at a question, and a subscription stays open through it", async () => {
    const calls = await callsOn(await start((task) => task.ask('q', 'Where?').then(({ text }) => text)), via);
    const first = await collect(calls.stream('go'));
    expect(outline(first)).toEqual(['task SUBMITTED', 'WORKING', 'INPUT_REQUIRED Where?']);
    const { id } = first[0].task;
    const subscription = calls.subscribe(id);
    expect(stateOf((await subscription.next()).value.task)).toBe('INPUT_REQUIRED');
    expect(outline(await collect(calls.stream('Oslo', { taskId: id })))).toEqual([
      'task WORKING',
      'artifact Oslo',
      'COMPLETED',
    ]);
    expect(outline(await collect(subscription))).toEqual(['WORKING', 'artifact Oslo', 'COMPLETED']);
  });

  test('subscribers who come at any moment get each chunk once and in order', async () => {
    const chunks = Array.from({ length: 50 }, (_, index) => `${index},`);
    const gates = chunks.map(gate);
    async function* held() {
      for (const [index, chunk] of chunks.entries()) yield gates[index].opened.then(() => chunk);
    }
    const calls = await callsOn(await start((task) => task.stream('count', held())), via);
    const { id } = await calls.begin('go');
    const readers = [];
    for (const [index, { open }] of gates.entries()) {
      if (index % 4 === 0) {
        const events = calls.subscribe(id);
        const first = events.next();
        readers.push({ first, rest: first.then(() => collect(events)) });
      }
      if (index === 49) await Promise.all(readers.map(({ first }) => first));
      open();
      await nextTick();
    }
    for (const { first, rest } of readers) {
      const fold = new TaskFold((await first).value.task);
      for (const event of await rest) fold.apply(event);
      expect(textOf(fold.task.artifacts[0])).toBe(chunks.join(''));
    }
  });

  test('subscribing to a finished or unknown task is an error, not an empty stream', async () => {
    const calls = await callsOn(await start(() => 'done'), via);
    await expect(collect(calls.subscribe((await calls.task('go')).id))).rejects.toMatchObject({
      code: -32004,
    });
    await expect(collect(calls.subscribe('nope'))).rejects.toMatchObject({ code: -32001 });
  });

  test('departed readers leak nothing, and the task goes on', async () => {
    const { opened, open } = gate();
    const server = await start(() => opened);
    const calls = await callsOn(server, via);
    const sender = new AbortController();
    const { id } = (await calls.stream('go', {}, sender.signal).next()).value.task;
    const streams = Array.from({ length: 200 }, () => calls.subscribe(id));
    await Promise.all(streams.map((events) => events.next()));
    expect(await metric(server, 'tasuki_open_streams')).toBe(201);

    sender.abort();
    await Promise.all(streams.map((events) => events.return()));
    await expect.poll(() => metric(server, 'tasuki_open_streams')).toBe(0);
    expect(await metric(server, 'tasuki_followed_tasks')).toBe(0);
    open('done');
    await expect.poll(async () => stateOf(await calls.get(id))).toBe('COMPLETED');
  });

  test('a stalled reader is dropped, and holds up neither the task nor another reader', async () => {
    const { opened, open } = gate();
    const chunks = Array.from({ length: 5000 }, (_, index) => String(index).padEnd(4000));
    const server = await start((task) => opened.then(() => task.stream('flood', chunks)), {
      limits: { stalledReaderMs: 2000 },
    });
    const calls = await callsOn(server, via);
    const { id } = await calls.begin('go');
    const [stalled, healthy] = [calls.subscribe(id), calls.subscribe(id)];
    await Promise.all([stalled.next(), healthy.next()]);
    open();
    const events = await collect(healthy);
    expect(
      events.map(({ artifactUpdate }) => textOf(artifactUpdate?.artifact)).join('') === chunks.join(''),
    ).toBe(true);
    await expect.poll(() => metric(server, 'tasuki_open_streams')).toBe(0);
    await expect(collect(stalled)).rejects.toMatchObject({
      reason: expect.stringMatching(/CONNECTION_LOST|UNAVAILABLE/),
    });
  });

  test('past the limit of streams or turns, a call is refused and told when to retry', async () => {
    const calls = await callsOn(
      await start(forever, { limits: { openStreams: 1, runningTurns: 1, queuedTurns: 0 } }),
      via,
    );
    const { id } = (await calls.stream('go').next()).value.task;
    const refusal = { reason: 'RESOURCE_EXHAUSTED', retryAfterSeconds: 1 };
    await expect(calls.subscribe(id).next()).rejects.toMatchObject({
      ...refusal,
      message: expect.stringContaining('1 open streams'),
    });
    await expect(calls.begin('more')).rejects.toMatchObject({
      ...refusal,
      message: expect.stringContaining('1 running turns'),
    });
    await calls.cancel(id);
    expect(stateOf(await calls.begin('more'))).toBe('WORKING');
  });
});
