import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { AgentCard, Artifact, Message, TaskState } from '@a2a-js/sdk';
import { AgentEvent } from '@a2a-js/sdk/server';
import { describe, expect, test, vi } from 'vitest';
import { fromExecutor } from '../../src/adapters/executor/index.ts';
import { defineAgent, textOf } from '../../src/index.ts';
import { callsOn, collect, forever, gate, INTERFACES, outline, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { start, TOKENS } from '../support/servers.ts';

const card = AgentCard.fromJSON({
  name: 'Desk',
  description: 'Books.',
  version: '1',
  supportedInterfaces: [
    { url: 'http://old.example/a2a', protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
  ],
  defaultInputModes: ['text'],
  defaultOutputModes: ['text', 'task-status'],
  skills: [{ id: 'book', name: 'Book', description: 'Books a seat.', tags: ['travel'] }],
});

const said = (text) => Message.fromJSON({ messageId: randomUUID(), role: 'ROLE_AGENT', parts: [{ text }] });
const heard = ({ userMessage }) => userMessage.parts[0].content.value;

/** The SDK's own events, as an executor publishes them. */
function publisher({ taskId, contextId, userMessage, task }, bus) {
  const statusOf = (state, text) => ({
    state: TaskState[`TASK_STATE_${state}`],
    message: text && said(text),
  });
  return {
    task: (metadata) =>
      bus.publish(
        AgentEvent.task(
          task ?? {
            id: taskId,
            contextId,
            status: statusOf('SUBMITTED'),
            history: [userMessage],
            artifacts: [],
            metadata,
          },
        ),
      ),
    status: (state, text) =>
      bus.publish(
        AgentEvent.statusUpdate({ taskId, contextId, status: statusOf(state, text), metadata: {} }),
      ),
    chunk: (text, append = false) =>
      bus.publish(
        AgentEvent.artifactUpdate({
          taskId,
          contextId,
          artifact: Artifact.fromJSON({ artifactId: 'a', parts: [{ text }] }),
          append,
          lastChunk: false,
          metadata: {},
        }),
      ),
    message: (text) => bus.publish(AgentEvent.message(said(text))),
  };
}

const agentOf = (execute, cancelTask = async () => {}) =>
  fromExecutor(
    { execute: async (context, bus) => execute(publisher(context, bus), context), cancelTask },
    card,
  );

const served = async (agent, options) => callsOn(await start(agent, options), INTERFACES[0]);

function booking(publish, context) {
  publish.task({ route: heard(context) });
  if (context.task?.status.state !== TaskState.TASK_STATE_INPUT_REQUIRED)
    return publish.status('INPUT_REQUIRED', 'When?');
  publish.status('WORKING', 'Booking');
  publish.chunk(`${context.task.metadata.route} `);
  publish.chunk(`${heard(context)} for ${context.context.user.userName}`, true);
  publish.status('COMPLETED');
}

test.each(INTERFACES)('a two-turn booking on $binding $version', async (on) => {
  const calls = await callsOn(await start(agentOf(booking)), on);
  const asked = await calls.task('Osaka');
  expect([stateOf(asked), textOf(asked.status.message)]).toEqual(['INPUT_REQUIRED', 'When?']);
  const events = await collect(calls.stream('Friday', { taskId: asked.id }));
  expect(outline(events).slice(-4)).toEqual([
    'WORKING Booking',
    'artifact Osaka',
    'append Friday for alice',
    'COMPLETED',
  ]);
});

test('it gains authentication, privacy, deduplication and a store that outlives a restart', async () => {
  const execute = vi.fn(booking);
  const store = join(await tempFolder(), 'tasks.db');
  const first = await start(agentOf(execute), { store });
  const [alice, bob, stranger] = await Promise.all(
    [TOKENS.alice, TOKENS.bob, 'wrong'].map((bearer) => callsOn(first, INTERFACES[0], { bearer })),
  );
  const { id } = await alice.task('Osaka', { messageId: 'm' });
  expect((await alice.task('Osaka', { messageId: 'm' })).id).toBe(id);
  await expect(bob.get(id)).rejects.toMatchObject({ reason: 'TASK_NOT_FOUND' });
  await expect(stranger.task('x')).rejects.toMatchObject({ reason: 'UNAUTHENTICATED' });
  expect(execute).toHaveBeenCalledOnce();
  await first.close();

  const done = await (await served(agentOf(booking), { store })).task('Friday', { taskId: id });
  expect(textOf(done.artifacts[0])).toBe('Osaka Friday for alice');
});

test('the card keeps what describes the agent, and none of its addresses', async () => {
  const { url } = await start(agentOf(booking));
  const text = await (await fetch(`${url}/.well-known/agent-card.json`)).text();
  expect(JSON.parse(text)).toMatchObject({
    name: 'Desk',
    defaultOutputModes: ['text/plain'],
    skills: [{ id: 'book' }],
  });
  expect(text).not.toContain('old.example');
});

test('memory that an executor keeps by context is not shared between callers', async () => {
  const counts = new Map();
  const server = await start(
    agentOf((publish, { contextId }) =>
      publish.message(`${counts.set(contextId, (counts.get(contextId) ?? 0) + 1).get(contextId)}`),
    ),
  );
  const heardBy = async (bearer) =>
    textOf((await (await callsOn(server, INTERFACES[0], { bearer })).send('Hi', { contextId: 'c' })).message);
  expect([await heardBy(TOKENS.alice), await heardBy(TOKENS.alice), await heardBy(TOKENS.bob)]).toEqual([
    '1',
    '2',
    '1',
  ]);
});

test('bad arguments are named', () => {
  expect(() => fromExecutor(card, card)).toThrow('first argument');
  expect(() => fromExecutor({ execute() {} }, { ...card, version: '' })).toThrow('version');
  expect(() => defineAgent({ ...agentOf(booking), run: () => 1 })).toThrow('beside an executor');
});

describe('messages', () => {
  test('a direct one leaves no task, and cancels nothing', async () => {
    const cancelTask = vi.fn();
    const calls = await served(agentOf((publish) => publish.message('Hello') ?? forever(), cancelTask));
    const { message } = await calls.send('Hi', { contextId: 'c' });
    expect([textOf(message), message.contextId, message.taskId]).toEqual(['Hello', 'c', undefined]);
    expect((await calls.call('ListTasks')).tasks).toEqual([]);
    expect(cancelTask).not.toHaveBeenCalled();
  });

  test('one in reply to an answer leaves the task waiting', async () => {
    const calls = await served(
      agentOf((publish, context) =>
        context.task ? publish.message('Which Friday?') : booking(publish, context),
      ),
    );
    const task = await calls.task('Friday', { taskId: (await calls.task('Osaka')).id });
    expect([stateOf(task), textOf(task.status.message)]).toEqual(['INPUT_REQUIRED', 'Which Friday?']);
  });

  test("referenced tasks are the caller's own", async () => {
    const server = await start(
      agentOf((publish, { referenceTasks }) => publish.status('COMPLETED', `${referenceTasks?.length}`)),
    );
    const [alice, bob] = await Promise.all(
      [TOKENS.alice, TOKENS.bob].map((bearer) => callsOn(server, INTERFACES[0], { bearer })),
    );
    const referenceTaskIds = [(await alice.task('a')).id, (await bob.task('b')).id];
    expect(textOf((await alice.task('c', { referenceTaskIds })).status.message)).toBe('1');
  });
});

test.each([
  ['throws at once', () => Promise.reject(new Error('secret')), 'Reference'],
  ['publishes an invalid event', (publish) => publish.chunk(undefined), 'Reference'],
  ['publishes nothing', () => {}, 'without finishing'],
  ['returns while working', (publish) => publish.status('WORKING'), 'without finishing'],
])('the task fails if the executor %s', async (_what, execute, reason) => {
  const task = await (await served(agentOf(execute))).task('go');
  expect(stateOf(task)).toBe('FAILED');
  expect(textOf(task.status.message)).toMatch(reason);
  expect(JSON.stringify(task)).not.toContain('secret');
});

describe('work that outlasts a pause', () => {
  test('goes on unprompted after authorization', async () => {
    const granted = gate();
    const calls = await served(
      agentOf(async (publish) => {
        publish.task();
        publish.status('AUTH_REQUIRED', 'Sign in');
        await granted.opened;
        publish.chunk('paid');
        publish.status('COMPLETED');
      }),
    );
    const waiting = await calls.task('go');
    expect(stateOf(waiting)).toBe('AUTH_REQUIRED');
    granted.open();
    await expect.poll(async () => stateOf(await calls.get(waiting.id))).toBe('COMPLETED');
    expect(textOf((await calls.get(waiting.id)).artifacts[0])).toBe('paid');
  });

  test('goes on from a callback, after execute has returned', async () => {
    const [granted, paid] = [gate(), gate()];
    const calls = await served(
      agentOf((publish) => {
        publish.status('AUTH_REQUIRED', 'Sign in');
        granted.opened.then(() => publish.status('WORKING'));
        paid.opened.then(() => publish.status('COMPLETED'));
      }),
    );
    const { id } = await calls.task('go');
    granted.open();
    await expect.poll(async () => stateOf(await calls.get(id))).toBe('WORKING');
    paid.open();
    await expect.poll(async () => stateOf(await calls.get(id))).toBe('COMPLETED');
  });

  test('publishes on its old bus once a second call has given it the answer', async () => {
    const answer = gate();
    const calls = await served(
      agentOf(async (publish, context) => {
        if (context.task) return answer.open(heard(context));
        publish.status('INPUT_REQUIRED', 'When?');
        await answer.opened.then(
          (day) => new Promise((resolve) => setImmediate(resolve, publish.chunk(day))),
        );
        publish.status('COMPLETED');
      }),
    );
    const done = await calls.task('Friday', { taskId: (await calls.task('Osaka')).id });
    expect([stateOf(done), textOf(done.artifacts[0])]).toEqual(['COMPLETED', 'Friday']);
  });
});

describe('cancel', () => {
  const working = (publish) => publish.task() ?? forever();

  test.each([
    ['working', working],
    ['waiting', booking],
  ])('of a %s task tells the executor once', async (_state, execute) => {
    const cancelTask = vi.fn(async () => {});
    const calls = await served(agentOf(execute, cancelTask));
    const { id } = await calls.begin('go');
    expect(stateOf(await calls.cancel(id))).toBe('CANCELED');
    expect(cancelTask.mock.calls.map(([taskId]) => taskId)).toEqual([id]);
  });

  test('is no failure if the executor just returns', async () => {
    const stopped = gate();
    const calls = await served(
      agentOf(
        (publish) => publish.task() ?? stopped.opened,
        async () => stopped.open(),
      ),
    );
    expect(stateOf(await calls.cancel((await calls.begin('go')).id))).toBe('CANCELED');
  });

  test('can be refused', async () => {
    const calls = await served(agentOf(working, () => Promise.reject(new Error('no'))));
    const { id } = await calls.begin('go');
    await expect(calls.cancel(id)).rejects.toMatchObject({ reason: 'TASK_NOT_CANCELABLE' });
    expect(stateOf(await calls.get(id))).toBe('WORKING');
  });

  test('comes with a timeout too', async () => {
    const cancelTask = vi.fn(async () => {});
    const calls = await served(agentOf(working, cancelTask), { turnTimeoutMs: 50, leaseMs: 1000 });
    expect(stateOf(await calls.task('go'))).toBe('FAILED');
    await expect.poll(() => cancelTask.mock.calls.length).toBe(1);
  });
});

test.each([
  [false, 'FAILED'],
  [true, 'COMPLETED'],
])('work cut off by a stop, with resumable %s, ends as %s', async (resumable, state) => {
  const store = join(await tempFolder(), 'tasks.db');
  const first = await start({ ...agentOf((publish) => publish.task() ?? forever()), resumable }, { store });
  const { id } = await (await callsOn(first, INTERFACES[0])).begin('go');
  await first.close();
  const calls = await served({ ...agentOf((publish) => publish.status('COMPLETED')), resumable }, { store });
  await expect.poll(async () => stateOf(await calls.get(id)), { timeout: 10_000 }).toBe(state);
});
