import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { textOf } from '../../src/index.ts';
import { callsOn, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { metric, start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

/** A shop whose code each test changes in one way. */
function shop(effects, { charge = 'charge', price = 10, asks = true, skill = 'buy', ...members } = {}) {
  const run = async (task) => {
    await task.step(charge, () => effects.push('charge'));
    if (asks) await task.ask('pay', `Pay ${price}?`);
    return task.step('ship', () => effects.push(`ship for ${price}`) && 'shipped');
  };
  const skills = [{ id: skill, name: 'Buy', description: 'Sells.', run }];
  return { skills, run: (task) => task.step('default', () => effects.push('default')), ...members };
}

const CHANGES = [
  ['a renamed step', { charge: 'debit' }, 'step("charge")'],
  ['a changed question', { price: 1000 }, 'ask("pay")'],
  ['a renamed skill', { skill: 'purchase' }, 'skill "buy"'],
  ['a removed question', { asks: false }, 'ask("pay")'],
];

describe.each(STORES)('on $name', ({ create }) => {
  test.each([
    ['at once', false],
    ['after a hold', true],
  ])('a turn that is handed over still says what it had not said, %s', async (_when, isHeld) => {
    const [store, reached] = [await create(), gate()];
    const agentThat = (pause) => ({
      resumable: true,
      async run(task) {
        await task.step('reserve', () => 1);
        await pause();
        await task.progress('Pay at the desk');
        await task.waitFor('paid');
      },
    });
    const first = await start(
      agentThat(() => new Promise(reached.open)),
      { store },
    );
    const { id } = await (await callsOn(first, INTERFACES[0])).begin('go');
    await reached.opened;
    await first.close();
    if (isHeld) {
      const other = await start(
        { resumable: true, version: '2', run: (task) => task.step('book', () => 1) },
        { store },
      );
      await expect.poll(() => metric(other, 'tasuki_held_tasks{agent="Test agent"}')).toBe(1);
      await other.close();
    }
    const calls = await callsOn(
      await start(
        agentThat(() => {}),
        { store },
      ),
      INTERFACES[0],
    );
    await expect
      .poll(() => calls.get(id).then(({ status }) => textOf(status.message)))
      .toBe('Pay at the desk');
  });

  /** Gives a function that replaces the running server with one that has other code. */
  async function deployment() {
    const store = await create();
    let last = null;
    return async (agent, options) => {
      await last?.close();
      last = await start(agent, { store, leaseMs: 1000, ...options });
      const reported = (level) => last.logs.filter((line) => line.level === level && line.divergence);
      return { server: last, calls: await callsOn(last, INTERFACES[0]), reported };
    };
  }
  const buy = ({ calls }) => calls.task('go', { metadata: { skillId: 'buy' } });

  test.each(['a shutdown', 'a crash'])(
    'a task on hold outlasts %s while it is being tried again',
    async (how) => {
      const [deploy, effects] = [await deployment(), []];
      const { id: taskId } = await buy(await deploy(shop(effects)));
      const renamed = shop(effects, { charge: 'debit', version: '2' });
      const second = await deploy(renamed);
      await second.calls.begin('yes', { taskId });
      await expect.poll(() => metric(second.server, 'tasuki_held_tasks{agent="Test agent"}')).toBe(1);

      const { services } = (await deploy(renamed)).server;
      await expect.poll(async () => (await services.store.head(taskId)).running).toBe(true);
      if (how === 'a crash') services.runtime.cutOff(taskId);
      const { calls } = await deploy(shop(effects, { version: '2' }));
      await expect.poll(async () => stateOf(await calls.get(taskId))).toBe('COMPLETED');
      expect(effects).toEqual(['charge', 'ship for 10']);
    },
  );

  test.each(CHANGES)(
    '%s in a new version holds the task until code that fits is deployed',
    async (_what, change, named) => {
      const [deploy, effects] = [await deployment(), []];
      const { id: taskId } = await buy(await deploy(shop(effects)));
      const { server, calls, reported } = await deploy(shop(effects, { ...change, version: '2' }));
      await calls.begin('yes', { taskId });
      await expect.poll(() => metric(server, 'tasuki_held_tasks{agent="Test agent"}')).toBe(1);
      expect(reported('error')).toMatchObject([
        { taskId, divergence: expect.stringContaining(named), version: '2', lastVersion: '1.0.0' },
      ]);
      expect(await metric(server, 'tasuki_divergences_total{agent="Test agent",action="hold"}')).toBe(1);
      expect([stateOf(await calls.get(taskId)), effects]).toEqual(['WORKING', ['charge']]);

      const mended = await deploy(shop(effects, { version: '2' }));
      await expect.poll(async () => stateOf(await mended.calls.get(taskId))).toBe('COMPLETED');
      expect([effects, await metric(mended.server, 'tasuki_held_tasks{agent="Test agent"}')]).toEqual([
        ['charge', 'ship for 10'],
        0,
      ]);
    },
  );

  test.each(
    ['onQuestion', 'a generator'].flatMap((where) =>
      [{ charge: 'debit' }, { price: 1000 }, { asks: false }].map((change) => [where, change]),
    ),
  )('a change inside %s holds the task too: %o', async (where, change) => {
    const [deploy, effects] = [await deployment(), []];
    const other = await connect((await start(async (task) => (await task.ask('sure', 'Sure?')).text)).url, {
      bearer: TOKENS.bob,
    });
    const agent = (version, { charge = 'charge', price = 10, asks = true } = {}) => ({
      version,
      async run(task) {
        async function pay() {
          await task.step(charge, () => effects.push('charge'));
          return asks ? (await task.ask('pay', `Pay ${price}?`)).text : 'unasked';
        }
        async function* chunks() {
          yield await pay();
        }
        const { text } = await (where === 'onQuestion'
          ? task.delegate('other', other, 'go', { onQuestion: pay })
          : task.stream('reply', chunks()));
        await task.step('ship', () => effects.push(`ship ${text}`));
      },
    });
    const { id: taskId } = await (await deploy(agent('1'))).calls.task('go');
    const { server, calls } = await deploy(agent('2', change));
    await calls.begin('yes', { taskId });
    await expect.poll(() => metric(server, 'tasuki_held_tasks{agent="Test agent"}')).toBe(1);
    const mended = await deploy(agent('2'));
    await expect.poll(async () => stateOf(await mended.calls.get(taskId))).toBe('COMPLETED');
    expect(effects).toEqual(['charge', 'ship yes']);
  });

  test('a patch is taken only by tasks that had not passed it, and can be taken out', async () => {
    const deploy = await deployment();
    const code = (version, isNew) => ({
      version,
      async run(task) {
        const fee = (await isNew(task, 'fee')) ? await task.step('fee', () => 5) : 0;
        await task.ask('pay', `Pay ${10 + fee}?`);
        const tip = (await isNew(task, 'tip')) ? await task.step('tip', () => 1) : 0;
        await task.ask('more', 'More?');
        return `${task.startedVersion} ${fee} ${tip} ${await isNew(task, 'fee')}`;
      },
    });
    const old = await (await deploy(code('1', () => false))).calls.task('go');
    const second = await deploy(code('2', (task, name) => task.patched(name)));
    const young = await second.calls.task('go');
    for (const { id: taskId } of [old, young]) await second.calls.task('yes', { taskId });
    expect(textOf((await second.calls.task('no', { taskId: old.id })).artifacts[0])).toBe('1 0 1 false');
    const third = await deploy({ ...code('3', () => true), retiredPatches: ['fee', 'tip'] });
    expect(textOf((await third.calls.task('no', { taskId: young.id })).artifacts[0])).toBe('2 5 1 true');
    expect([...second.server.logs, ...third.server.logs].filter(({ divergence }) => divergence)).toEqual([]);
  });

  /** A patch changes the unit of a step's result, which no recorded call shows. */
  const inUnit = (version, isInCents, members) => ({
    version,
    resumable: true,
    async run(task) {
      const cents = await isInCents(task);
      const quote = await task.step('quote', () => (cents ? 10_000 : 100));
      await task.ask('go', 'Go on?');
      return `charged ${cents ? quote / 100 : quote}`;
    },
    ...members,
  });
  const before = inUnit('before', () => false);
  const withPatch = inUnit('patch', (task) => task.patched('cents'));
  const retired = inUnit('retired', () => true, { retiredPatches: ['cents'] });
  const heldCount = ({ server }) => metric(server, 'tasuki_held_tasks{agent="Test agent"}');
  const resultOf = ({ calls }, id) => calls.get(id).then(({ artifacts }) => textOf(artifacts?.[0]));

  test('a reverted patch holds a task that was cut off just after it, and records nothing of the old path', async () => {
    const [deploy, reached] = [await deployment(), gate()];
    const cutOff = inUnit('patch', (task) => task.patched('cents').then(() => new Promise(reached.open)));
    const { id: taskId } = await (await deploy(cutOff)).calls.begin('go');
    await reached.opened;
    const reverted = await deploy({ ...before, version: 'revert' });
    await expect.poll(() => heldCount(reverted)).toBe(1);
    expect(reverted.reported('error')).toMatchObject([
      { divergence: expect.stringContaining('patched("cents") was true') },
    ]);
    const { calls } = await deploy(withPatch);
    await expect.poll(async () => stateOf(await calls.get(taskId))).toBe('INPUT_REQUIRED');
    expect(textOf((await calls.task('yes', { taskId })).artifacts[0])).toBe('charged 100');
  });

  test.each([
    [withPatch, retired],
    [retired, withPatch],
  ])('a task goes from version $version to the other side of a retired patch', async (first, second) => {
    const deploy = await deployment();
    const { id: taskId } = await (await deploy(first)).calls.task('go');
    const { calls } = await deploy(second);
    expect(textOf((await calls.task('yes', { taskId })).artifacts[0])).toBe('charged 100');
  });

  test('a retired patch holds a task on its old path, until the replica that holds it stops', async () => {
    const store = await create();
    const serving = async (agent) => {
      const server = await start(agent, { store, leaseMs: 120_000 });
      return { server, calls: await callsOn(server, INTERFACES[0]) };
    };
    const askingTwice = (agent) => ({
      ...agent,
      run: async (task) => (await agent.run(task)) + (await task.ask('end', 'Anything else?')).text,
    });
    const old = await serving(askingTwice(before));
    const { id: taskId } = await old.calls.task('go');
    await old.server.close();
    const fitting = await serving(askingTwice(withPatch));
    await fitting.calls.task('yes', { taskId });
    const tooNew = await serving(askingTwice(retired));
    await tooNew.calls.begin('!', { taskId });
    await expect.poll(() => heldCount(tooNew)).toBe(1);
    await tooNew.server.close();
    await expect.poll(() => resultOf(fitting, taskId)).toBe('charged 100!');
  });

  if (create !== STORES[0].create) return;

  test.each(
    CHANGES.flatMap((change) => [
      [...change, {}],
      [...change, { version: '2', onDivergence: 'warn' }],
    ]),
  )('%s only warns: %j %s %j', async (_what, change, named, members) => {
    const deploy = await deployment();
    const { id: taskId } = await buy(await deploy(shop([])));
    const { calls, reported } = await deploy(shop([], { ...change, ...members }));
    expect(stateOf(await calls.task('yes', { taskId }))).toBe('COMPLETED');
    expect(reported('warn')).toMatchObject([{ taskId, divergence: expect.stringContaining(named) }]);
  });

  test('onDivergence holds a task of the same version, which writes nothing and can be canceled', async () => {
    const deploy = await deployment();
    const { id: taskId } = await buy(await deploy(shop([])));
    const run = async (task) => {
      await task.artifact({ name: 'new', parts: [{ text: 'new' }] });
      throw new Error('a bug');
    };
    const { calls, reported } = await deploy({
      skills: [{ id: 'buy', name: 'Buy', description: 'Sells.', run }],
      onDivergence: 'hold',
    });
    await calls.begin('yes', { taskId });
    await expect.poll(() => reported('error')).toHaveLength(1);
    const canceled = await calls.cancel(taskId);
    expect([stateOf(canceled), canceled.artifacts]).toEqual(['CANCELED', undefined]);
  });

  test('new code that fits is not held, though it is slow outside its steps and adds output', async () => {
    const deploy = await deployment();
    const code = (version) => ({
      version,
      async run(task) {
        if (version === '2') await task.artifact({ name: 'banner', parts: [{ text: 'Welcome' }] });
        await sleep(version === '2' ? 1500 : 0);
        const [seat] = await Promise.all([
          sleep(100).then(() => task.step('seat', () => '12A')),
          task.step('meal', () => 'fish'),
        ]);
        await task.ask('ok', 'Book?');
        return version === '2' ? task.step('mail', () => `Mailed ${seat}`) : seat;
      },
    });
    const { id: taskId } = await (await deploy(code('1'))).calls.task('go');
    const { calls } = await deploy(code('2'));
    expect((await calls.task('yes', { taskId })).artifacts.map(textOf)).toEqual(['Welcome', 'Mailed 12A']);
  });

  test('steps that swap places in Promise.all keep their results', async () => {
    const deploy = await deployment();
    const code = (version, names) => ({
      version,
      async run(task) {
        const results = await Promise.all(names.map((name) => task.step(name, () => `${name} ${version}`)));
        await task.ask('ok', 'Book?');
        return results.join();
      },
    });
    const { id: taskId } = await (await deploy(code('1', ['seat', 'meal']))).calls.task('go');
    const { calls } = await deploy(code('2', ['meal', 'seat']));
    expect(textOf((await calls.task('yes', { taskId })).artifacts[0])).toBe('meal 1,seat 1');
  });
});
