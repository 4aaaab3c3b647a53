import { describe, expect, onTestFinished, test } from 'vitest';
import { fromExecutor } from '../../src/adapters/executor/index.ts';
import { connect } from '../../src/client/index.ts';
import { textOf } from '../../src/index.ts';
import { isSettled } from '../../src/protocol/task-state.ts';
import { openStore } from '../../src/store/open-store.ts';
import { deskAgent, executorAgent, remoteAgent } from '../fixtures/released/agents.js';
import { ALL_VERSIONS, entriesOf, numbered, questionsOf } from '../preview/support.ts';
import { callsOn, collect, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';
import { GRANT, OUTCOMES } from './outcomes.ts';
import { RELEASED_STORES } from './released-stores.ts';

const [RPC] = INTERFACES;
const LAST_TALK = ['done?', 'yes'];
const WARNING = "the agent's code does not fit a task's journal, and the task goes on";

const mapValues = async (object, map) =>
  Object.fromEntries(
    await Promise.all(Object.entries(object).map(async ([name, value]) => [name, await map(value, name)])),
  );

async function settled(calls, id) {
  const state = async () => (await calls.get(id, { historyLength: 0 })).status.state;
  await expect.poll(state, { interval: 50 }).toSatisfy(isSettled);
  return calls.get(id);
}

describe.each(RELEASED_STORES)(
  'a $name store of the release',
  ({ create, tasks, effects: earlierEffects }) => {
    /** Serves a copy with today's code. The steps that were cut off wait for `resume`. */
    async function upgrade({ define = deskAgent, versions } = {}) {
      const hook = await webhook();
      const store = await create(hook.url);
      const { opened, open: resume } = gate();
      const effects = [];
      const remoteWorld = { effect: (text, key) => effects.push({ text, key }), cut: () => opened };
      const remote = await start(remoteAgent(remoteWorld), { store, ...ALLOW_LOOPBACK });
      const client = await connect(remote.url, { bearer: TOKENS.alice });
      const agents = {
        executor: { agent: fromExecutor(...executorAgent) },
        gateway: { url: remote.url, bearer: TOKENS.alice },
      };
      const servers = [];
      const site = { hook, effects, resume, client, logs: () => servers.flatMap(({ logs }) => logs) };
      site.restart = async () => {
        await site.server?.close();
        const desk = define({ ...remoteWorld, remote: async () => client });
        site.server = await start(desk, { store, agents, versions, ...ALLOW_LOOPBACK });
        site.calls = await callsOn(site.server, RPC);
        servers.push(site.server);
      };
      await site.restart();
      return site;
    }

    test('opens with every task as it was', async () => {
      const store = await openStore(await create((await webhook()).url));
      onTestFinished(() => store.close());
      expect(
        await mapValues(tasks, async ({ id }) => (await store.read(id, { artifacts: true })).task),
      ).toEqual(tasks);
    });

    test.each([
      ['as they are', {}],
      ['under another version, with answers that name their questions', { version: '2', names: true }],
      ['with a restart before each reply', { restarts: true }],
    ])('its tasks finish %s', async (_how, { version, names, restarts }) => {
      const site = await upgrade({ define: (world) => deskAgent(world, version) });
      await site.server.grant(tasks['second authorization'].id, 'bank', 'early');
      site.resume();

      const talks = await mapValues(OUTCOMES, () => []);
      const allSettled = () => mapValues(OUTCOMES, (_outcome, name) => settled(site.calls, tasks[name].id));
      async function reply({ id: taskId, status: { state, message } }, name) {
        const [, text] = OUTCOMES[name].talk?.[talks[name].length] ?? LAST_TALK;
        if (!state.endsWith('_REQUIRED')) return;
        talks[name].push([textOf(message), text]);
        if (text === GRANT) await site.server.grant(taskId, 'bank', 'approved');
        else await site.calls.send(text, { taskId, metadata: names && { inReplyTo: message.messageId } });
      }
      let latest = await allSettled();
      for (let round = 0; round < 3; round++) {
        if (restarts) await site.restart();
        await mapValues(latest, reply);
        latest = await allSettled();
      }

      const oldKeys = new Set(earlierEffects.map(({ key }) => key));
      const effectsOf = (name) =>
        site.effects
          .filter(({ text }) => text.startsWith(`${name}/`))
          .map(({ text, key }) => text.slice(name.length + 1) + (oldKeys.has(key) ? ' again' : ''));
      const logs = site.logs();
      for (const [name, { talk = [], effects = [], artifacts = [], result, warns = false }] of Object.entries(
        OUTCOMES,
      )) {
        const task = latest[name];
        expect
          .soft(
            {
              state: stateOf(task),
              talk: talks[name],
              effects: effectsOf(name),
              artifacts: task.artifacts?.map((artifact) => `${artifact.name}: ${textOf(artifact)}`),
              warns: logs.some(({ taskId, msg }) => taskId === task.id && msg === WARNING),
            },
            name,
          )
          .toEqual({
            state: 'COMPLETED',
            talk: [...talk, LAST_TALK],
            effects,
            artifacts: [...artifacts, `result: ${result}`],
            warns,
          });
      }
      expect(site.effects.filter(({ text }) => text.endsWith('/begin'))).toEqual([]);
      expect(new Set(site.effects.map(({ key }) => key)).size).toBe(site.effects.length);
      expect(logs.filter(({ level }) => level === 'error')).toEqual([]);
    });

    test('its gateway task, executor task and webhook go on, and a cancel reaches a delegate', async () => {
      const { server, calls, client, hook } = await upgrade();
      const [gateway, executor] = await Promise.all(
        ['gateway', 'executor'].map((name) => callsOn({ url: `${server.url}/agents/${name}` }, RPC)),
      );
      const answering = ({ id, status }) => ({
        taskId: id,
        metadata: { inReplyTo: status.message.messageId },
      });
      const second = await gateway.task('economy', answering(tasks.gateway));
      expect((await gateway.task('two', answering(second))).artifacts.map(textOf)).toEqual(['economy two']);
      expect(textOf((await executor.task('Oslo', answering(tasks.executor))).status.message)).toBe(
        'Booked Oslo',
      );

      await calls.task('Oslo', answering(tasks.webhook));
      await expect
        .poll(() => hook.accepted.map(({ task, statusUpdate }) => stateOf(task ?? statusUpdate)))
        .toEqual(['SUBMITTED', 'WORKING', 'INPUT_REQUIRED', 'WORKING', 'INPUT_REQUIRED']);

      await calls.cancel(tasks['canceled delegate'].id);
      const canceled = async () =>
        (await client.listTasks({ status: 'TASK_STATE_CANCELED' })).tasks.map(({ history }) =>
          textOf(history[0]),
        );
      await expect.poll(canceled).toEqual(['ask for canceled delegate']);
    });

    test('its tasks have a generation and a timeline in 1.1, which go on with the next event', async () => {
      const { server } = await upgrade(ALL_VERSIONS);
      const calls = await callsOn(server, { ...RPC, version: '1.1' });
      const waiting = Object.keys(OUTCOMES).filter((name) => stateOf(tasks[name]) === 'INPUT_REQUIRED');
      expect(waiting.length).toBeGreaterThan(10);
      for (const name of waiting) {
        const { id, history, status } = tasks[name];
        const { generation, timeline } = await calls.get(id);
        const said = timeline.flatMap((entry) => entry.message ?? []);
        expect(said, name).toEqual(history.filter(({ role }) => role === 'ROLE_USER'));
        expect([timeline[0].generation, timeline.at(-1)], name).toMatchObject(['1', { generation, status }]);
      }

      const task = await calls.get(tasks['later question'].id);
      expect([entriesOf(task), questionsOf(task)]).toEqual([
        [
          '1 said later question',
          '2 WORKING',
          '3 INPUT_REQUIRED city?',
          '4 said Oslo',
          '5 WORKING',
          '6 INPUT_REQUIRED city?',
        ],
        ['RESOLVED city?', 'BLOCKED city?'],
      ]);
      const events = await collect(calls.stream('Lisbon', { taskId: task.id }));
      expect(numbered(events)).toEqual(['8 task', '9 INPUT_REQUIRED city?']);
    });

    test('a late answer or grant is refused', async () => {
      const { server, calls } = await upgrade();
      const { id, history } = tasks['later question'];
      const late = calls.send('Oslo', { taskId: id, metadata: { inReplyTo: history[1].messageId } });
      await expect(late).rejects.toThrow('is no longer open');
      await expect(server.grant(tasks['granted before'].id, 'bank')).rejects.toThrow('not waiting');
      for (const task of [tasks['later question'], tasks['granted before']])
        expect(await calls.get(task.id)).toEqual(task);
    });

    test("a new step does not get the result of an old stream's step with its name", async () => {
      async function run(task) {
        if (task.text !== 'second city') return;
        await task.step('begin', () => {});
        await task.ask('city', 'city?');
        await task.stream('reply', []);
        const { text } = await task.ask('city', 'city?');
        return task.step('book', () => text);
      }
      const site = await upgrade({ define: (world) => ({ ...deskAgent(world), run }) });
      const { artifacts } = await site.calls.task('Lisbon', { taskId: tasks['second city'].id });
      expect(artifacts.map(textOf)).toEqual(['Booked Oslo', 'Lisbon']);
    });

    test('code that no longer fits one of its tasks warns, and does not hold it', async () => {
      const run = async (task) =>
        task.text === 'question' ? (await task.ask('city', 'Where to?')).text : 'other';
      const site = await upgrade({ define: (world) => ({ ...deskAgent(world, '2'), run }) });
      const { id } = tasks.question;
      expect((await site.calls.task('Oslo', { taskId: id })).artifacts.map(textOf)).toEqual(['Oslo']);
      expect(site.logs().filter(({ taskId }) => taskId === id)).toMatchObject([
        { msg: WARNING, divergence: expect.stringContaining('step("hold")') },
      ]);
    });
  },
);
