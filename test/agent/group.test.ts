import { AsyncLocalStorage } from 'node:async_hooks';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { dataOf, textOf } from '../../src/index.ts';
import { callsOn, INTERFACES, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { start } from '../support/servers.ts';

const [RPC] = INTERFACES;

test('a group runs from its top until it has ended, and never afterwards', async () => {
  const keys = [];
  let steps = 0;
  const server = await start(async (task) => {
    const result = await task.group('ship', async ({ key }) => {
      keys.push(key);
      await task.step('reserve', () => ++steps);
      return (await task.ask('where', 'Where?')).text;
    });
    await task.ask('more', 'More?');
    return result;
  });
  const calls = await callsOn(server, RPC);
  const { id } = await calls.task('Go');
  await calls.task('Oslo', { taskId: id });
  expect(textOf((await calls.task('no', { taskId: id })).artifacts[0])).toBe('Oslo');
  expect([keys.length, new Set(keys).size, steps]).toEqual([2, 1, 1]);
});

test.each([
  [true, 'COMPLETED'],
  [false, 'WORKING'],
])('a new version that leaves out a group with optional: %s is %s', async (optional, state) => {
  const store = join(tempFolder(), 'tasks.db');
  const ask = async (task) => (await task.ask('sure', 'Sure?')).text;
  const before = await start((task) => task.group('old', () => 1, { optional }).then(() => ask(task)), {
    store,
  });
  const { id } = await (await callsOn(before, RPC)).task('Go');
  await before.close();

  const after = await start({ version: '2.0.0', run: ask }, { store });
  const calls = await callsOn(after, RPC);
  await calls.begin('yes', { taskId: id });
  await expect.poll(() => after.logs.some(({ msg }) => msg.includes('on hold'))).toBe(!optional);
  await expect.poll(async () => stateOf(await calls.get(id))).toBe(state);
});

test('a stream can restart, and later turns get its last text and what it returned', async () => {
  async function* chunks() {
    yield* ['A ', 'draft', { restart: true }, 'The ', 'text'];
    return { words: 2 };
  }
  const server = await start(async (task) => {
    const { text, value } = await task.stream('answer', chunks(), { join: true });
    await task.ask('more', 'More?');
    return { text, value };
  });
  const calls = await callsOn(server, RPC);
  const task = await calls.task('no', { taskId: (await calls.task('Go')).id });
  expect(task.artifacts[0].parts).toEqual([{ text: 'The text' }]);
  expect(dataOf(task)).toEqual({ text: 'The text', value: { words: 2 } });
});

test('a turn does not inherit the async context of the code that set it off', async () => {
  const context = new AsyncLocalStorage();
  const seen = [];
  const server = await start(async (task) => {
    seen.push(context.getStore());
    await context.run('an earlier turn', () => task.sleep('nap', 20));
  });
  await context.run('a tool', () => server.send('Go', { as: 'alice' }));
  await expect.poll(() => seen).toEqual([undefined, undefined]);
});
