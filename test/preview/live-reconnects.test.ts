import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { LiveConnection } from '../../src/client/live/live-connection.ts';
import { collect, gate } from '../support/calls.ts';
import { audio, cuttingProxy, listener, resultOf } from './live-support.ts';
import { clientOf, HEADERS, numbered, preview, readUntil } from './support.ts';

const liveCallsTo = (server) => server.logs.filter((line) => line['a2a.method'] === 'SendLiveMessage').length;

test('a silent session outlasts one lost connection after another', async () => {
  const { server } = await preview(listener);
  const proxy = await cuttingProxy([server]);
  const options = { reconnectTimeoutMs: 1000 };
  const overHttp = (await clientOf(proxy.card, 'JSONRPC', options)).live();
  const overGrpc = (await clientOf(server, 'GRPC', { ...options, idleTimeoutMs: 1000 })).live();
  for (const live of [overHttp, overGrpc]) await live.send('Listen');
  // A stream with nothing to say is accepted at its first heartbeat.
  for (const silenceMs of [200, 3500]) await sleep(silenceMs).then(proxy.cut);
  await sleep(100);
  for (const live of [overHttp, overGrpc]) {
    await Promise.all([live.send('a'), live.send('end'), collect(live)]);
    expect(resultOf(live.task)).toBe('a');
  }
});

test('once a session has given up, its loop ends too', async () => {
  const proxy = await cuttingProxy([(await preview(listener)).server]);
  const live = (await clientOf(proxy.card, 'JSONRPC', { reconnectTimeoutMs: 200 })).live();
  await live.send('Listen');
  proxy.goDown();
  await expect(live.send('a')).rejects.toMatchObject({ reason: 'CONNECTION_LOST' });
  const attempts = proxy.connections();
  await expect(collect(live)).rejects.toThrow('Lost touch with task');
  expect(proxy.connections()).toBe(attempts);
});

test('a slow commit costs a session no event, and its later inputs share one call again', async () => {
  const { client, server } = await preview(listener);
  const live = client.live();
  await live.send('Listen');
  await live.send('a');
  const { store } = server.services;
  const [append, held] = [store.append.bind(store), gate()];
  store.append = (write) => held.opened.then(() => append(write));
  const sends = [...'bcd'].map((text) => live.sendChunk(audio(text)));
  await sleep(2200);
  held.open();
  await Promise.all(sends);
  for (const text of ['e', 'f', 'g', 'end']) await live.send(text);
  const generations = numbered(await collect(live)).map((line) => Number.parseInt(line, 10));
  expect(generations).toEqual(generations.map((_, index) => index + 1));
  expect(resultOf(live.task)).toBe('a,mic:b,mic:c,mic:d,e,f,g');
  await expect.poll(() => liveCallsTo(server)).toBe(2);
});

test('a session pauses before it subscribes again to an agent that gave it nothing new', async () => {
  let calls = 0;
  const closing = new AbortController();
  async function* stream() {
    calls++;
    await sleep(1);
    yield { task: { id: 'task', generation: '3', status: { state: 'TASK_STATE_INPUT_REQUIRED' } } };
  }
  const connection = new LiveConnection({ remote: { stream }, taskId: 'task', signal: closing.signal });
  setTimeout(() => closing.abort(new Error('Closed')), 300);
  await expect(collect(connection.events())).rejects.toThrow('Closed');
  expect(calls).toBeLessThan(6);
});

test('a gRPC subscriber that is cut off misses no generation', async () => {
  const { server, client } = await preview(listener);
  const proxy = await cuttingProxy([server]);
  const { id: taskId } = (await client.send('Listen', { returnImmediately: true })).task;
  const events = (await clientOf(proxy.card, 'GRPC')).subscribe(taskId)[Symbol.asyncIterator]();
  await events.next();
  proxy.cut();
  await client.send('a', { taskId, returnImmediately: true });
  await client.send('end', { taskId });
  expect(numbered(await readUntil(events, () => false)).slice(-4)).toEqual([
    '3 said a',
    '4 said end',
    '5 chunk a',
    '6 COMPLETED',
  ]);
});

test('an input in a request of its own does not read the log from its start', async () => {
  const { client, server } = await preview(listener);
  const live = client.live();
  await live.send('Listen');
  await live.send('a');
  for await (const _event of live) break;
  const { id: taskId, generation } = await client.getTask(live.task.id);
  const { store } = server.services;
  const [events, starts] = [store.events.bind(store), []];
  store.events = (id, after, ...rest) => starts.push(after) && events(id, after, ...rest);
  const response = await fetch(`${server.url}/a2a/rest/live`, {
    method: 'POST',
    headers: { ...HEADERS, 'last-event-id': generation },
    body: JSON.stringify({ artifactUpdate: { taskId, artifact: audio('b') } }),
  });
  for await (const _bytes of response.body) break;
  expect(starts).toEqual([Number(generation)]);
});
