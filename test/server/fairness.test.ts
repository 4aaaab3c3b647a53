import { describe, expect, test } from 'vitest';
import { openStore } from '../../src/store/open-store.ts';
import { callsOn, forever, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { agentWith, metric, start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

const [RPC] = INTERFACES;
const callersOf = (server) =>
  Promise.all([TOKENS.alice, TOKENS.bob].map((bearer) => callsOn(server, RPC, { bearer })));

describe.each(STORES)('on $name', ({ create }) => {
  test("one caller's long tasks leave slots and queue for another, and for its own answers", async () => {
    const run = (task) => (task.text === 'long' ? forever() : task.ask('sure', 'Sure?').then(() => 'done'));
    const server = await start(run, { store: await create(), limits: { runningTurns: 40, queuedTurns: 40 } });
    const [alice, bob] = await callersOf(server);
    const asking = await alice.task('ask');
    const states = [];
    for (let count = 0; count < 77; count++)
      states.push(await alice.begin('long').then(stateOf, ({ message }) => message));
    expect(states.slice(37, 39)).toEqual(['WORKING', 'SUBMITTED']);
    expect(states.slice(75)).toEqual(['SUBMITTED', expect.stringContaining('The caller has its share')]);
    expect(stateOf(await alice.task('yes', { taskId: asking.id }))).toBe('COMPLETED');
    expect(stateOf(await bob.task('ask'))).toBe('INPUT_REQUIRED');
  });

  test('a free slot goes to the caller that uses the fewest, and an answer gets into a full queue', async () => {
    const [gates, begun] = [new Map(), []];
    async function run(task) {
      if (task.text === 'ask') await task.ask('sure', 'Sure?');
      begun.push(task.text);
      gates.set(task.text, gate());
      await gates.get(task.text).opened;
    }
    const server = await start(run, { store: await create(), limits: { runningTurns: 2, queuedTurns: 3 } });
    const [alice, bob] = await callersOf(server);
    const asking = await alice.task('ask');
    for (const name of ['a1', 'a2', 'a3', 'a4']) await alice.begin(name);
    await bob.begin('b1');
    await expect(bob.begin('b2')).rejects.toMatchObject({ httpStatus: 429 });
    expect(stateOf(await alice.begin('yes', { taskId: asking.id }))).toBe('SUBMITTED');
    expect(await metric(server, 'tasuki_queued_turns')).toBe(4);
    gates.get('a1').open();
    await expect.poll(() => begun).toEqual(['a1', 'a2', 'b1']);
  });
});

test("one caller's retries, which no limit refuses, leave room in the queue for another", async () => {
  let isBroken = true;
  const run = (task) => (isBroken ? task.fail('Broken') : forever());
  const server = await start(run, { limits: { runningTurns: 1, queuedTurns: 3 } });
  const [alice, bob] = await callersOf(server);
  const failed = [];
  while (failed.length < 6) failed.push(await alice.task('go'));
  isBroken = false;
  await alice.begin('long');
  for (const { id } of failed) await server.retry(id);
  await expect.poll(() => metric(server, 'tasuki_queued_turns')).toBe(6);
  expect(stateOf(await bob.begin('one'))).toBe('SUBMITTED');
  await expect(bob.begin('two')).rejects.toMatchObject({ httpStatus: 429 });
  await expect(alice.begin('more')).rejects.toMatchObject({ httpStatus: 429 });
});

test('an idle server asks the store one question a tick, however many agents it has', async () => {
  const store = await openStore(':memory:');
  const asked = [];
  const counted = (name) => [name, (...given) => asked.push(name) && store[name](...given)];
  const watched = Object.fromEntries(['dueTurns', 'claimExpired', 'positions', 'renew'].map(counted));
  const agents = Object.fromEntries(
    Array.from({ length: 20 }, (_, index) => [
      `a${index}`,
      { agent: agentWith({ resumable: true, run() {} }) },
    ]),
  );
  await start(undefined, { agents, leaseMs: 500 }, { store: { ...store, ...watched } });
  await expect.poll(() => asked.length).toBeGreaterThan(2);
  expect(new Set(asked)).toEqual(new Set(['dueTurns']));
  expect(asked.length).toBeLessThan(20);
});
