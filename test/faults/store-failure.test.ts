import { describe, expect, test } from 'vitest';
import { openSqliteStore } from '../../src/store/sqlite/sqlite-store.ts';
import { callsOn, collect, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { start } from '../support/servers.ts';

/** A server whose store refuses every write while `disk.full` is set. */
async function startOnDisk(run) {
  const store = openSqliteStore(':memory:');
  const disk = { full: false };
  const guarded = (write) => (given) =>
    disk.full ? Promise.reject(new Error('disk full at /secret')) : write(given);
  const server = await start(
    run,
    { leaseMs: 200 },
    { store: { ...store, create: guarded(store.create), append: guarded(store.append) } },
  );
  return { server, disk };
}

describe.each(INTERFACES)('a failing store, over $binding $version', (via) => {
  const unavailable = { reason: 'UNAVAILABLE', message: 'The task store is not available' };

  test('nothing is acknowledged or run, in any mode', async () => {
    let runs = 0;
    const { server, disk } = await startOnDisk(() => runs++);
    const calls = await callsOn(server, via);
    disk.full = true;
    for (const attempt of [calls.send, calls.begin, (text) => collect(calls.stream(text))]) {
      await expect(attempt('go')).rejects.toMatchObject(unavailable);
    }
    expect(runs).toBe(0);
  });

  test('a stream ends with an error, and the task is failed once the store is back', async () => {
    const { opened, open } = gate();
    const { server, disk } = await startOnDisk(() => opened);
    const calls = await callsOn(server, via);
    const events = calls.stream('go');
    const { id } = (await events.next()).value.task;
    disk.full = true;
    open('lost');
    await expect(collect(events)).rejects.toMatchObject(unavailable);
    disk.full = false;
    await expect.poll(async () => stateOf(await calls.get(id))).toBe('FAILED');
  });
});

test('a turn whose lease was taken over before word of its commit came back runs nothing', async () => {
  const store = openSqliteStore(':memory:');
  const { opened, open } = gate();
  let runs = 0;
  const create = (task) => store.create(task).then((result) => opened.then(() => result));
  const agent = { resumable: true, run: (task) => task.step('book', () => ++runs) };
  const calls = await callsOn(
    await start(agent, { leaseMs: 200 }, { store: { ...store, create } }),
    INTERFACES[0],
  );
  const sent = calls.task('go');
  await expect
    .poll(async () => (await calls.call('ListTasks', { status: 'TASK_STATE_COMPLETED' })).totalSize)
    .toBe(1);
  open();
  expect([stateOf(await sent), runs]).toEqual(['COMPLETED', 1]);
});

test('looking for turns to resume takes no place from a send', async () => {
  const store = openSqliteStore(':memory:');
  const [asked, answered] = [gate(), gate()];
  const dueTurns = async () => [{ agent: 'Test agent', owner: 'token::bob', attempts: 1, count: 1 }];
  const claimExpired = (claim) =>
    Promise.all([asked.open(), answered.opened]).then(() => store.claimExpired(claim));
  const options = { leaseMs: 500, limits: { runningTurns: 1, queuedTurns: 0 } };
  const server = await start({ resumable: true, run: () => 'ok' }, options, {
    store: { ...store, dueTurns, claimExpired },
  });
  await asked.opened;
  expect(stateOf(await (await callsOn(server, INTERFACES[0])).task('go').finally(answered.open))).toBe(
    'COMPLETED',
  );
});
