import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { callsOn, collect, forever, stateOf, userMessage } from '../support/calls.ts';
import { startRootGateway } from '../support/gateways.ts';
import { mockAgent, statusUpdate, taskIn } from '../support/mock-agent.ts';
import { start, TOKENS } from '../support/servers.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';
import {
  ALL_VERSIONS,
  clientOf,
  entriesOf,
  HEADERS,
  numbered,
  preview,
  questionsOf,
  tripPlanner,
} from './support.ts';

const OF_THE_PREVIEW =
  /generation|timeline|elicitation|messageUpdate|callerChunk|questions|protocolVersion|from the caller|"1\.1"/i;

test.each([
  ['1.0', { get: 'GetTask', subscribe: 'SubscribeToTask', hooks: 'ListTaskPushNotificationConfigs' }],
  ['0.3', { get: 'tasks/get', subscribe: 'tasks/resubscribe', hooks: 'tasks/pushNotificationConfig/list' }],
])('a peer of %s sees nothing of a task that uses all of 1.1', async (version, methods) => {
  const { server, client } = await preview(
    async (task) =>
      (await Promise.all([task.ask('day', 'Day?'), task.ask('meal', 'Meal?')]))
        .map(({ text }) => text)
        .join(),
    {},
    ALLOW_LOOPBACK,
  );
  const headers = { ...HEADERS, 'a2a-version': version };
  const rpc = (method, params) =>
    fetch(server.url, {
      method: 'POST',
      headers,
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
    });
  const hook = await webhook();
  const { task } = await client.send('Book', {
    taskPushNotificationConfig: { url: hook.url, protocolVersion: version },
  });
  const { id } = task;
  const stream = await rpc(methods.subscribe, { id });
  const live = client.live({ taskId: id });
  await live.sendChunk({ artifactId: 'notes', parts: [{ text: 'from the caller' }] });
  await live.send({ parts: [{ text: 'Fish' }], elicitationIds: [task.elicitations[1].elicitationId] });
  await live.send('Friday', { inReplyTo: task.elicitations[0].elicitationId });
  await collect(live);
  await expect.poll(() => JSON.stringify(hook.accepted.at(-1))).toMatch(/completed/i);

  const seen = [
    await stream.text(),
    await (await rpc(methods.get, { id })).text(),
    JSON.stringify(hook.accepted),
  ];
  for (const text of seen) expect(text).toContain('Friday,Fish');
  seen.push(await (await rpc(methods.hooks, { id, taskId: id })).text());
  for (const text of seen) expect(text).not.toMatch(OF_THE_PREVIEW);
  for (const path of [
    '/.well-known/agent-card.json',
    `/a2a/rest${version === '1.0' ? '/extendedAgentCard' : '/v1/card'}`,
  ]) {
    const card = await (await fetch(server.url + path, { headers })).text();
    expect([card.includes('Test agent'), card.includes('"1.1"')]).toEqual([true, false]);
  }
});

test('a request of 1.0 may hold members of 1.1, which are ignored, but has no live stream', async () => {
  const { server } = await preview(tripPlanner);
  const post = async (path, body) =>
    (
      await fetch(`${server.url}/a2a/rest${path}`, {
        method: 'POST',
        headers: { ...HEADERS, 'a2a-version': '1.0' },
        body: JSON.stringify(body),
      })
    ).json();
  const { task } = await post('/message:send', { message: userMessage('Plan') });
  const message = userMessage('Friday', { taskId: task.id, elicitationIds: ['none'] });
  const done = await post('/message:send', { message, configuration: { ifGenerationMatch: 'never' } });
  expect([stateOf(done.task), OF_THE_PREVIEW.test(JSON.stringify(done))]).toEqual(['COMPLETED', false]);
  expect((await post('/live', { message })).error.code).toBe(404);
});

describe('the gateway', () => {
  test.each(['1.0', '0.3'])(
    'gives an upstream of %s generations, a timeline and a live stream',
    async (version) => {
      const upstream = await start(tripPlanner, { versions: [version] });
      const client = await clientOf(
        await startRootGateway({ url: upstream.url, bearer: TOKENS.bob }, ALL_VERSIONS),
      );
      const live = client.live();
      await live.send('Plan');
      const events = [];
      for await (const event of live) {
        events.push(event);
        if (event.statusUpdate?.status.state !== 'TASK_STATE_INPUT_REQUIRED') continue;
        await expect(live.sendChunk({ artifactId: 'a', parts: [{ text: 'b' }] })).rejects.toThrow(
          'Only an agent with a run function',
        );
        await live.send('Friday');
      }
      expect(numbered(events).map((line) => Number.parseInt(line, 10))).toEqual(
        events.map((_, index) => index + 1),
      );
      const task = await client.getTask(live.task.id);
      expect(entriesOf(task).map((entry) => entry.replace(/^\d+ /, ''))).toEqual([
        'said Plan',
        'WORKING',
        'WORKING Looking',
        'INPUT_REQUIRED Which day?',
        'said Friday',
        'WORKING',
        'COMPLETED',
      ]);
      expect([questionsOf(task), textOf(task.artifacts[1])]).toEqual([
        ['RESOLVED Which day?'],
        'Booked for Friday',
      ]);
    },
  );

  test("numbers a change of the task's metadata, and passes on no generation of the upstream's", async () => {
    const theirs = { ...taskIn('WORKING'), metadata: { ticket: 7 }, generation: '40' };
    const mock = await mockAgent({
      SendStreamingMessage: (reply) => reply.eventsThenEnd({ task: theirs }, statusUpdate('COMPLETED')),
    });
    const calls = await callsOn(await startRootGateway({ url: mock.url }, ALL_VERSIONS), {
      binding: 'GRPC',
      version: '1.1',
    });
    const events = await collect(calls.stream('Go'));
    expect(numbered(events)).toEqual(['1 task', '2 SUBMITTED', '3 WORKING', '4 COMPLETED']);
    expect(await calls.get(events[0].task.id)).toMatchObject({ generation: '4', metadata: { ticket: 7 } });
  });

  test('passes on only one of the messages that expect the same generation', async () => {
    const upstream = await start(forever);
    const client = await clientOf(
      await startRootGateway({ url: upstream.url, bearer: TOKENS.bob }, ALL_VERSIONS),
    );
    const { task } = await client.send('Go', { returnImmediately: true });
    const options = { taskId: task.id, ifGenerationMatch: task.generation, returnImmediately: true };
    const results = await Promise.allSettled(['a', 'b', 'c'].map((text) => client.send(text, options)));
    expect(results.flatMap(({ reason }) => reason?.code ?? [])).toEqual([-32010, -32010]);
    const { tasks } = await (
      await callsOn(upstream, { binding: 'JSONRPC', version: '1.0' }, { bearer: TOKENS.bob })
    ).call('ListTasks');
    expect(tasks[0].history).toHaveLength(2);
  });
});
