import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../src/store/open-store.ts';
import { tempFolder } from '../support/folders.ts';
import { tasuki } from '../support/processes.ts';
import { newDatabase, POSTGRES, STORES } from '../support/stores.ts';

const HOUR = 3600_000;
const ODD = 'Grüße 🌱\0"\\';
const CONFLICT = { outcome: 'conflict' };
const REFUSED = { outcome: 'refused' };
const ASLEEP = { ttlMs: HOUR, deferred: true, input: { turn: 'next' } };
const ON_HOLD = { ...ASLEEP, onHold: true };

const message = (text) => ({ messageId: `m-${text}`, role: 'ROLE_USER', parts: [{ text }] });
const status = (taskId, state) => ({ statusUpdate: { taskId, status: { state: `TASK_STATE_${state}` } } });

/** A store, and short ways to call it. */
async function open(location) {
  const store = await openStore(location);
  onTestFinished(() => store.close());
  const write = (taskId, fields) => store.append({ taskId, events: [], ...fields });
  return {
    store,
    write,
    add(id, fields) {
      const task = { id, contextId: 'c', status: { state: 'TASK_STATE_WORKING' }, history: [message('go')] };
      return store.create({
        agent: 'desk',
        owner: 'alice',
        id,
        contextId: 'c',
        events: [{ task }],
        ...fields,
      });
    },
    finish: (id, fields) => write(id, { events: [status(id, 'CANCELED')], ...fields }),
    claim: (agent = 'desk') =>
      store.claimExpired({ agent, begun: false, limit: 10, ttlMs: HOUR, except: [] }),
    expire: () => store.deleteFinished({ agents: ['desk'], before: Date.now() + HOUR, limit: 10 }),
  };
}

const idsOf = (claims) => claims.map(({ head }) => head.id).sort();

