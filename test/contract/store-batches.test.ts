import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { TASK_STATES } from '../../src/protocol/task-state.ts';
import { openStore } from '../../src/store/open-store.ts';
import { newDatabase, POSTGRES } from '../support/stores.ts';

const HOUR = 3600_000;
const TASKS = ['a', 'b', 'c', 'd', 'e'];

const rarely = (...values) =>
  fc.oneof(
    { weight: 4, arbitrary: fc.constant(undefined) },
    { weight: 1, arbitrary: fc.constantFrom(...values) },
  );

const anyWrite = fc.record({
  task: fc.constantFrom(...TASKS),
  state: rarely('WORKING', 'INPUT_REQUIRED', 'INPUT_REQUIRED', 'COMPLETED'),
  texts: fc.array(fc.string({ maxLength: 3 }), { maxLength: 2 }),
  sendKey: rarely('one', 'two', 'three'),
  lease: rarely(
    { ttlMs: HOUR },
    { ttlMs: HOUR, deferred: true, input: 1 },
    { ttlMs: HOUR, deferred: true, onHold: true },
  ),
  webhook: rarely({ id: 'hook', version: '1.0', origin: 'origin', config: '{}' }),
  maxBytes: rarely(100, 600),
  fence: rarely(1, 2),
  ifSeq: rarely(1, 3),
  writeId: rarely('first', 'second'),
  seenSignals: rarely(0, 1),
  memos: fc.array(fc.tuple(fc.constantFrom('x', 'y', 'z'), fc.string()), { maxLength: 2 }),
  signal: rarely({ name: 'paid' }, { name: 'answer', key: 'q', value: 1 }),
  wake: rarely(true),
  question: rarely('q', 'r', null),
  cleanup: rarely({ turn: 'cleanup' }, null),
  value: rarely('1', '2'),
});

/** Gives a call for each write. A task's first write creates it. `run` keeps the names of one run apart from another's. */
function callsFor(run, writes) {
  const created = new Set();
  return writes.map(({ task, state, texts, sendKey, value, lease, webhook, maxBytes, ...more }) => {
    const [id, contextId] = [run + task, run];
    const statusOf = (name) => ({ state: `TASK_STATE_${name}`, timestamp: '2030-01-01T00:00:00.000Z' });
    const events = [
      ...texts.map((text) => ({ message: { messageId: 'm', role: 'ROLE_USER', parts: [{ text }] } })),
      ...(state ? [{ statusUpdate: { taskId: id, contextId, status: statusOf(state) } }] : []),
    ];
    // No write both ends a task or its cleanup and begins a turn, or both defers a turn and wakes it.
    const clashes =
      state === 'COMPLETED' || more.cleanup === null || (lease?.deferred && (more.wake || more.signal));
    const shared = {
      sendKey: sendKey && run + sendKey,
      lease: clashes ? undefined : lease,
      webhook,
      maxBytes,
    };
    if (created.has(id)) {
      const conversation = value && { contextId, key: 'key', version: undefined, json: value };
      return (store) => store.append({ taskId: id, events, conversation, ...shared, ...more });
    }
    created.add(id);
    const first = { task: { id, contextId, status: statusOf('SUBMITTED') } };
    return (store) =>
      store.create({ id, agent: run, owner: 'alice', contextId, events: [first, ...events], ...shared });
  });
}

async function contentsOf(store, run) {
  const scope = { agent: run, owner: 'alice' };
  const tasks = TASKS.map(async (task) => [
    await store.head(run + task),
    (await store.read(run + task, { artifacts: true, historyLength: 1 }))?.task,
    await store.events(run + task, 0, 1e6),
    await store.memos(run + task),
    (await store.signals(run + task, 0)).map(({ at, ...signal }) => signal),
    await store.webhooks.list(run + task),
  ]);
  const contents = {
    tasks: await Promise.all(tasks),
    counts: await Promise.all(TASK_STATES.map((state) => store.countTasks(scope, [state]))),
    value: (await store.conversationValue({ ...scope, contextId: run }, 'key')).value,
    onHold: await store.countOnHold(run),
  };
  const due = await store.claimExpired({ agent: run, begun: false, limit: 10, ttlMs: HOUR, except: [] });
  return { ...contents, due: Object.fromEntries(due.map(({ head, input }) => [head.id, [input]])) };
}

test.skipIf(!POSTGRES)(
  'property: a batch on PostgreSQL does what its writes do one by one on SQLite',
  async () => {
    const postgres = await openStore(await newDatabase());
    const sqlite = await openStore(':memory:');
    onTestFinished(() => Promise.all([postgres.close(), sqlite.close()]));
    const outcomes = new Set();
    let runs = 0;
    await fc.assert(
      fc.asyncProperty(fc.array(anyWrite, { minLength: 10, maxLength: 40, size: 'max' }), async (writes) => {
        const run = `run-${runs++}-`;
        const calls = callsFor(run, writes);
        const expected = [];
        for (const call of calls) expected.push(await call(sqlite));
        const results = [];
        for (const batch of [calls.slice(0, 8), calls.slice(8)])
          results.push(...(await Promise.all(batch.map((call) => call(postgres)))));
        expect(results).toEqual(expected);
        expect(await contentsOf(postgres, run)).toEqual(await contentsOf(sqlite, run));
        for (const { outcome } of results) outcomes.add(outcome);
      }),
      { seed: 1, numRuns: 30 },
    );
    expect([...outcomes].sort()).toEqual(['committed', 'conflict', 'duplicate', 'full', 'refused']);
  },
);
