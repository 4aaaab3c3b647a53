import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { TaskFold, withLengths } from '../../src/protocol/task-fold.ts';
import { openStore } from '../../src/store/open-store.ts';
import { STORES } from '../support/stores.ts';

const scope = { agent: 'desk', owner: 'alice' };
const message = (text, role = 'ROLE_USER') => ({ messageId: `m-${text}`, role, parts: [{ text }] });
const status = (taskId, state, fields) => ({
  statusUpdate: { taskId, status: { state: `TASK_STATE_${state}`, ...fields } },
});
const chunk = (taskId, text, artifactId = 'a', append = true) => ({
  artifactUpdate: { taskId, artifact: { artifactId, parts: [{ text }] }, append },
});

function newTask(id, fields = {}) {
  const { contextId = 'c', timestamp } = fields;
  const task = {
    id,
    contextId,
    status: { state: 'TASK_STATE_SUBMITTED', timestamp },
    history: [message('go')],
  };
  return { ...scope, id, contextId, events: [{ task }], ...fields };
}

describe.each(STORES)('the $name store', ({ create }) => {
  async function open(location) {
    const store = await openStore(location ?? (await create()));
    onTestFinished(() => store.close());
    return store;
  }
  const claim = (store, fields) =>
    store.claimExpired({ agent: 'desk', begun: true, limit: 10, ttlMs: 60_000, except: [], ...fields });

  test('numbers events from 1 without gaps, however writes are batched', async () => {
    const store = await open();
    expect(await store.create(newTask('t'))).toEqual({ outcome: 'committed', seq: 1, fence: 1 });
    const results = await Promise.all(
      [1, 2, 3].map((n) => store.append({ taskId: 't', events: [chunk('t', `${n}a`), chunk('t', `${n}b`)] })),
    );
    expect(results.map(({ seq }) => seq).sort()).toEqual([3, 5, 7]);
    expect(await store.events('t', 0, 1e6)).toHaveLength(7);
    expect(await store.events('t', 7, 1e6)).toEqual([]);
    expect(await store.events('t', 2, 1)).toHaveLength(1);
    expect(await store.positions(['t', 'nope'])).toEqual([{ taskId: 't', seq: 7, fence: 1, signals: 0 }]);
  });

  test('keeps tasks, memos and sends when it is opened again', async () => {
    const location = await create();
    const first = await openStore(location);
    await first.create(newTask('t', { sendKey: 'k' }));
    await first.append({
      taskId: 't',
      events: [chunk('t', 'x')],
      memos: [
        ['b', 1],
        ['a', { n: null }],
      ],
    });
    await first.append({ taskId: 't', events: [], memos: [['b', 2]] });
    const snapshot = await first.read('t', { artifacts: true });
    await first.close();

    const second = await open(location);
    expect(await second.read('t', { artifacts: true })).toEqual(snapshot);
    expect(await second.memos('t')).toEqual([
      ['b', 2],
      ['a', { n: null }],
    ]);
    expect(await second.findSend('k')).toBe('t');
  });

  test('lets one of several writes with the same send key through', async () => {
    const store = await open();
    const results = await Promise.all(
      ['t1', 't2', 't3'].map((id) => store.create(newTask(id, { sendKey: 'k' }))),
    );
    const taskId = await store.findSend('k');
    expect(results.filter(({ outcome }) => outcome !== 'committed')).toEqual(
      Array(2).fill({ outcome: 'duplicate', taskId }),
    );
    expect(await store.append({ taskId, events: [chunk(taskId, 'x')], sendKey: 'k' })).toEqual({
      outcome: 'duplicate',
      taskId,
    });
  });

  test('refuses a write to a finished or missing task, or under an old fence', async () => {
    const store = await open();
    await store.create(newTask('t', { lease: { ttlMs: 60_000 } }));
    await store.append({ taskId: 't', fence: 1, events: [status('t', 'INPUT_REQUIRED')] });
    const refused = { outcome: 'refused' };
    expect(await store.append({ taskId: 't', fence: 1, events: [chunk('t', 'late')] })).toEqual(refused);
    await store.append({ taskId: 't', events: [status('t', 'CANCELED')] });
    expect(await store.append({ taskId: 't', events: [status('t', 'WORKING')] })).toEqual(refused);
    expect(await store.append({ taskId: 'nope', events: [chunk('nope', 'x')] })).toEqual(refused);
    expect(await store.head('t')).toMatchObject({ state: 'TASK_STATE_CANCELED', seq: 3 });
  });

  test('a bad write fails alone and leaves nothing behind', async () => {
    const store = await open();
    await store.create(newTask('t'));
    const results = await Promise.allSettled([
      store.create(newTask('u')),
      store.create(newTask('t', { sendKey: 'k' })),
      store.create(newTask('v')),
    ]);
    expect(results.map((result) => result.status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
    expect(await store.findSend('k')).toBeUndefined();
    expect(await store.countTasks(scope, ['TASK_STATE_SUBMITTED'])).toBe(3);
  });

  test('counts stay right when tasks are made, changed and deleted in one commit', async () => {
    const store = await open();
    await store.create(newTask('t'));
    await Promise.all([
      store.create(newTask('u')),
      store.append({ taskId: 't', events: [status('t', 'COMPLETED')] }),
      store.discard('t'),
      store.create(newTask('v', { owner: 'bob' })),
    ]);
    const count = (owner, state) => store.countTasks({ ...scope, owner }, [`TASK_STATE_${state}`]);
    expect(
      await Promise.all([
        count('alice', 'SUBMITTED'),
        count('alice', 'COMPLETED'),
        count('bob', 'SUBMITTED'),
      ]),
    ).toEqual([1, 0, 1]);
  });

  test('hands a lapsed lease to one claimant, and fences the old holder out', async () => {
    const store = await open();
    await store.create(newTask('lapsed', { lease: { ttlMs: 0, input: { caller: 'alice' } } }));
    await store.create(newTask('held', { lease: { ttlMs: 60_000 } }));
    await store.create(newTask('waiting', { lease: { ttlMs: 0 } }));
    await store.append({ taskId: 'waiting', events: [status('waiting', 'INPUT_REQUIRED')] });
    expect(await claim(store, { agent: 'other' })).toEqual([]);
    expect(await claim(store, { except: ['lapsed'] })).toEqual([]);

    expect((await Promise.all([claim(store), claim(store)])).flat()).toMatchObject([
      { head: { id: 'lapsed', fence: 2 }, attempts: 2, input: { caller: 'alice' } },
    ]);
    const old = { taskId: 'lapsed', fence: 1 };
    expect(await store.renew([old, { taskId: 'held', fence: 1 }], 60_000)).toEqual([old]);
    expect(await store.append({ ...old, events: [chunk('lapsed', 'x')] })).toEqual({ outcome: 'refused' });
    await store.surrender(old);
    expect(await claim(store)).toEqual([]);
    await store.surrender({ taskId: 'lapsed', fence: 2 });
    expect(await claim(store)).toMatchObject([{ attempts: 2 }]);
  });

  test('a write that is repeated under its id is made once, even if it ended the turn', async () => {
    const store = await open();
    await store.create(newTask('t'));
    const write = { taskId: 't', fence: 1, writeId: '1.1', events: [status('t', 'COMPLETED')] };
    expect([(await store.append(write)).outcome, (await store.append(write)).outcome]).toEqual([
      'committed',
      'duplicate',
    ]);
    expect((await store.append({ ...write, writeId: '1.2' })).outcome).toBe('refused');
  });

  test('gives out deferred turns once they are due, oldest first, and apart from lapsed ones', async () => {
    const store = await open();
    for (const [id, ttlMs] of [
      ['first', 0],
      ['second', 0],
      ['asleep', 60_000],
    ])
      await store.create(newTask(id, { lease: { ttlMs, deferred: true, input: id } }));
    expect([await store.dueTurns(), await claim(store)]).toMatchObject([
      [{ agent: 'desk', attempts: 0, count: 2 }],
      [],
    ]);
    expect(await claim(store, { begun: false, limit: 1 })).toMatchObject([{ input: 'first', attempts: 1 }]);
    expect(await claim(store, { begun: false })).toMatchObject([{ input: 'second' }]);
    expect(await store.countTasks(scope, ['TASK_STATE_SUBMITTED', 'TASK_STATE_WORKING'])).toBe(3);
  });

  test('a webhook is due from the write of its event until its log is delivered', async () => {
    const store = await open();
    const { webhooks } = store;
    const webhook = { id: 'w\0', version: '1.0', origin: 'o', config: 'c\0' };
    const due = () => webhooks.claimDue({ limit: 10, ttlMs: 60_000 });
    expect((await store.create(newTask('t', { webhook }))).owed).toBe(true);
    const [first, ...others] = (await Promise.all([due(), due()])).flat();
    expect([first, others]).toMatchObject([{ ...webhook, taskId: 't', deliveredSeq: 0, attempts: 0 }, []]);

    await store.append({ taskId: 't', events: [chunk('t', 'x')] });
    expect(await webhooks.record(first, { deliveredSeq: 1, ttlMs: 60_000 })).toBe(true);
    await webhooks.record(first, { error: 'no', retryInMs: 0 });
    const [second] = await due();
    expect(second).toMatchObject({ deliveredSeq: 1, attempts: 1, failingSince: expect.any(Number) });
    expect(await webhooks.record(first, { deliveredSeq: 2, ttlMs: 1 })).toBe(false);
    await webhooks.record(second, { error: 'never' });
    expect(
      (await webhooks.deliveries({ owner: 'alice', state: 'given-up', limit: 5 })).deliveries,
    ).toMatchObject([{ pendingEvents: 1, attempts: 2, lastError: 'never' }]);
    expect([await due(), (await webhooks.deliveries({ owner: 'bob', limit: 5 })).deliveries]).toEqual([
      [],
      [],
    ]);

    await webhooks.retry(first);
    expect(await webhooks.record((await due())[0], { deliveredSeq: 2, ttlMs: 0 })).toBe(false);
    await webhooks.put('t', { ...webhook, config: 'new' });
    expect([await due(), await webhooks.list('t')]).toEqual([[], [{ ...webhook, config: 'new' }]]);
    await webhooks.delete(first);
    expect(await webhooks.list('t')).toEqual([]);
  });

  test('deletes old finished tasks that owe nothing, and all of one caller', async () => {
    const store = await open();
    const timestamp = '2020-01-01T00:00:00.000Z';
    const webhook = { id: 'w', version: '1.0', origin: 'o', config: 'c' };
    for (const [id, state, fields, at] of [
      ['old', 'COMPLETED', { sendKey: 'k' }, timestamp],
      ['owing', 'FAILED', { webhook }, timestamp],
      ['new', 'COMPLETED', { owner: 'alice:north' }],
      ['waiting', 'INPUT_REQUIRED', {}, timestamp],
      ['namesake', 'COMPLETED', { owner: 'alice2' }],
    ]) {
      await store.create(newTask(id, fields));
      await store.append({ taskId: id, events: [status(id, state, { timestamp: at })], memos: [['m', 1]] });
    }
    const before = Date.parse('2021-01-01');
    const left = async () =>
      (await store.positions(['old', 'owing', 'new', 'waiting', 'namesake']))
        .map(({ taskId }) => taskId)
        .sort();
    expect(await store.deleteFinished({ agents: ['other'], before, limit: 5 })).toBe(0);
    expect(
      await store.idleSince({ agents: ['other'], states: ['TASK_STATE_INPUT_REQUIRED'], before, limit: 5 }),
    ).toEqual([]);
    expect(
      await store.idleSince({ agents: ['desk'], states: ['TASK_STATE_INPUT_REQUIRED'], before, limit: 5 }),
    ).toMatchObject([{ id: 'waiting' }]);
    expect([
      await store.deleteFinished({ agents: ['desk'], before, limit: 5 }),
      await store.findSend('k'),
    ]).toEqual([1, undefined]);
    expect(await left()).toEqual(['namesake', 'new', 'owing', 'waiting']);
    expect([await store.erase('alice', 2), await store.erase('alice', 2), await left()]).toEqual([
      2,
      1,
      ['namesake'],
    ]);
    expect([
      (await store.webhooks.deliveries({ limit: 5 })).deliveries,
      (await store.list({ ...scope, limit: 5, maxBytes: 1e6 })).total,
    ]).toEqual([[], 0]);
  });

  test('stores that open together agree on one format and one setting', async () => {
    const location = await create();
    const stores = await Promise.all([1, 2, 3, 4].map(() => open(location)));
    expect(
      new Set(await Promise.all(stores.map((store, index) => store.initSetting('token', `t${index}`)))).size,
    ).toBe(1);
  });

  test('lists one scope, in pages that split no tie and stop at a size', async () => {
    const store = await open();
    const timestamp = '2026-02-03T16:00:00.000Z';
    for (const id of ['t1', 't2', 't3']) await store.create(newTask(id, { timestamp }));
    await store.create(newTask('bobs', { owner: 'bob' }));
    await store.create(newTask('elsewhere', { agent: 'other' }));
    await store.append({ taskId: 't2', events: [status('t2', 'COMPLETED', { timestamp })] });
    const list = (fields) => store.list({ ...scope, artifacts: false, limit: 2, maxBytes: 1e6, ...fields });
    const ids = ({ tasks }) => tasks.map(({ id }) => id);

    const first = await list();
    expect([ids(first), first.total]).toEqual([['t3', 't2'], 3]);
    expect(await list({ after: first.next })).toMatchObject({ tasks: [{ id: 't1' }], next: undefined });
    expect(await list({ maxBytes: 1 })).toMatchObject({ tasks: [{ id: 't3' }], next: expect.anything() });
    expect(ids(await list({ contextId: 'c', createdBefore: 't2' }))).toEqual(['t1']);
  });

  test('keeps any text whole, in ids as in content', async () => {
    const store = await open();
    const odd = "a\0b'; DROP TABLE tasks; --\\u0000 \ud800";
    await store.create(newTask(odd, { contextId: odd, owner: odd, skill: odd, sendKey: odd }));
    await store.append({ taskId: odd, events: [chunk(odd, odd)], memos: [[odd, odd]] });
    const { head, task } = await store.read(odd, { artifacts: true });
    expect(head).toMatchObject({ id: odd, contextId: odd, owner: odd, skill: odd });
    expect(task.artifacts[0].parts).toEqual([{ text: odd }]);
    expect(await store.memos(odd)).toEqual([[odd, odd]]);
    expect(await store.head('a')).toBeUndefined();
  });

  test('property: chunks that share a row are read back as they were written, from any point', async () => {
    const store = await open();
    const text = fc.oneof(
      fc.string({ unit: 'binary', maxLength: 4 }),
      fc.constantFrom('\n', '\r"', '\\n', '\0\ud800', 'x'.repeat(2000)),
    );
    const rarely = (...values) =>
      fc.oneof({ weight: 6, arbitrary: fc.constant({}) }, fc.constantFrom(...values));
    const update = fc
      .tuple(
        text,
        rarely({ mediaType: 'text/markdown' }),
        rarely({ artifactId: 'a",' }, { artifactId: 'ab' }, { name: 'n' }),
        rarely({ append: false }, { lastChunk: true }, { lastChunk: false }, { metadata: { a: 1 } }),
      )
      .map(([text, part, artifact, fields]) => ({
        artifact: { artifactId: 'a', parts: [{ text, ...part }], ...artifact },
        append: true,
        ...fields,
      }));
    const writes = fc.array(fc.array(fc.option(update, { freq: 12 }), { maxLength: 5 }), { maxLength: 8 });
    let count = 0;
    await fc.assert(
      fc.asyncProperty(
        writes,
        fc.nat(),
        fc.array(fc.nat(), { minLength: 1 }),
        async (given, after, places) => {
          const taskId = `t${count++}`;
          const { events: log } = newTask(taskId);
          await store.create(newTask(taskId, { events: [...log] }));
          for (const write of given) {
            const events = write.map((one) =>
              one ? { artifactUpdate: { taskId, contextId: 'c', ...one } } : status(taskId, 'WORKING'),
            );
            expect((await store.append({ taskId, events })).seq).toBe(log.push(...events));
          }
          const start = after % (log.length + 1);
          expect(await store.events(taskId, start, 1e9)).toEqual(log.slice(start));
          expect(await store.events(taskId, start, 1)).toEqual(log.slice(start, start + 1));
          const seqs = places.map((place) => 1 + (place % log.length));
          expect(await store.eventsAt(taskId, seqs, 1e9)).toEqual(seqs.map((seq) => log[seq - 1]));
        },
      ),
      { seed: 1, numRuns: 80 },
    );
  });

  test('property: folding the log gives the stored task, in every view', async () => {
    const store = await open();
    const text = fc.string({ unit: 'binary', maxLength: 5 });
    const event = fc.oneof(
      fc.tuple(text, fc.constantFrom('a', 'b'), fc.boolean()).map((given) => (id) => chunk(id, ...given)),
      text.map((said) => () => ({ message: message(said) })),
      fc
        .tuple(
          fc.constantFrom('WORKING', 'INPUT_REQUIRED', 'AUTH_REQUIRED', 'COMPLETED'),
          fc.option(text, { nil: undefined }),
        )
        .map(
          ([state, said]) =>
            (id) =>
              status(id, state, said === undefined ? {} : { message: message(said, 'ROLE_AGENT') }),
        ),
    );
    let count = 0;
    const batches = fc.array(fc.array(event, { maxLength: 4 }), { maxLength: 6 });
    await fc.assert(
      fc.asyncProperty(batches, fc.option(fc.nat(4), { nil: undefined }), async (writes, historyLength) => {
        const id = `t${count++}`;
        await store.create(newTask(id));
        for (const write of writes) await store.append({ taskId: id, events: write.map((make) => make(id)) });
        const [first, ...rest] = await store.events(id, 0, 1e9);
        const fold = new TaskFold(first.task);
        for (const logged of rest) fold.apply(logged);
        const expected = withLengths(fold.task, { historyLength });

        const { head, task } = await store.read(id, { artifacts: true, historyLength });
        expect(task).toEqual(expected);
        expect(head).toMatchObject({ seq: rest.length + 1, state: expected.status.state });
        expect((await store.read(id, { artifacts: false, historyLength })).task).toEqual({
          ...expected,
          artifacts: undefined,
        });
      }),
    );
  });
});
