import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { dataOf, textOf } from '../../src/index.ts';
import { callsOn, forever, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';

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

  test('keeps the failed tasks from retention until the last retry has finished', async () => {
    const broken = new Set(['charge']);
    let callback = '';
    async function run(task) {
      callback = await task.callbackUrl('paid');
      await workOf(task, [], broken)('charge');
      return [await task.waitFor('paid'), await task.waitFor('paid')];
    }
    const server = await start(run, { store: await create() });
    const client = await clientOf(server);
    const expire = () =>
      server.services.store.deleteFinished({ agents: ['Test agent'], before: Date.now() + 1000, limit: 10 });
    await client.send('never retried');
    const { task } = await client.send('go');
    const oldUrl = callback;
    const second = await client.wait((await server.retry(task.id)).id);
    broken.clear();
    const third = await server.retry(second.id);
    expect(await expire()).toBe(1);
    expect((await post(oldUrl, 'deposit', 'one')).status).toBe(200);
    await server.notify(task.id, 'paid', 'rest');
    expect(dataOf(await client.wait(third.id))).toEqual(['deposit', 'rest']);
    expect(await expire()).toBe(3);
  });

  test("tells the failed task's webhooks, once", async () => {
    const broken = new Set(['charge']);
    const run = (task) => workOf(task, [], broken)('charge').then(() => task.ask('ship', 'Ship?'));
    const server = await start(run, { store: await create(), ...ALLOW_LOOPBACK });
    const [client, first, second] = [await clientOf(server), await webhook(), await webhook()];
    const { task } = await client.send('go', {
      taskPushNotificationConfig: { url: first.url, token: 'one' },
    });
    await client.createPushConfig(task.id, { url: second.url, token: 'two' });
    broken.clear();
    const [{ id }] = await Promise.all([server.retry(task.id), server.retry(task.id)]);
    const heard = ({ accepted }) =>
      accepted.flatMap(({ statusUpdate }) => (statusUpdate?.taskId === id ? stateOf(statusUpdate) : []));
    const states = ['WORKING', 'INPUT_REQUIRED'];
    await expect.poll(() => [first, second].map(heard)).toEqual([states, states]);
    expect(
      [first, second].map(({ requests }) => requests.at(-1).headers['x-a2a-notification-token']),
    ).toEqual(['one', 'two']);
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
    'a step that failed in a catch is not expected again',
    (work) =>
      work('last').catch(async (error) => {
        await work('apologize').catch(() => {});
        throw error;
      }),
    ['last', 'apologize'],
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

describe('a delegation that was open when its task failed', () => {
  /** The task fails at a step beside the delegation. `overrides` replaces methods of the other agent's client. */
  async function failBeside(overrides, options) {
    const [orders, broken, begun, done] = [[], new Set(['charge']), gate(), gate()];
    const remote = await clientOf(
      await start(async (task) => {
        orders.push(task.id);
        begun.open();
        await done.opened;
        return task.id;
      }),
    );
    const methods = ['send', 'wait', 'getTask', 'listTasks', 'cancelTask'];
    const other = {
      card: remote.card,
      ...Object.fromEntries(methods.map((name) => [name, remote[name].bind(remote)])),
      ...overrides({ remote, done }),
    };
    const server = await start({
      onDivergence: 'hold',
      async run(task) {
        const delegated = task.delegate('order', other, 'one', broken.size > 0 ? options : undefined);
        const charge = () => begun.opened.then(() => broken.size > 0 && Promise.reject(new Error('Down')));
        return (await Promise.all([delegated, options ?? task.step('charge', charge)]))[0].text;
      },
    });
    onTestFinished(done.open);
    const client = await clientOf(server);
    const { id } = (await client.send('go', { returnImmediately: true })).task;
    await expect.poll(async () => stateOf(await client.getTask(id))).toBe('FAILED');
    const stateOfFirst = async () => stateOf(await remote.getTask(orders[0]));
    const resultOf = async (retry) => textOf((await client.wait(retry.id)).artifacts[0]);
    return { id, server, client, orders, broken, done, stateOfFirst, resultOf };
  }

  const tooLate = ({ remote, done }) => ({
    async cancelTask(id) {
      done.open();
      await remote.wait(id);
      return remote.cancelTask(id);
    },
  });
  const withLostReply = (peer) => ({
    ...tooLate(peer),
    send: (...args) => peer.remote.send(...args).then(() => Promise.reject(new TypeError('Bad reply'))),
  });

  test.each([
    ['the cancel came too late', tooLate],
    ['it timed out, and the cancel came too late', tooLate, { timeout: 1000 }],
    ["the other task's id never arrived", withLostReply],
  ])('gives its result to the retry if %s', async (_what, overrides, options) => {
    const { id, server, orders, broken, stateOfFirst, resultOf } = await failBeside(overrides, options);
    await expect.poll(stateOfFirst).toBe('COMPLETED');
    broken.clear();
    expect([await resultOf(await server.retry(id))]).toEqual(orders);
  });

  test('is sent again if it was canceled', async () => {
    const { id, server, orders, broken, done, stateOfFirst, resultOf } = await failBeside(() => ({}));
    await expect.poll(stateOfFirst).toBe('CANCELED');
    broken.clear();
    done.open();
    expect([orders[0], await resultOf(await server.retry(id))]).toEqual(orders);
  });

  test('goes on through a second failure, and is then no longer canceled for the failed tasks', async () => {
    let isDown = true;
    const waits = [];
    const { id, server, client, orders, broken, done, resultOf } = await failBeside(({ remote }) => ({
      cancelTask: (id) => (isDown ? Promise.reject(new DOMException('Slow')) : remote.cancelTask(id)),
      wait: (...args) => waits.push(broken.size) && remote.wait(...args),
    }));
    const second = await server.retry(id);
    expect(stateOf(await client.wait(second.id))).toBe('FAILED');
    broken.clear();
    const third = await server.retry(second.id);
    await expect.poll(() => waits).toContain(0);
    isDown = false;
    const isCleanedUp = async (taskId) =>
      (await server.services.store.memos(taskId, '/delegate:"order"#1'))[0][1].canceled;
    await expect.poll(() => Promise.all([id, second.id].map(isCleanedUp))).toEqual([true, true]);
    done.open();
    expect([await resultOf(third)]).toEqual(orders);
  });

  test('is canceled with the retry that took it over', async () => {
    let isDown = true;
    const waits = [];
    const { id, server, broken, stateOfFirst } = await failBeside(({ remote }) => ({
      cancelTask: (id) => (isDown ? Promise.reject(new DOMException('Slow')) : remote.cancelTask(id)),
      wait: (...args) => waits.push(broken.size) && remote.wait(...args),
    }));
    broken.clear();
    const retry = await server.retry(id);
    await expect.poll(() => waits).toContain(0);
    await expect
      .poll(() => server.services.store.memos(id, '/delegate:"order"#1'))
      .toMatchObject([[expect.anything(), { canceled: true }]]);
    isDown = false;
    await server.cancel(retry.id);
    await expect.poll(stateOfFirst).toBe('CANCELED');
  });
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

test.each([
  ['Promise.all', (steps) => Promise.all(steps)],
  [
    'Promise.allSettled',
    async (steps) => {
      const results = await Promise.allSettled(steps);
      if (results.some(({ reason }) => reason)) throw new Error('Some were not sent');
    },
  ],
])('one retry runs every step again that failed in %s', async (_how, join) => {
  const [effects, broken] = [[], new Set(['a', 'b', 'c'])];
  const server = await start((task) =>
    join(
      ['a', 'b', 'c', 'd'].map((name) =>
        task.step(name, async () => {
          effects.push(name);
          await down.opened;
          if (broken.has(name)) throw new Error('The service is down');
        }),
      ),
    ),
  );
  const [client, down] = [await clientOf(server), gate()];
  const { id } = (await client.send('go', { returnImmediately: true })).task;
  await expect.poll(() => effects).toHaveLength(4);
  await sleep(5);
  down.open();
  expect(stateOf(await client.wait(id))).toBe('FAILED');
  broken.clear();
  expect(stateOf(await client.wait((await server.retry(id)).id))).toBe('COMPLETED');
  expect(effects.slice(4)).toEqual(['a', 'b', 'c']);
});

test('after a crash, a failure stays handled if its fallback began in the same millisecond', async () => {
  const [effects, broken] = [[], new Set(['card'])];
  let hasPaid = false;
  async function run(task) {
    const work = workOf(task, effects, broken);
    await work('card').catch(() => work('invoice'));
    hasPaid = true;
    if (broken.size > 0) await forever();
  }
  const server = await start(run, { leaseMs: 500 });
  const client = await clientOf(server);
  const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now());
  onTestFinished(() => clock.mockRestore());
  const { id } = (await client.send('go', { returnImmediately: true })).task;
  await expect.poll(() => hasPaid).toBe(true);
  clock.mockRestore();
  server.services.runtime.cutOff(id);
  await client.wait(id);
  broken.clear();
  expect(stateOf(await client.wait((await server.retry(id)).id))).toBe('COMPLETED');
  expect(effects.map(([name]) => name)).toEqual(['card', 'invoice']);
});
