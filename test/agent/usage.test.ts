import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { testAgent } from '../../src/testing/index.ts';
import { callsOn, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { tasuki } from '../support/processes.ts';
import { agentWith, metric, start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

const [RPC] = INTERFACES;
const CALL = { inputTokens: 100, outputTokens: 10, model: 'small' };
const callsOf = async (server, filter) => (await server.usage(filter)).map(({ calls }) => calls);

describe.each(STORES)('usage on $name', ({ create }) => {
  test('is counted once however often it is replayed, totalled, and kept until its caller is erased', async () => {
    const store = await create();
    const server = await start(
      async (task) => {
        for (const _round of [1, 2]) {
          await task.step('think', () =>
            task.usage({ inputTokens: 5, outputTokens: undefined, totalTokens: 5 }),
          );
          await task.usage(CALL);
          await task.ask('more', 'More?');
        }
        await task.usage(CALL);
      },
      { store },
    );
    const alice = await callsOn(server, RPC);
    const { id: taskId } = await alice.task('go');
    for (const _answer of [1, 2]) await alice.task('yes', { taskId });
    await (await callsOn(server, RPC, { bearer: TOKENS.bob })).task('go');

    const names = { caller: 'alice', scheme: 'token', agent: 'Test agent' };
    expect(await server.usage({ caller: 'alice', since: '1h' })).toEqual([
      { ...names, calls: 2, inputTokens: 10, outputTokens: 0 },
      { ...names, model: 'small', calls: 3, inputTokens: 300, outputTokens: 30 },
    ]);
    expect(await server.usage({ since: new Date(Date.now() + 1000) })).toEqual([]);
    expect(await server.usage({ caller: { scheme: 'apiKey', id: 'alice' } })).toEqual([]);
    expect(
      await metric(server, 'tasuki_model_tokens_total{agent="Test agent",model="small",type="input"}'),
    ).toBe(400);
    expect((await tasuki(['usage', '--store', store, '--caller', 'bob', '--since', '30d'])).stdout).toMatch(
      /\nbob +token +Test agent +small +1 +100 +10\n$/,
    );
    await server.erase({ scheme: 'token', id: 'alice' });
    expect((await server.usage()).map(({ caller }) => caller)).toEqual(['bob', 'bob']);
  });

  test('a budget stops a task with its reason and refuses the next, for that caller alone', async () => {
    const run = async (task) => {
      for (let count = 0; count < 5; count++)
        await task.step('think', () => task.checkBudget().then(() => task.usage(CALL)));
    };
    const server = await start(run, {
      store: await create(),
      budget: { tokens: 200, callers: { bob: 1000 } },
    });
    const alice = await callsOn(server, RPC);
    const task = await alice.task('go');
    expect([stateOf(task), textOf(task.status.message)]).toEqual([
      'FAILED',
      'The caller has used its budget of 200 tokens in 1 day.',
    ]);
    await expect(alice.send('again')).rejects.toMatchObject({ reason: 'RESOURCE_EXHAUSTED' });
    expect(stateOf(await (await callsOn(server, RPC, { bearer: TOKENS.bob })).task('go'))).toBe('COMPLETED');
    expect(await callsOf(server)).toEqual([2, 5]);
  });
});

test('each attempt of a step that calls a model counts, and a replayed inner step does not', async () => {
  const retry = { attempts: 3, delayMs: 1 };
  const failFirst = ({ attempt }) => (attempt < 3 ? Promise.reject(new Error('Malformed')) : 'fine');
  const server = await start(async (task) => {
    await task.step('own', (step) => task.usage({ ...CALL, model: 'a' }).then(() => failFirst(step)), {
      retry,
    });
    async function withInner(step) {
      await task.usage(await task.step('model', () => ({ ...CALL, model: 'b' })));
      return failFirst(step);
    }
    await task.step('outer', withInner, { retry });
    async function afterRead(step) {
      await task.conversation.get('notes');
      await task.usage(await sleep(1, { ...CALL, model: 'c' }));
      return failFirst(step);
    }
    await task.step('reads', afterRead, { retry });
  });
  await (await callsOn(server, RPC)).task('go');
  expect(await callsOf(server)).toEqual([3, 1, 3]);
});

test('tokens that are reported after a cancel still count', async () => {
  const [begun, canceled] = [gate(), gate()];
  const server = await start((task) =>
    task.step('think', () => begun.open() ?? canceled.opened.then(() => task.usage(CALL))),
  );
  const calls = await callsOn(server, RPC);
  const { id } = await calls.begin('go');
  await begun.opened;
  await calls.cancel(id);
  canceled.open();
  await expect.poll(() => callsOf(server)).toEqual([1]);
});

test('a crash after a report does not count it twice', async () => {
  const agent = await testAgent(
    agentWith({
      resumable: true,
      async run(task) {
        await task.usage(await task.step('think', () => CALL));
        await task.step('act', () => {});
      },
    }),
  );
  agent.crash({ during: 'act' });
  await agent.send('go');
  expect(await callsOf(agent)).toEqual([1]);
  await agent.close();
});

test('a refusal that the code has caught is the same in a later turn', async () => {
  const run = async (task) => {
    await task.usage(CALL);
    const plan = await task.checkBudget().then(
      () => 'premium',
      () => 'basic',
    );
    await task.ask('go', 'Go?');
    return plan;
  };
  const calls = await callsOn(await start(run, { budget: { tokens: 100 } }), RPC);
  expect(textOf((await calls.task('yes', { taskId: (await calls.task('go')).id })).artifacts[0])).toBe(
    'basic',
  );
});
