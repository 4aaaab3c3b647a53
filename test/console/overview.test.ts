import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ownerOf } from '../../src/protocol/service.ts';
import { openStore } from '../../src/store/open-store.ts';
import { STORES } from '../support/stores.ts';

// Each name also stands where it must not be taken for a caller's id.
const OWNERS = [
  [{ scheme: 'token', id: 'al' }],
  [{ scheme: 'token', id: 'alice' }],
  [{ scheme: 'jwt', issuer: 'https://a', id: 'al' }, 'north'],
  [{ scheme: 'jwt', issuer: 'al', id: 'a:l%\0' }, 'al'],
];
const STATES = ['TASK_STATE_COMPLETED', 'TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_WORKING'];

function newTask({
  id,
  agent = 'desk',
  owner = OWNERS[0],
  state = STATES[0],
  at = 1,
  contextId = 'c',
  text = 'go',
}) {
  const history = [{ messageId: 'm', role: 'ROLE_USER', parts: [{ text }] }];
  const task = { id, contextId, status: { state, timestamp: new Date(at).toISOString() }, history };
  return { id, agent, owner: ownerOf(...owner), contextId, events: [{ task }] };
}

describe.each(STORES)("the $name store's overview", ({ create }) => {
  async function storeWith(tasks) {
    const store = await openStore(await create());
    onTestFinished(() => store.close());
    await Promise.all(tasks.map((task) => store.create(newTask(task))));
    return store;
  }

  test('pages through the tasks of every owner in order, under any filter', async () => {
    const shape = fc.record({
      agent: fc.constantFrom('desk', 'billing'),
      owner: fc.constantFrom(...OWNERS),
      state: fc.constantFrom(...STATES),
      at: fc.integer({ min: -12, max: 12 }),
      contextId: fc.constantFrom('c', 'd', 't7'),
    });
    const tasks = fc.sample(shape, 80).map((task, index) => ({ ...task, id: `t${index}` }));
    const store = await storeWith(tasks);
    const filters = fc.record(
      {
        agent: fc.constantFrom('desk', 'nobody'),
        callerId: fc.constantFrom('al', 'alice', 'a:l%\0', 'north'),
        state: fc.constantFrom(...STATES),
        id: fc.constantFrom('c', 't3', 't7'),
        limit: fc.integer({ min: 1, max: 9 }),
      },
      { requiredKeys: ['limit'] },
    );
    const property = fc.asyncProperty(filters, async (filter) => {
      const { agent, callerId, state, id } = filter;
      const inScope = tasks.filter(
        (task) => (!agent || task.agent === agent) && (!callerId || task.owner[0].id === callerId),
      );
      const wanted = inScope
        .filter(
          (task) => (!state || task.state === state) && (!id || task.id === id || task.contextId === id),
        )
        .sort((a, b) => b.at - a.at || (a.id < b.id ? 1 : -1));
      const pages = [await store.overview(filter)];
      while (pages.at(-1).next) pages.push(await store.overview({ ...filter, after: pages.at(-1).next }));

      expect(pages.flatMap((page) => page.tasks.map((task) => task.id))).toEqual(
        wanted.map((task) => task.id),
      );
      expect(pages).toHaveLength(Math.ceil(wanted.length / filter.limit) || 1);
      const counts = STATES.map((state) => ({
        state,
        count: inScope.filter((task) => task.state === state).length,
      }));
      expect(pages[0].counts).toEqual(counts.filter(({ count }) => count > 0));
    });
    await fc.assert(property, { numRuns: 60 });
  });

  test('gives the opening snapshot, unless it is large', async () => {
    const store = await storeWith([
      { id: 'small', at: 2, text: '予約\0' },
      { id: 'large', text: 'x'.repeat(40_000) },
    ]);
    expect((await store.overview({ limit: 5 })).tasks).toMatchObject([
      { id: 'small', statusAt: 2, opening: { history: [{ parts: [{ text: '予約\0' }] }] } },
      { id: 'large', opening: undefined },
    ]);
  });
});
