import { getEventListeners } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { connect, textOf } from '../../src/client/index.ts';
import { collect, forever, gate, outline, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { chunk, mockAgent, statusUpdate, taskIn } from '../support/mock-agent.ts';
import { freePort } from '../support/postgres.js';
import { start, TOKENS } from '../support/servers.ts';

async function clientOf(methods, options, cardFields) {
  const mock = await mockAgent(methods, cardFields);
  return { mock, agent: await connect(mock.url, options) };
}

const working = { task: taskIn('WORKING') };

test.each(['eventsThenEnd', 'eventsThenCut'])(
  'after %s it subscribes again, and gives each chunk once',
  async (ending) => {
    const { agent, mock } = await clientOf({
      SendStreamingMessage: (reply) => reply[ending](working, chunk('a')),
      SubscribeToTask: (reply) =>
        reply.eventsThenEnd(
          { task: taskIn('WORKING', 'a', 'b') },
          chunk('c', true),
          statusUpdate('COMPLETED'),
        ),
    });
    const stream = agent.stream('go');
    expect(outline(await collect(stream))).toEqual([
      'task WORKING',
      'artifact a',
      'append b',
      'append c',
      'COMPLETED',
    ]);
    expect(textOf(stream.task.artifacts[0])).toBe('abc');
    expect(mock.calls).toEqual(['SendStreamingMessage', 'SubscribeToTask']);
  },
);

test.each(['error', 'errorEvent'])(
  'a subscription refused by %s falls back to GetTask, or surfaces if it was asked for',
  async (form) => {
    const { agent } = await clientOf({
      SendStreamingMessage: (reply) => reply.eventsThenEnd(working),
      SubscribeToTask: (reply) => reply[form](-32004),
      GetTask: (reply) => reply.result(taskIn('FAILED', 'a')),
    });
    expect(outline(await collect(agent.stream('go')))).toEqual(['task WORKING', 'artifact a', 'FAILED']);
    await expect(collect(agent.subscribe('t'))).rejects.toMatchObject({ reason: 'UNSUPPORTED_OPERATION' });
  },
);

test('it polls an agent that cannot stream', async () => {
  const polls = [taskIn('WORKING'), taskIn('WORKING', 'a'), taskIn('COMPLETED', 'a', 'b')];
  const { agent, mock } = await clientOf(
    {
      SendMessage: (reply) => reply.result(working),
      GetTask: (reply, earlier) => reply.result(polls[earlier]),
    },
    {},
    { capabilities: {} },
  );
  expect(outline(await collect(agent.stream('go')))).toEqual([
    'task WORKING',
    'artifact a',
    'append b',
    'COMPLETED',
  ]);
  expect(mock.requests[1].body.params.configuration.returnImmediately).toBe(true);
});

test('a blocking send that returns early is followed, and an unknown state is not an end', async () => {
  const { agent } = await clientOf({
    SendMessage: (reply) => reply.result({ task: { id: 't', status: { state: 42 }, generation: '4' } }),
    SubscribeToTask: (reply) => reply.eventsThenEnd(working, chunk('a'), statusUpdate('COMPLETED')),
  });
  expect((await agent.send('go', { returnImmediately: true })).task).toEqual({
    id: 't',
    status: { state: 42 },
  });
  expect((await agent.send('go')).task).toEqual(taskIn('COMPLETED', 'a'));
});

test('a snapshot without artifacts takes no chunk back', async () => {
  const { agent } = await clientOf({
    SendStreamingMessage: (reply) =>
      reply.eventsThenEnd(working, chunk('red'), working, chunk(' fox', true), { task: taskIn('COMPLETED') }),
  });
  const stream = agent.stream('go');
  await collect(stream);
  expect(stream.task).toEqual(taskIn('COMPLETED', 'red', ' fox'));
});

test.each([
  ['goes on', (reply) => reply.eventsThenEnd({ task: taskIn('INPUT_REQUIRED') }, statusUpdate('COMPLETED'))],
  ['ends', (reply) => reply.eventsThenEnd({ task: taskIn('INPUT_REQUIRED') })],
])(
  'an answer does not stop at the snapshot of its own question when the stream %s',
  async (_how, SendStreamingMessage) => {
    const { agent } = await clientOf({
      SendStreamingMessage,
      SubscribeToTask: (reply) => reply.eventsThenEnd({ task: taskIn('COMPLETED') }),
    });
    expect(outline(await collect(agent.stream('yes', { taskId: 't' })))).toEqual([
      'task INPUT_REQUIRED',
      'COMPLETED',
    ]);
  },
);

test('it reads on through AUTH_REQUIRED, and accepts a close there', async () => {
  const more = [[statusUpdate('COMPLETED')], []];
  const { agent } = await clientOf({
    SendStreamingMessage: (reply, earlier) =>
      reply.eventsThenEnd(working, statusUpdate('AUTH_REQUIRED'), ...more[earlier]),
  });
  expect(outline(await collect(agent.stream('go'))).at(-1)).toBe('COMPLETED');
  expect(outline(await collect(agent.stream('go'))).at(-1)).toBe('AUTH_REQUIRED');
});

test('a send whose fate is unknown is an error, and is not repeated', async () => {
  const { agent, mock } = await clientOf({
    SendMessage: ({ response }) => response.destroy(),
    SendStreamingMessage: (reply) => reply.eventsThenEnd(),
  });
  await expect(agent.send('go')).rejects.toMatchObject({ reason: 'CONNECTION_LOST' });
  await expect(collect(agent.stream('go'))).rejects.toMatchObject({ reason: 'CONNECTION_LOST' });
  expect(mock.calls).toEqual(['SendMessage', 'SendStreamingMessage']);
});

test('an agent that stays away ends the stream with an error that names the task', async () => {
  const { agent, mock } = await clientOf(
    { SendStreamingMessage: (reply) => reply.events(working).then(() => mock.close()) },
    { reconnectTimeoutMs: 100 },
  );
  await expect(collect(agent.stream('go'))).rejects.toMatchObject({
    reason: 'CONNECTION_LOST',
    message: expect.stringContaining('task t'),
  });
});

test('silence times out a call and a stream, but not a blocking send', async () => {
  const { agent } = await clientOf(
    {
      GetTask: () => {},
      SendMessage: (reply) => sleep(600).then(() => reply.result({ task: taskIn('COMPLETED') })),
      SendStreamingMessage: (reply) => reply.events(working),
      SubscribeToTask: (reply) => reply.eventsThenEnd({ task: taskIn('COMPLETED') }),
    },
    { idleTimeoutMs: 300 },
  );
  await expect(agent.getTask('t')).rejects.toMatchObject({ reason: 'TIMEOUT' });
  expect(stateOf((await agent.send('go')).task)).toBe('COMPLETED');
  expect(outline(await collect(agent.stream('go')))).toEqual(['task WORKING', 'COMPLETED']);
});

test('an abort rejects with its reason, and a signal collects no listeners', async () => {
  const { url } = await start((task) => (task.text === 'quick' ? 'ok' : new Promise(() => {})));
  const controller = new AbortController();
  const { signal } = controller;
  const agent = await connect(url, { bearer: TOKENS.alice, signal });
  await agent.send('quick', { signal });
  await collect(agent.stream('quick', { signal }));
  expect(getEventListeners(signal, 'abort')).toEqual([]);

  const events = agent.stream('slow', { signal })[Symbol.asyncIterator]();
  const { id } = (await events.next()).value.task;
  const waits = Promise.allSettled([
    agent.send('slow', { signal }),
    agent.wait(id, { signal }),
    collect(events),
  ]);
  const reason = new Error('Enough');
  controller.abort(reason);
  expect(await waits).toEqual(Array(3).fill({ status: 'rejected', reason }));
});

test('an answer that is malformed or too long is named as such', async () => {
  const answers = [
    ({ response }) => response.end('<html>'),
    (reply) => reply.result({ id: 't' }),
    (reply) => reply.result(taskIn('WORKING', 'x'.repeat(2000))),
    (reply) => reply.response.end('['.repeat(600)),
  ];
  const { agent } = await clientOf(
    { GetTask: (reply, earlier) => answers[earlier](reply) },
    { maxResponseLength: 1000 },
  );
  for (const words of ['is not JSON', 'status: is required', 'limit of 1000', 'limit of 512']) {
    await expect(agent.getTask('t')).rejects.toMatchObject({
      reason: 'INVALID_AGENT_RESPONSE',
      message: expect.stringContaining(words),
    });
  }
});

test('a blocking send follows its task through a restart of the server', async () => {
  const [store, port] = [join(tempFolder(), 'tasks.db'), await freePort()];
  const begun = gate();
  const first = await start(
    { resumable: true, run: () => Promise.all([begun.open(), forever()]) },
    { store, port },
  );
  const sent = (await connect(first.url, { bearer: TOKENS.alice })).send('go');
  await begun.opened;
  await first.close();
  await start({ resumable: true, run: () => 'resumed' }, { store, port, leaseMs: 200 });
  expect(textOf((await sent).task.artifacts[0])).toBe('resumed');
});

test('an unknown option is refused, and a failed send names its message', async () => {
  const { agent, mock } = await clientOf({ SendMessage: ({ response }) => response.destroy() });
  await expect(connect(mock.url, { token: 'x' })).rejects.toThrow('Unknown option "token"');
  await expect(connect(mock.url, { headers: { 'X Team': 'a' } })).rejects.toThrow('X Team');
  await expect(connect(mock.url, { headers: { 'X-Team': 'a\r\nb' } })).rejects.toThrow(
    'cannot be sent in a header',
  );
  await expect(agent.send('x', { task: 't' })).rejects.toThrow('Unknown option "task"');
  const { messageId } = await agent.send('x').catch((error) => error);
  expect(messageId).toBe(mock.requests.at(-1).body.params.message.messageId);
});
