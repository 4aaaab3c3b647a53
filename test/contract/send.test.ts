import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { callsOn, collect, gate, INTERFACES, outline, stateOf, userMessage } from '../support/calls.ts';
import { start } from '../support/servers.ts';

describe.each(INTERFACES)('sending over $binding $version', (via) => {
  const agent = async (members, options) => callsOn(await start(members, options), via);

  test('a send blocks until the task is complete, and a returned string is its artifact', async () => {
    const calls = await agent((task) => `You said ${task.text}`);
    const task = await calls.task('tea', { messageId: 'm1' });
    expect(task).toEqual({
      id: expect.stringMatching(/^[\da-f]{8}-[\da-f]{4}-7/),
      contextId: expect.any(String),
      status: { state: 'TASK_STATE_COMPLETED', timestamp: expect.stringMatching(/^\d{4}-.*\.\d{3}Z$/) },
      artifacts: [{ artifactId: expect.any(String), name: 'result', parts: [{ text: 'You said tea' }] }],
      history: [
        {
          messageId: 'm1',
          role: 'ROLE_USER',
          parts: [{ text: 'tea' }],
          taskId: task.id,
          contextId: task.contextId,
        },
      ],
    });
    expect(await calls.get(task.id)).toEqual(task);
  });

  test('returnImmediately gives the running task', async () => {
    const { opened, open } = gate();
    const calls = await agent(() => opened);
    const task = await calls.begin('go');
    expect(stateOf(task)).toBe('WORKING');
    open('done');
    await expect.poll(async () => stateOf(await calls.get(task.id))).toBe('COMPLETED');
  });

  test('every kind of part makes the round trip', async () => {
    const calls = await agent({
      inputModes: ['*/*'],
      run: (task) => task.artifact({ parts: task.message.parts }),
    });
    const parts = [
      { text: '' },
      { text: 'Grüße 🌱 \0 \u2028', metadata: { snake_case: { a_b: [1, null] } } },
      { raw: 'AP8Q', filename: 'a.bin', mediaType: 'application/octet-stream' },
      { url: 'https://files.example/a.png', mediaType: 'image/png' },
      { data: null },
      { data: false },
      { data: [4, 5] },
      { data: { seats: 3, message_id: 'kept' } },
    ];
    const task = await calls.task(parts);
    expect(task.artifacts[0].parts).toEqual(parts);
    expect((await calls.get(task.id)).history[0].parts).toEqual(parts);
  });

  test('a part of 150 KB and an event of 2 MB pass', async () => {
    const calls = await agent((task) => task.text.repeat(14));
    const events = await collect(calls.stream('x'.repeat(150_000)));
    expect(textOf(events[2].artifactUpdate.artifact)).toHaveLength(2_100_000);
  });

  test('reply answers with a Message and makes no task, and undefined goes on to run', async () => {
    const calls = await agent({
      reply: ({ text, caller }) => (text === 'hi' ? `Hi ${caller.id}` : undefined),
      run: () => 'ran',
    });
    expect((await calls.send('hi', { contextId: 'c1' })).message).toEqual({
      messageId: expect.any(String),
      contextId: 'c1',
      role: 'ROLE_AGENT',
      parts: [{ text: 'Hi alice' }],
    });
    expect(outline(await collect(calls.stream('hi')))).toEqual(['message Hi alice']);
    expect(stateOf(await calls.task('work'))).toBe('COMPLETED');
  });

  test.each([
    ['REJECTED', (task) => task.reject('Why')],
    ['FAILED', (task) => task.fail('Why')],
    ['INPUT_REQUIRED', (task) => task.ask('q', 'Why')],
    ['AUTH_REQUIRED', (task) => task.authorize('q', 'Why')],
  ])('a send returns at %s with the reason', async (state, run) => {
    const task = await (await agent(run)).task('go');
    expect([stateOf(task), textOf(task.status.message)]).toEqual([state, 'Why']);
  });

  test('a throw fails the task with a reference, in every mode, and only the log has the error', async () => {
    const server = await start(async (task) => {
      if (task.text === 'late') await task.progress('Begun');
      throw new Error('the password is hunter2');
    });
    const calls = await callsOn(server, via);
    const task = await calls.task('early');
    const [, reference] = /^The agent failed\. Reference: (\S+)$/.exec(textOf(task.status.message));
    expect(server.logs.find((line) => line.reference === reference).err.message).toBe(
      'the password is hunter2',
    );
    expect(outline(await collect(calls.stream('late'))).at(-1)).toMatch(/^FAILED The agent failed/);
    const { id } = await calls.begin('early');
    await expect.poll(async () => stateOf(await calls.get(id))).toBe('FAILED');
  });

  test('an answer continues the task, and the history has both sides', async () => {
    const calls = await agent(async (task) => `To ${(await task.ask('city', 'Where?')).text}`);
    const { id, contextId } = await calls.task('Book');
    const task = await calls.task('Oslo', { taskId: id });
    expect(task).toMatchObject({ id, contextId, artifacts: [{ parts: [{ text: 'To Oslo' }] }] });
    expect(task.history.map((message) => [message.role, textOf(message)])).toEqual([
      ['ROLE_USER', 'Book'],
      ['ROLE_AGENT', 'Where?'],
      ['ROLE_USER', 'Oslo'],
    ]);
    expect((await calls.get(id, { historyLength: 1 })).history.map(textOf)).toEqual(['Oslo']);
  });

  test('a message is refused for a task that is unknown, finished or in another context', async () => {
    const calls = await agent((task) => (task.text === 'ask' ? task.ask('q', '?') : 'done'));
    await expect(calls.send('x', { taskId: 'nope' })).rejects.toMatchObject({ code: -32001 });
    await expect(calls.send('x', { taskId: (await calls.task('go')).id })).rejects.toMatchObject({
      code: -32004,
    });
    await expect(
      calls.send('x', { taskId: (await calls.task('ask')).id, contextId: 'other' }),
    ).rejects.toMatchObject({ code: -32602 });
  });

  test('messages to a running task are stored in order, and start no second turn', async () => {
    const { opened, open } = gate();
    let turns = 0;
    const calls = await agent(async (task) => {
      turns++;
      await opened;
      return task.history.map(textOf).join();
    });
    const { id } = await calls.begin('one');
    await calls.begin('two', { taskId: id });
    await calls.begin('three', { taskId: id });
    open();
    await expect.poll(async () => textOf((await calls.get(id)).artifacts?.[0])).toBe('one,two,three');
    expect(turns).toBe(1);
  });

  test('a retried send runs once, and the same id with other content is a new message', async () => {
    let runs = 0;
    const calls = await agent(() => `run ${++runs}`);
    const send = (text) => calls.task(text, { messageId: 'order-81' });
    const tasks = [...(await Promise.all([send('tea'), send('tea'), send('tea')])), await send('tea')];
    expect(new Set(tasks.map(({ id }) => id)).size).toBe(1);
    expect(tasks.map(stateOf)).toEqual(Array(4).fill('COMPLETED'));
    expect(textOf((await send('coffee')).artifacts[0])).toBe('run 2');
  });

  test('a retried answer joins the first, though the task is over by then', async () => {
    const calls = await agent((task) => task.ask('q', '?').then(({ text }) => text));
    const message = userMessage('yes', { taskId: (await calls.task('go')).id });
    const first = await calls.call('SendMessage', { message });
    expect(await calls.call('SendMessage', { message })).toEqual(first);
  });

  test('input and output modes are enforced', async () => {
    const calls = await agent(() => 'ok');
    await expect(calls.send([{ raw: 'AA==', mediaType: 'image/png' }])).rejects.toMatchObject({
      code: -32005,
    });
    await expect(calls.send('x', {}, { acceptedOutputModes: ['image/png'] })).rejects.toMatchObject({
      code: -32005,
    });
    expect(stateOf(await calls.task('x', {}, { acceptedOutputModes: ['image/png', 'text/*'] }))).toBe(
      'COMPLETED',
    );
  });

  test('a bad request names its field', async () => {
    const calls = await agent(() => 'ok');
    await expect(calls.send([])).rejects.toMatchObject({
      code: -32602,
      details: expect.arrayContaining([
        {
          '@type': 'type.googleapis.com/google.rpc.BadRequest',
          fieldViolations: [{ field: 'message.parts', description: expect.any(String) }],
        },
      ]),
    });
  });
});
