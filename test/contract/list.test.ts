import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { callsOn, INTERFACES } from '../support/calls.ts';
import { start } from '../support/servers.ts';

describe.each(INTERFACES.filter(({ version }) => version === '1.0'))('listing over $binding', (via) => {
  async function withTasks() {
    const calls = await callsOn(
      await start((task) => (task.text === 'ask' ? task.ask('q', '?') : 'done')),
      via,
    );
    const tasks = [];
    for (const [text, contextId] of [
      ['go', 'a'],
      ['ask', 'a'],
      ['go', 'b'],
      ['go', 'a'],
      ['ask', 'b'],
    ]) {
      tasks.push(await calls.task(text, { contextId }));
      await sleep(2);
    }
    const list = (filter) => calls.call('ListTasks', filter);
    const indexes = (page) => page.tasks.map(({ id }) => tasks.findIndex((task) => task.id === id));
    return { tasks, list, indexes };
  }

  test('pages give every task once, latest first', async () => {
    const { list, indexes } = await withTasks();
    const pages = [await list({ pageSize: 2 })];
    while (pages.at(-1).nextPageToken)
      pages.push(await list({ pageSize: 2, pageToken: pages.at(-1).nextPageToken }));
    expect(pages.map(indexes)).toEqual([[4, 3], [2, 1], [0]]);
    expect(pages.map(({ totalSize }) => totalSize)).toEqual([5, 5, 5]);
  });

  test('filters narrow the list and its total', async () => {
    const { tasks, list, indexes } = await withTasks();
    for (const [filter, expected] of [
      [{ contextId: 'a' }, [3, 1, 0]],
      [{ status: 'TASK_STATE_INPUT_REQUIRED' }, [4, 1]],
      [{ contextId: 'a', status: 'TASK_STATE_COMPLETED' }, [3, 0]],
      [{ statusTimestampAfter: tasks[3].status.timestamp }, [4, 3]],
      [{ contextId: 'none' }, []],
    ]) {
      const page = await list(filter);
      expect([indexes(page), page.totalSize]).toEqual([expected, expected.length]);
    }
  });

  test('artifacts come only when asked for, and history as long as asked for', async () => {
    const { tasks, list } = await withTasks();
    expect((await list({})).tasks.filter((task) => task.artifacts)).toEqual([]);
    expect((await list({ includeArtifacts: true })).tasks[1]).toEqual(tasks[3]);
    expect((await list({ historyLength: 1 })).tasks[0].history).toEqual(tasks[4].history.slice(1));
    expect((await list({ historyLength: 0 })).tasks[0]).not.toHaveProperty('history');
  });

  test.each([{ pageSize: 101 }, { pageSize: -1 }, { pageToken: 'junk' }, { historyLength: -1 }])(
    '%o is refused',
    async (filter) => {
      const calls = await callsOn(await start(() => 'done'), via);
      await expect(calls.call('ListTasks', filter)).rejects.toMatchObject({
        code: -32602,
        message: expect.stringContaining(Object.keys(filter)[0]),
      });
    },
  );
});
