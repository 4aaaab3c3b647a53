import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { dataOf, textOf } from '../../src/index.ts';
import { copyToPostgres } from '../../src/store/copy.ts';
import { openStore } from '../../src/store/open-store.ts';
import { callsOn, INTERFACES, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { start, TOKENS } from '../support/servers.ts';
import { newDatabase, POSTGRES, STORES } from '../support/stores.ts';

const [RPC] = INTERFACES;
const chat = { contextId: 'chat \0 🌱' };

const ACTIONS = {
  count: (task) => task.conversation.update('count', (count = 0) => count + 1),
  read: async (task) => (await task.conversation.get('count')) ?? 'nothing',
  async confirm(task) {
    const seen = await task.conversation.get('count');
    await task.conversation.set('count', 10);
    await task.ask('sure', 'Sure?');
    return [seen, await task.conversation.get('count')];
  },
  async forget({ conversation }) {
    conversation.set('count', undefined);
    return (await conversation.get('count')) ?? 'nothing';
  },
  async log(task) {
    const before = await task.conversation.list('log');
    await task.conversation.append('log', 'é'.repeat(400_000));
    await task.ask('more', 'More?');
    await task.conversation.set('log', 'A value');
    const lists = [before, await task.conversation.list('log'), await task.conversation.list('lo')];
    return lists.map((items) => items.length);
  },
  async fill({ conversation }) {
    await conversation.set('a', 'é'.repeat(300_000));
    await conversation.set('a', 'é'.repeat(400_000));
    return conversation.set('b', 'é'.repeat(200_000)).catch(({ message }) => message);
  },
};
const agent = { resumable: true, run: async (task) => ({ value: await ACTIONS[task.text](task) }) };
const result = async (calls, text, fields = chat) => dataOf(await calls.task(text, fields)).value;

describe.each(STORES)('conversation state on $name', ({ create }) => {
  test('a list grows past the limit of values, once for each append, and a replay reads what it first read', async () => {
    const calls = await callsOn(await start(agent, { store: await create() }), RPC);
    const first = await calls.task('log', chat);
    const others = await Promise.all([calls.task('log', chat), calls.task('log', chat)]);
    expect(others.map(stateOf)).toEqual(['INPUT_REQUIRED', 'INPUT_REQUIRED']);
    expect(await result(calls, 'no', { taskId: first.id })).toEqual([0, 3, 0]);
    const elsewhere = await calls.task('log', { contextId: 'other' });
    expect(await result(calls, 'no', { taskId: elsewhere.id })).toEqual([0, 1, 0]);
  });

  test("lasts across tasks and restarts, and is one caller's alone", async () => {
    const store = await create();
    const first = await start(agent, { store });
    await result(await callsOn(first, RPC), 'count');
    await first.close();
    const server = await start(agent, { store });
    const [alice, bob] = await Promise.all([
      callsOn(server, RPC),
      callsOn(server, RPC, { bearer: TOKENS.bob }),
    ]);
    expect([
      await result(alice, 'count'),
      await result(bob, 'read'),
      await result(alice, 'read', {}),
    ]).toEqual([2, 'nothing', 'nothing']);
    expect(await result(alice, 'forget')).toBe('nothing');
  });

  test('a replay reads what it first read, and does not write again', async () => {
    const calls = await callsOn(await start(agent, { store: await create() }), RPC);
    await result(calls, 'count');
    const { id } = await calls.task('confirm', chat);
    await result(calls, 'count');
    expect(await result(calls, 'yes', { taskId: id })).toEqual([1, 11]);
  });

  test('no update is lost when another replica writes between its read and its write', async () => {
    const location = await create();
    const store = await openStore(location);
    const other = await callsOn(await start(agent, { store: location }), RPC);
    let interruptions = 0;
    async function conversationValue(...given) {
      const found = await store.conversationValue(...given);
      const conversation = {
        ...chat,
        key: 'count',
        json: `${(found.value ?? 0) + 1}`,
        version: found.version,
      };
      if (interruptions++ < 2) await store.append({ taskId: waiting.id, events: [], conversation });
      return found;
    }
    const waiting = await other.task('confirm', chat);
    const calls = await callsOn(await start(agent, {}, { store: { ...store, conversationValue } }), RPC);
    expect(await result(calls, 'count')).toBe(13);
  });

  test('of writes that name one version, one is committed', async () => {
    const location = await create();
    const calls = await callsOn(await start(agent, { store: location }), RPC);
    const tasks = await Promise.all([1, 2, 3, 4].map(() => calls.task('confirm', chat)));
    const stores = await Promise.all(tasks.map(() => openStore(location)));
    const conversation = { ...chat, key: 'new', json: '1', version: undefined };
    const results = await Promise.all(
      stores.map((store, at) => store.append({ taskId: tasks[at].id, events: [], conversation })),
    );
    await Promise.all(stores.map((store) => store.close()));
    expect(results.map(({ outcome }) => outcome).sort()).toEqual([
      'committed',
      'conflict',
      'conflict',
      'conflict',
    ]);
  });

  test.each([true, false])(
    'an update happens once if its process dies at the write (committed: %s)',
    async (commits) => {
      const store = await openStore(await create());
      let hasCrashed = false;
      async function append(write) {
        if (!write.conversation || hasCrashed) return store.append(write);
        hasCrashed = true;
        if (commits) await store.append(write);
        server.services.runtime.cutOff(write.taskId);
        return { outcome: 'refused' };
      }
      const server = await start(agent, { leaseMs: 500 }, { store: { ...store, append } });
      const calls = await callsOn(server, RPC);
      expect([await result(calls, 'count'), await result(calls, 'read'), hasCrashed]).toEqual([1, 1, true]);
    },
  );

  test('has a limit for all its values together', async () => {
    const calls = await callsOn(await start(agent, { store: await create() }), RPC);
    expect(await result(calls, 'fill')).toMatch(/^With "b", .* 1200006 bytes. Its limit is 1 MiB/);
  });

  test("goes with its caller, or with the conversation's last task", async () => {
    const server = await start(agent, { store: await create() });
    const calls = await callsOn(server, RPC);
    const { store } = server.services;
    const expire = () =>
      store.deleteFinished({ agents: ['Test agent'], before: Date.now() + 1000, limit: 10 });
    await result(calls, 'count');
    const waiting = await calls.task('confirm', chat);
    await expire();
    expect(await result(calls, 'read')).toBe(10);
    await calls.cancel(waiting.id);
    await expire();
    expect(await result(calls, 'count')).toBe(1);
    await server.erase({ scheme: 'token', id: 'alice' });
    expect(await result(calls, 'read')).toBe('nothing');
  });
});

test.runIf(POSTGRES)('a copy to PostgreSQL takes the state along', async () => {
  const [file, url] = [join(tempFolder(), 'tasks.db'), await newDatabase()];
  const first = await start(agent, { store: file });
  await result(await callsOn(first, RPC), 'count');
  await first.close();
  await copyToPostgres(file, url, {});
  expect(await result(await callsOn(await start(agent, { store: url }), RPC), 'count')).toBe(2);
});

test('an async update is refused, since a promise would be stored as an empty object', async () => {
  const run = (task) => task.conversation.update('count', async () => 1).catch(({ message }) => message);
  const task = await (await callsOn(await start(run), RPC)).task('go');
  expect([stateOf(task), textOf(task.artifacts[0])]).toEqual([
    'COMPLETED',
    expect.stringContaining('not async'),
  ]);
});
