import { describe, expect, test } from 'vitest';
import { start } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { ask, clientOf, OPERATOR, WITH_OPERATOR } from './callers.ts';

describe.each(STORES)("an operator's search in $name", ({ create }) => {
  test('finds a task behind more than one request reads, and misses none between pages', async () => {
    const run = (task) => (task.text === 'break' ? Promise.reject(new Error('No Seats left')) : undefined);
    const server = await start(run, { ...WITH_OPERATOR, store: await create() });
    const alice = await clientOf(server, 'alice');
    const [{ task: failed }, { task: old }] = [
      await alice.send('break'),
      await alice.send([{ text: 'ＱＸ４ 100%_予約' }, { text: 'x'.repeat(40_000) }]),
    ];
    const later = Array.from({ length: 2010 }, (_, index) => {
      const status = { state: 'TASK_STATE_FAILED', timestamp: new Date(Date.now() + 60_000).toISOString() };
      const history = [
        { messageId: 'm', role: 'ROLE_USER', parts: [{ text: index % 30 ? 'other' : 'refund' }] },
      ];
      const ids = { id: `t${index}`, contextId: 'c' };
      return {
        ...ids,
        agent: 'Test agent',
        owner: 'token::bob',
        events: [{ task: { ...ids, status, history } }],
      };
    });
    await Promise.all(later.map((task) => server.services.store.create(task)));
    async function pagesFor(search) {
      const pages = [];
      for (let next = ''; next !== undefined; next = pages.at(-1).next)
        pages.push(
          await ask(
            server,
            `tasks?${new URLSearchParams({ search, ...(next && { after: next }) })}`,
            OPERATOR,
          ),
        );
      return pages.map(({ tasks }) => tasks.map(({ id }) => id));
    }

    expect(await pagesFor(failed.status.message.parts[0].text)).toEqual([[failed.id]]);
    expect(await pagesFor(old.id.slice(0, 28).toUpperCase())).toEqual([[old.id]]);
    expect(await pagesFor(old.contextId)).toEqual([[old.id]]);
    expect(await pagesFor('qx4 100%_予')).toEqual([[], [old.id]]);
    expect(await pagesFor('no seats')).toEqual([[], [failed.id]]);
    const refunds = await pagesFor('refund');
    expect([refunds.map(({ length }) => length), new Set(refunds.flat()).size]).toEqual([[50, 17], 67]);
  }, 60_000);
});