describe.each(STORES)('the $name store', ({ create }) => {
  test("numbers each task's signals from 1 without gaps, apart from its events", async () => {
    const { store, add, write } = await open(await create());
    await Promise.all([add('t'), add('u')]);
    await Promise.all(['t', 'u', 't', 't'].map((id) => write(id, { signal: { name: 'paid' } })));
    const numbers = async (id, after) => (await store.signals(id, after)).map(({ number }) => number);
    expect(
      await Promise.all([numbers('t', 0), numbers('t', 2), numbers('u', 0), numbers('nope', 0)]),
    ).toEqual([[1, 2, 3], [3], [1], []]);
    expect(await store.positions(['t'])).toEqual([{ taskId: 't', seq: 1, fence: 1, signals: 3 }]);
    expect([await store.countSignals('t', 'paid'), await store.countSignals('t', 'other')]).toEqual([3, 0]);
  });

  test('gives a signal back with its value, or with the message that was written with it', async () => {
    const { store, add, write } = await open(await create());
    await add('t');
    const signals = [
      { name: ODD, key: ODD, value: { [ODD]: ODD } },
      { name: 'null', value: null },
      { name: 'none' },
    ];
    for (const signal of signals) await write('t', { signal });
    await write('t', {
      events: [status('t', 'WORKING'), { message: message('yes') }],
      signal: { name: 'answer' },
    });
    expect(await store.signals('t', 0)).toEqual(
      [...signals, { name: 'answer', message: message('yes'), messageSeq: 3 }].map((signal, index) => ({
        ...signal,
        number: index + 1,
        at: expect.any(Number),
      })),
    );
    expect(await store.countSignals('t', ODD)).toBe(1);
  });

  test('takes one signal for each key in a task, and nothing else of a write that repeats it', async () => {
    const { store, add, write, finish } = await open(await create());
    await Promise.all([add('t'), add('u')]);
    const send = (id, name) =>
      write(id, { events: [{ message: message(name) }], memos: [[name, 1]], signal: { name, key: 'k' } });
    const results = await Promise.all([send('t', 'a'), send('t', 'b'), send('t', 'c')]);
    expect(results.map(({ outcome }) => outcome).sort()).toEqual(['committed', 'conflict', 'conflict']);
    expect(await store.positions(['t'])).toMatchObject([{ seq: 2, signals: 1 }]);
    expect(await store.memos('t')).toHaveLength(1);
    expect(await send('u', 'a')).toMatchObject({ outcome: 'committed' });

    await finish('t');
    expect(await send('t', 'd')).toEqual(CONFLICT);
    expect(await write('t', { signal: { name: 'late', key: 'other' } })).toEqual(REFUSED);
  });

  test('lets no turn pause past a signal that it has not seen', async () => {
    const { store, add, write } = await open(await create());
    await add('t', { lease: { ttlMs: HOUR } });
    await write('t', { signal: { name: 'paid' } });
    const pause = (seenSignals) =>
      write('t', { fence: 1, events: [status('t', 'INPUT_REQUIRED')], question: 'q', seenSignals });
    const before = await store.head('t');
    expect(await pause(0)).toEqual(CONFLICT);
    expect(await store.head('t')).toEqual(before);
    expect(await pause(1)).toMatchObject({ outcome: 'committed', seq: 2, fence: 2 });
    expect(await pause(0)).toEqual(REFUSED);
  });

  test('a signal or a wake makes a deferred turn due, and leaves a running one alone', async () => {
    const { store, add, write, claim } = await open(await create());
    for (const id of ['signaled', 'woken', 'asleep']) await add(id, { lease: ASLEEP });
    await add('running', { lease: { ttlMs: HOUR } });
    await add('no lease');
    for (const id of ['signaled', 'running', 'no lease']) await write(id, { signal: { name: 'paid' } });
    await write('woken', { wake: true });
    await write('asleep', { memos: [['a', 1]] });
    expect(await store.dueTurns()).toMatchObject([{ agent: 'desk', attempts: 0, count: 2 }]);
    const claims = await claim();
    expect(idsOf(claims)).toEqual(['signaled', 'woken']);
    expect(claims[0]).toMatchObject({ attempts: 1, input: ASLEEP.input });
    expect(
      await store.claimExpired({ agent: 'desk', begun: true, limit: 10, ttlMs: HOUR, except: [] }),
    ).toEqual([]);
  });

  test('keeps a question open until it is cleared, or a signal has its id', async () => {
    const { store, add, write } = await open(await create());
    await add('t');
    async function questionAfter(fields) {
      await write('t', fields);
      return (await store.head('t')).question;
    }
    expect(await questionAfter({})).toBeUndefined();
    expect(await questionAfter({ question: ODD })).toBe(ODD);
    expect(await questionAfter({ events: [status('t', 'WORKING')] })).toBe(ODD);
    expect(await questionAfter({ signal: { name: 'message' } })).toBe(ODD);
    expect(await questionAfter({ signal: { name: 'answer', key: 'another' } })).toBe(ODD);
    expect(await questionAfter({ signal: { name: 'answer', key: ODD } })).toBeUndefined();
    expect(await questionAfter({ question: 'second' })).toBe('second');
    expect(await questionAfter({ question: null })).toBeUndefined();
  });

  test('queues a cleanup when the task finishes, and keeps the task until that is done', async () => {
    const { store, add, write, finish, claim, expire } = await open(await create());
    await add('t');
    await write('t', { cleanup: { note: ODD } });
    expect(await claim()).toEqual([]);
    await finish('t');
    expect(await expire()).toBe(0);
    const [{ head, input }] = await claim();
    expect([head.state, input]).toEqual(['TASK_STATE_CANCELED', { note: ODD }]);

    expect(await write('t', { fence: head.fence, events: [status('t', 'WORKING')] })).toEqual(REFUSED);
    expect(await write('t', { signal: { name: 'late' } })).toEqual(REFUSED);
    await write('t', { fence: head.fence, memos: [['tried', 1]], lease: { ...ASLEEP, ttlMs: 0 } });
    expect([await store.memos('t'), await expire()]).toEqual([[['tried', 1]], 0]);

    const [again] = await claim();
    await write('t', { fence: again.head.fence, cleanup: null });
    expect((await store.head('t')).running).toBeUndefined();
    expect(await write('t', { memos: [['late', 1]] })).toEqual(REFUSED);
    expect(await expire()).toBe(1);
  });

  test('the write that finishes a task may ask for its cleanup, or call it off', async () => {
    const { add, write, finish, claim, expire } = await open(await create());
    await Promise.all([add('asked'), add('called off')]);
    await write('called off', { cleanup: {} });
    await Promise.all([finish('asked', { cleanup: {} }), finish('called off', { cleanup: null })]);
    expect([idsOf(await claim()), await expire()]).toEqual([['asked'], 1]);
  });

  test('erases a task that has a cleanup to run, and its signals with it', async () => {
    const { store, add, write, finish, claim } = await open(await create());
    const signal = { name: 'paid', key: 'k' };
    await add('t');
    await write('t', { signal, cleanup: {} });
    await finish('t');
    expect([await store.erase('alice', 10), await claim()]).toEqual([1, []]);

    // SQLite gives the new task the old one's row number.
    await add('t');
    expect(await store.signals('t', 0)).toEqual([]);
    expect(await write('t', { signal })).toMatchObject({ outcome: 'committed' });
  });

  test("a turn on hold is made due by its agent's wakeOnHold, and not by a signal", async () => {
    const { store, add, write, finish, claim } = await open(await create());
    for (const id of ['held', 'canceled', 'asleep']) await add(id, { lease: ASLEEP });
    await add('elsewhere', { agent: 'other' });
    for (const id of ['held', 'canceled', 'elsewhere']) await write(id, { lease: ON_HOLD });
    const counts = () => Promise.all(['desk', 'other'].map((agent) => store.countOnHold(agent)));
    expect(await counts()).toEqual([2, 1]);
    await finish('canceled');
    await write('held', { signal: { name: 'paid' } });
    await write('held', { wake: true });
    expect([await counts(), await claim()]).toEqual([[1, 1], []]);

    await store.wakeOnHold('desk');
    expect([idsOf(await claim()), await claim('other'), await counts()]).toEqual([['held'], [], [1, 1]]);
    await write('held', { lease: ASLEEP });
    expect(await counts()).toEqual([0, 1]);
  });
});

