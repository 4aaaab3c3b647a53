import { expect } from 'vitest';
import { textOf } from '../../src/index.ts';
import { callsOn, collect, outline, stateOf, userMessage } from '../support/calls.ts';
import { TOKENS } from '../support/servers.ts';
import { webhook } from '../support/webhooks.ts';

const texts = (events) => events.map(({ artifactUpdate }) => textOf(artifactUpdate?.artifact)).join('');
const stateIn = (body) => String((body.statusUpdate ?? body.task ?? body).status?.state).toUpperCase();

/** The contract, as far as it can be seen from outside an agent that follows the interop script. */
export const CONTRACT = {
  async 'a direct Message makes no task'({ alice, via }) {
    expect((await alice.send('hi', { contextId: 'greeting' })).message).toMatchObject({
      contextId: 'greeting',
      parts: [{ text: 'Hello' }],
    });
    expect(outline(await collect(alice.stream('hi')))).toEqual(['message Hello']);
    if (via.version === '1.0')
      expect((await alice.call('ListTasks', { contextId: 'greeting' })).totalSize).toBe(0);
  },

  async 'text, files and data make the round trip'({ alice }) {
    const parts = [
      { text: 'Grüße 🌱' },
      { raw: 'AP8Q', mediaType: 'application/octet-stream' },
      { data: { seats: 3 } },
    ];
    const task = await alice.task(parts, { messageId: 'm1' });
    expect(task).toMatchObject({
      artifacts: [{ parts }],
      history: [{ messageId: 'm1', taskId: task.id, parts }],
    });
    expect([stateOf(task), await alice.get(task.id)]).toEqual(['COMPLETED', task]);
  },

  async 'a stream has the task, each chunk once, and the end'({ alice }) {
    const events = await collect(alice.stream('stream'));
    expect([outline(events)[0], texts(events), outline(events).at(-1)]).toEqual([
      'task SUBMITTED',
      'abc',
      'COMPLETED',
    ]);
    const ids = events.slice(1).map((event) => (event.statusUpdate ?? event.artifactUpdate).taskId);
    expect(new Set(ids)).toEqual(new Set([events[0].task.id]));
  },

  async 'a question is answered, under the eyes of a subscriber'({ alice }) {
    const { id, contextId, status } = await alice.task('ask');
    expect(status).toMatchObject({ state: 'TASK_STATE_INPUT_REQUIRED', message: { taskId: id, contextId } });
    const subscription = alice.subscribe(id);
    await subscription.next();
    const task = await alice.task('Oslo', { taskId: id });
    expect(task.history.map(textOf)).toEqual(['ask', 'Where?', 'Oslo']);
    expect(outline(await collect(subscription))).toEqual(['WORKING', 'artifact To Oslo', 'COMPLETED']);
    await expect(alice.send('more', { taskId: id })).rejects.toMatchObject({ code: -32004 });
    await expect(collect(alice.subscribe(id))).rejects.toMatchObject({ code: -32004 });
  },

  async 'cancel is repeatable, and gives -32002 for a finished task'({ alice }) {
    for (const { id } of [await alice.begin('hang'), await alice.task('ask')]) {
      const canceled = await alice.cancel(id);
      expect([stateOf(canceled), await alice.cancel(id)]).toEqual(['CANCELED', canceled]);
    }
    await expect(alice.cancel((await alice.task('echo')).id)).rejects.toMatchObject({ code: -32002 });
    await expect(alice.cancel('nope')).rejects.toMatchObject({ code: -32001 });
  },

  async 'a retry joins its send, and a namesake from another caller does not'({ alice, bob }) {
    const send = (calls, text) => calls.task(text, { messageId: 'order-81', contextId: 'orders' });
    const tasks = [
      ...(await Promise.all([send(alice, 'tea'), send(alice, 'tea')])),
      await send(alice, 'tea'),
    ];
    expect(new Set(tasks.map(({ id }) => id)).size).toBe(1);
    expect(textOf((await send(bob, 'coffee')).artifacts[0])).toBe('coffee');
  },

  async 'a task exists only for its owner'({ alice, bob, via }) {
    const { id, contextId } = await alice.task('ask');
    for (const attempt of [
      () => bob.get(id),
      () => bob.cancel(id),
      () => bob.send('x', { taskId: id }),
      () => collect(bob.subscribe(id)),
    ])
      await expect(attempt()).rejects.toMatchObject({ code: -32001 });
    if (via.version !== '1.0') return;
    const totals = [alice, bob].map(
      async (calls) => (await calls.call('ListTasks', { contextId })).totalSize,
    );
    expect(await Promise.all(totals)).toEqual([1, 0]);
  },

  async 'credentials are needed, for the extended card too'({ server, via, alice }) {
    const nobody = await callsOn(server, via, { bearer: 'wrong' });
    for (const attempt of [() => nobody.send('hi'), () => nobody.call('GetExtendedAgentCard')])
      await expect(attempt()).rejects.toMatchObject({ reason: 'UNAUTHENTICATED' });
    expect(Object.keys((await alice.call('GetExtendedAgentCard')).securitySchemes)).toEqual(['bearer']);
  },

  async 'webhooks hear of the task, after a failure too'({ alice }) {
    const [inline, later] = [await webhook(), await webhook((earlier) => (earlier === 0 ? 503 : 204))];
    const configuration = { taskPushNotificationConfig: { url: inline.url } };
    const { id } = (await alice.call('SendMessage', { message: userMessage('ask'), configuration })).task;
    await alice.call('CreateTaskPushNotificationConfig', { taskId: id, url: later.url });
    await alice.task('Oslo', { taskId: id });
    await expect
      .poll(() => [inline, later].map(({ accepted }) => stateIn(accepted.at(-1) ?? {})))
      .toEqual(Array(2).fill(expect.stringContaining('COMPLETED')));
    expect(stateIn(inline.accepted[0])).toContain('SUBMITTED');
  },
};

/** The cases share no task, so they run side by side. A failure names its case. */
export async function expectContract(server, via) {
  const [alice, bob] = await Promise.all(
    [TOKENS.alice, TOKENS.bob].map((bearer) => callsOn(server, via, { bearer })),
  );
  const outcomes = Object.entries(CONTRACT).map(([name, run]) =>
    run({ server, via, alice, bob }).then(
      () => [],
      (error) => `${name}: ${error.message} ${JSON.stringify(error.actual) ?? ''}`,
    ),
  );
  expect((await Promise.all(outcomes)).flat()).toEqual([]);
}
