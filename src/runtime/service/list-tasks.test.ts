import { expect, test } from 'vitest';
import { listTasks } from './list-tasks.ts';

test('a task whose inline files would make its page too large to read is listed with its latest messages', async () => {
  const raw = 'A'.repeat(14 * 1024 * 1024);
  const history = ['1', '2', '3', '4', '5'].map((messageId) => ({ messageId, parts: [{ raw }] }));
  const store = { list: async () => ({ tasks: [{ history }, { history: history.slice(0, 1) }], total: 2 }) };
  const { tasks } = await listTasks(store, { agent: 'a', owner: 'o' }, {});
  expect(tasks.map((task) => task.history.map(({ messageId }) => messageId).join())).toEqual(['3,4,5', '1']);
});