test.skipIf(!POSTGRES)('tasuki store copy carries signals, questions, cleanups and holds', async () => {
  const [path, url] = [join(tempFolder(), 'tasks.db'), await newDatabase()];
  const source = await open(path);
  for (const id of ['asking', 'held', 'finished', 'delegating']) await source.add(id);
  await source.write('asking', { signal: { name: ODD, key: ODD, value: [ODD, null] } });
  await source.write('asking', {
    events: [{ message: message('yes') }],
    signal: { name: 'message' },
    question: ODD,
  });
  await source.write('held', { lease: ON_HOLD });
  await source.finish('finished', { cleanup: { of: 'finished' } });
  await source.write('delegating', { cleanup: { of: ODD } });
  expect(await tasuki(['store', 'copy', path, url])).toMatchObject({ code: 0, stdout: 'Copied 4 tasks\n' });

  const { store, write, finish, claim, expire } = await open(url);
  expect(await store.signals('asking', 0)).toEqual(await source.store.signals('asking', 0));
  expect(await store.head('asking')).toMatchObject({ question: ODD });
  expect(await write('asking', { signal: { name: 'again', key: ODD } })).toEqual(CONFLICT);
  await write('asking', { signal: { name: 'next' } });
  expect(await store.signals('asking', 2)).toMatchObject([{ name: 'next', number: 3 }]);

  expect([await expire(), await store.countOnHold('desk')]).toEqual([0, 1]);
  await finish('delegating');
  await store.wakeOnHold('desk');
  expect(Object.fromEntries((await claim()).map(({ head, input }) => [head.id, input]))).toEqual({
    finished: { of: 'finished' },
    delegating: { of: ODD },
    held: ON_HOLD.input,
  });
});
