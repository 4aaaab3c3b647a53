import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { callsOn, collect, forever, gate, INTERFACES, outline, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { metric, start, TOKENS } from '../support/servers.ts';

const [RPC] = INTERFACES;
const agent = async (run, options) => callsOn(await start(run, options), RPC);

test('a sleep waits its time, and what came before it is not repeated', async () => {
  const calls = await agent(async (task) => {
    await task.progress('Before');
    const before = await task.step('clock', () => Date.now());
    await Promise.all([task.sleep('short', 20), task.sleep('long', '0.2s')]);
    await task.progress('After');
    return String(Date.now() - before >= 200);
  });
  expect(outline(await collect(calls.stream('go')))).toEqual([
    'task SUBMITTED',
    'WORKING',
    'WORKING Before',
    'WORKING After',
    'artifact true',
    'COMPLETED',
  ]);
});

test('a sleeping task holds no place, outlasts a restart without being resumable, and can be canceled', async () => {
  const options = { store: join(tempFolder(), 'tasks.db'), leaseMs: 500 };
  const run = (task) => task.sleep('nap', task.text).then(() => task.caller.id);
  const first = await start(run, options);
  const before = await callsOn(first, RPC);
  const [short, long] = [await before.begin('1.5s'), await before.begin('7 days')];
  await expect.poll(() => metric(first, 'tasuki_running_turns')).toBe(0);
  await first.close();

  const calls = await agent(run, options);
  await expect.poll(async () => textOf((await calls.get(short.id)).artifacts?.[0])).toBe('alice');
  expect(stateOf(await calls.cancel(long.id))).toBe('CANCELED');
  expect(stateOf(await calls.task('soon'))).toBe('FAILED');
});

test('a sleep that loses a race holds nothing up', async () => {
  const calls = await agent((task) =>
    Promise.race([task.step('quick', () => sleep(20, 'won')), task.sleep('long', '1h')]),
  );
  expect(textOf((await calls.task('go')).artifacts[0])).toBe('won');
});

test('a step that succeeds with a result that JSON cannot hold is not retried', async () => {
  let runs = 0;
  const calls = await agent((task) =>
    task.step('pay', () => BigInt(++runs), { retry: { attempts: 3, delayMs: 1 } }),
  );
  expect([stateOf(await calls.task('go')), runs]).toEqual(['FAILED', 1]);
});

test('a step is retried under one key, up to its attempts, unless the error is not worth it', async () => {
  const calls = await agent(async (task) => {
    const tries = [];
    const work = ({ key, attempt }) =>
      tries.push(key) && attempt === Number(task.text) ? 'ok' : Promise.reject(new Error(task.text));
    const retry = { attempts: 3, delayMs: 1, when: (error) => error.message !== 'hopeless' };
    return `${await task.step('pay', work, { retry }).catch(() => 'failed')} ${tries.length} ${new Set(tries).size}`;
  });
  const results = await Promise.all(
    ['2', '9', 'hopeless'].map(async (text) => textOf((await calls.task(text)).artifacts[0])),
  );
  expect(results).toEqual(['ok 2 1', 'failed 3 1', 'failed 1 1']);
});

test('past the running turns, tasks queue in order and outlast a restart; past the queue, they are refused', async () => {
  const options = {
    store: join(tempFolder(), 'tasks.db'),
    leaseMs: 500,
    limits: { runningTurns: 1, queuedTurns: 2 },
  };
  const first = await start(forever, options);
  const before = await callsOn(first, RPC);
  const tasks = [await before.begin('a'), await before.begin('b'), await before.begin('c')];
  expect(tasks.map(stateOf)).toEqual(['WORKING', 'SUBMITTED', 'SUBMITTED']);
  await expect(before.begin('d')).rejects.toMatchObject({
    httpStatus: 429,
    retryAfterSeconds: 1,
    message: expect.stringContaining('2 queued'),
  });
  expect(await metric(first, 'tasuki_queued_turns')).toBe(2);
  await first.close();

  const ran = [];
  const calls = await agent((task) => ran.push(task.text), options);
  await expect
    .poll(() => Promise.all(tasks.map(({ id }) => calls.get(id).then(stateOf))))
    .toEqual(['FAILED', 'COMPLETED', 'COMPLETED']);
  expect(ran).toEqual(['b', 'c']);
});

test('a burst far past the running turns all completes, and never more run at once', async () => {
  let [running, most] = [0, 0];
  const calls = await agent(
    async (task) => {
      most = Math.max(most, ++running);
      await task.step('work', () => sleep(10));
      running--;
    },
    { limits: { runningTurns: 3 } },
  );
  const tasks = await Promise.all(Array.from({ length: 100 }, () => calls.task('go')));
  expect([new Set(tasks.map(stateOf)), most]).toEqual([new Set(['COMPLETED']), 3]);
});

test('a turn past its deadline fails and is aborted, and so does a question with no answer', async () => {
  const aborted = gate();
  const calls = await agent(
    (task) =>
      task.text === 'ask'
        ? task.ask('q', '?')
        : new Promise(() => task.signal.addEventListener('abort', aborted.open)),
    { turnTimeoutMs: 300, answerTimeoutMs: 300, leaseMs: 500 },
  );
  const { id } = await calls.task('ask');
  expect(textOf((await calls.task('hang')).status.message)).toBe(
    'The agent took longer than its limit of 300 ms.',
  );
  await aborted.opened;
  await expect
    .poll(async () => textOf((await calls.get(id)).status.message))
    .toBe('No answer came within the limit of 300 ms.');
});

test('a caller past its rate is told how long to wait, and others are not held back', async () => {
  const server = await start(() => 'ok', { limits: { callerRequestsPerMinute: 2 } });
  const alice = await callsOn(server, RPC);
  await Promise.all([alice.send('a'), alice.send('b')]);
  const { httpStatus, retryAfterSeconds } = await alice.send('c').catch((error) => error);
  expect([httpStatus, retryAfterSeconds > 0 && retryAfterSeconds <= 30]).toEqual([429, true]);
  expect(stateOf(await (await callsOn(server, RPC, { bearer: TOKENS.bob })).task('a'))).toBe('COMPLETED');
});

test('retention deletes finished tasks and no others', async () => {
  const calls = await agent((task) => (task.text === 'ask' ? task.ask('q', '?') : 'ok'), {
    retentionMs: 200,
  });
  const waiting = await calls.task('ask');
  await Promise.all(Array.from({ length: 120 }, () => calls.task('go')));
  await expect
    .poll(() => calls.call('ListTasks'))
    .toMatchObject({ totalSize: 1, tasks: [{ id: waiting.id }] });
});
