import { AgentCard, Task, TaskArtifactUpdateEvent } from '@a2a-js/sdk';
import { AgentEvent } from '@a2a-js/sdk/server';
import { describe, expect, test } from 'vitest';
import { fromExecutor } from '../../src/adapters/executor/index.ts';
import { textOf } from '../../src/index.ts';
import { callsOn, forever, gate, INTERFACES, stateOf, userMessage } from '../support/calls.ts';
import { callsThrough } from '../support/gateways.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

const limits = { taskBytes: 20_000 };
const filler = (length) => 'x'.repeat(length);
const TOO_LARGE = /larger than its limit of 20000 bytes \(limits.taskBytes\).*task\.file/;
const NO_ROOM = { reason: 'REQUEST_TOO_LARGE', message: expect.stringContaining('limit of 20000 bytes') };

function expectFailed(task) {
  expect(stateOf(task)).toBe('FAILED');
  expect(textOf(task.status.message)).toMatch(TOO_LARGE);
}

describe.each(STORES)('on $name', ({ create }) => {
  const open = async (agent) => {
    const server = await start(agent, { limits, store: await create() });
    return { server, ...(await callsOn(server, INTERFACES[0])) };
  };

  test('a task that writes too much fails, keeps what fitted, and stops its code', async () => {
    const stopped = gate();
    const calls = await open(async (task) => {
      task.signal.addEventListener('abort', () => stopped.open(task.signal.reason.message));
      for (let turn = 0; turn < 10; turn++) {
        await task.artifact({ parts: [{ text: 'é'.repeat(4000) }] });
        await task.step('commit', () => turn);
      }
    });
    const task = await calls.task('go');
    expectFailed(task);
    expect(task.artifacts).toHaveLength(2);
    expect(await stopped.opened).toMatch(TOO_LARGE);
  });

  test('the results of steps count, and so does the last write', async () => {
    const calls = await open(async (task) => {
      if (task.text === 'result') return filler(30_000);
      for (let turn = 0; turn < 10; turn++) await task.step('big', () => filler(5000));
    });
    expectFailed(await calls.task('steps'));
    expectFailed(await calls.task('result'));
  });

  test('a task that failed for its size can be retried once its code is mended', async () => {
    let length = 30_000;
    const calls = await open(async (task) => {
      await task.artifact({ parts: [{ text: filler(length) }] });
      return task.metadata.note;
    });
    const { task } = await calls.call('SendMessage', {
      message: userMessage('go'),
      metadata: { note: 'kept' },
    });
    expectFailed(task);
    length = 3;
    const { id } = await calls.server.retry(task.id);
    await expect.poll(async () => (await calls.get(id)).artifacts?.map(textOf)).toEqual(['xxx', 'kept']);
  });

  test('a memo that is written again counts once', async () => {
    const { server, begin } = await open(forever);
    const { id: taskId } = await begin('go');
    const write = (length) =>
      server.services.store.append({ taskId, events: [], memos: [['m', filler(length)]], maxBytes: 20_000 });
    for (let count = 0; count < 3; count++) expect((await write(15_000)).outcome).toBe('committed');
    expect((await write(20_000)).outcome).toBe('full');
  });

  test('a message or an event that does not fit is refused, and the task goes on', async () => {
    const calls = await open(async (task) => (await task.ask('more', 'More?')).text);
    await expect(calls.send(filler(20_000))).rejects.toMatchObject(NO_ROOM);
    const { id } = await calls.task(filler(12_000));
    await expect(calls.send(filler(12_000), { taskId: id })).rejects.toMatchObject(NO_ROOM);
    await expect(calls.server.notify(id, 'paid', filler(12_000))).rejects.toMatchObject(NO_ROOM);
    expect(stateOf(await calls.task('no', { taskId: id }))).toBe('COMPLETED');
    expect((await calls.call('ListTasks')).totalSize).toBe(1);
  });

  test('a task that is past the limit already can be read and canceled', async () => {
    const store = await create();
    const ask = (task) => task.ask('more', 'More?');
    const before = await start(ask, { store });
    const { id } = await (await callsOn(before, INTERFACES[0])).task(filler(50_000));
    await before.close();
    const task = await (await callsOn(await start(ask, { store, limits }), INTERFACES[0])).cancel(id);
    expect([stateOf(task), textOf(task.history[0]).length]).toEqual(['CANCELED', 50_000]);
  });
});

test.each(['snapshot', 'update'])("an executor's task fails for a large %s", async (where) => {
  const artifact = { artifactId: 'a', parts: [{ text: filler(30_000) }] };
  const executor = {
    async execute({ taskId, contextId }, bus) {
      const artifacts = where === 'snapshot' ? [artifact] : [];
      const status = { state: 'TASK_STATE_WORKING' };
      bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status, artifacts })));
      bus.publish(
        AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })),
      );
      await forever();
    },
    async cancelTask() {},
  };
  const card = AgentCard.fromJSON({ name: 'Desk', description: 'Writes.', version: '1' });
  const server = await start(fromExecutor(executor, card), { limits });
  expectFailed(await (await callsOn(server, INTERFACES[0])).task('go'));
});

test("a gateway's task fails, and it passes on no message that it cannot store", async () => {
  const upstream = await start(async (task) => {
    if (task.text === 'write') await task.artifact({ parts: [{ text: filler(30_000) }] });
    await forever();
  });
  const calls = await callsThrough(upstream, { bearer: TOKENS.alice }, { limits });
  expectFailed(await calls.task('write'));

  const { id } = await calls.begin('wait');
  await expect(calls.send(filler(20_000), { taskId: id })).rejects.toMatchObject(NO_ROOM);
  const { tasks } = await (await callsOn(upstream, INTERFACES[0])).call('ListTasks');
  expect(tasks.map(({ history }) => history.length)).toEqual([1, 1]);
});
