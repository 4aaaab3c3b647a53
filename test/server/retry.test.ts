import { describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { dataOf, textOf } from '../../src/index.ts';
import { callsOn, INTERFACES, stateOf } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

const clientOf = ({ url }, bearer = TOKENS.alice) => connect(url, { bearer, cardCache: false });
const post = (url, body, key) =>
  fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': key },
    body: JSON.stringify(body),
  });

/** A step that notes its key, and throws while `broken` has its name. */
function workOf(task, effects, broken) {
  return (name) =>
    task.step(name, ({ key }) => {
      effects.push([name, key]);
      if (broken.has(name)) throw new Error(`${name} is down`);
      return name;
    });
}

describe.each(STORES)('a retry on $name', ({ create }) => {
  test('keeps steps, answers, events, output and keys, under new code and through a second failure', async () => {
    const [store, effects, broken] = [await create(), [], new Set(['charge', 'ship'])];
    let callback = '';
    async function run(task) {
      const work = workOf(task, effects, broken);
      await work('reserve');
      const { text } = await task.stream('quote', ['10 ', 'euros']);
      await task.artifact({ name: 'note', parts: [{ text: 'noted' }] });
      const answer = await task.ask('pay', `Pay for ${task.id}?`);
      callback = await task.callbackUrl('paid');
      const count = await task.conversation.update('count', (before = 0) => before + 1);
      const first = await task.waitFor('paid');
      await task.step('order', async () => [await work('pack'), await work('charge')]);
      await work('ship');
      return [text, answer.text, count, first, await task.waitFor('paid'), task.caller.id];
    }
    const first = await start(run, { store });
    const calls = await callsOn(first, INTERFACES[0]);
    const { id, contextId } = await calls.task('buy');
    await calls.begin('yes', { taskId: id });
    await expect.poll(() => callback).not.toBe('');
    await post(callback, 'deposit', 'one');
    expect(stateOf(await (await clientOf(first)).wait(id))).toBe('FAILED');
    await first.close();

    const server = await start({ run, version: '2' }, { store });
    const client = await clientOf(server);
    broken.delete('charge');
    const [second, same] = await Promise.all([server.retry(id), server.retry(id)]);
    expect([same.id, second.contextId, second.metadata]).toEqual([
      second.id,
      contextId,
      { 'tasuki/retryOf': id },
    ]);
    expect(stateOf(await client.wait(second.id))).toBe('FAILED');
    broken.clear();
    const third = await server.retry(second.id);
    const oldUrl = server.url + new URL(callback).pathname;
    expect([
      (await post(oldUrl, 'deposit', 'one')).status,
      (await post(oldUrl, 'rest', 'two')).status,
    ]).toEqual([200, 200]);

    const task = await client.wait(third.id);
    expect(dataOf(task)).toEqual(['10 euros', 'yes', 1, 'deposit', 'rest', 'alice']);
    expect(task.artifacts.map(({ name }) => name)).toEqual(['quote', 'note', 'result']);
    expect(task.history.map(textOf)).toEqual(['buy', `Pay for ${id}?`, 'yes']);
    expect(effects.map(([name]) => name)).toEqual(['reserve', 'pack', 'charge', 'charge', 'ship', 'ship']);
    expect(new Set(effects.map(String)).size).toBe(4);
    expect(stateOf(await client.getTask(id))).toBe('FAILED');
    await expect((await clientOf(server, TOKENS.bob)).getTask(third.id)).rejects.toThrow('not found');
    expect(server.logs.filter(({ divergence }) => divergence)).toEqual([]);
  });
});

test.each([
  [
    'a failure that was handled stays as it was',
    (work) =>
      work('primary')
        .catch(() => work('fallback'))
        .then(() => work('last')),
    ['primary', 'last'],
    ['last'],
  ],
  [
    'a step that task.fail reports runs again',
    (work, task) => work('last').catch(() => work('apologize').then(() => task.fail('Sorry'))),
    ['last'],
    ['last'],
  ],
  [
    'a step that a wrapped error reports runs again',
    (work) => work('last').catch(({ message }) => Promise.reject(new Error(message))),
    ['last'],
    ['last'],
  ],
])('%s', async (_what, run, failing, rerun) => {
  const [effects, broken] = [[], new Set(failing)];
  const server = await start({
    onDivergence: 'hold',
    run: (task) => run(workOf(task, effects, broken), task),
  });
  const client = await clientOf(server);
  const { task } = await client.send('go');
  broken.clear();
  effects.length = 0;
  expect(stateOf(await client.wait((await server.retry(task.id)).id))).toBe('COMPLETED');
  expect(effects.map(([name]) => name)).toEqual(rerun);
});

test.each([
  ['its own timeout', { timeout: 300 }, {}],
  ['answerTimeoutMs', {}, { answerTimeoutMs: 300 }],
])('a question that ran out by %s is asked anew', async (_how, options, settings) => {
  const server = await start(async (task) => (await task.ask('go', 'Go?', options)).text, settings);
  const client = await clientOf(server);
  const { id } = (await client.send('go')).task;
  await expect.poll(async () => stateOf(await client.getTask(id))).toBe('FAILED');
  const asking = await client.wait((await server.retry(id)).id);
  expect(textOf(asking.status.message)).toBe('Go?');
  expect(textOf((await client.send('yes', { taskId: asking.id })).task.artifacts[0])).toBe('yes');
});

test('a delegation that failed is sent again, and one that finished is not', async () => {
  const seen = [];
  const other = await clientOf(
    await start((task) => (seen.push(task.text) === 2 ? task.fail('Busy') : task.text)),
  );
  const server = await start(async (task) => [
    (await task.delegate('a', other, 'one')).text,
    (await task.delegate('b', other, 'two')).text,
  ]);
  const client = await clientOf(server);
  const { task } = await client.send('go');
  expect(dataOf(await client.wait((await server.retry(task.id)).id))).toEqual(['one', 'two']);
  expect(seen).toEqual(['one', 'two', 'two']);
});

test('a task that a crash failed runs the step that was cut off with its key, and only a failed task is retried', async () => {
  const keys = [];
  const server = await start(
    (task) => task.step('charge', ({ key }) => keys.push(key) > 1 || new Promise(() => {})),
    { leaseMs: 500 },
  );
  const client = await clientOf(server);
  const { id } = (await client.send('go', { returnImmediately: true })).task;
  await expect(server.retry(id)).rejects.toThrow('only a failed one');
  server.services.runtime.cutOff(id);
  await client.wait(id);
  expect(stateOf(await client.wait((await server.retry(id)).id))).toBe('COMPLETED');
  expect(keys).toEqual([keys[0], keys[0]]);
});
