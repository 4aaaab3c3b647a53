import { describe, expect, test } from 'vitest';
import { start, TOKENS } from '../support/servers.ts';
import { accept, NEW, OLD, overHttp, overStdio, REVISIONS, textIn } from './clients.ts';

const BRIDGES = {
  'tasuki mcp': (server, { waitMs = 30_000, ...options }) =>
    overStdio([server.url, '--bearer', TOKENS.alice, '--wait', String(waitMs / 1000)], options),
  '/mcp': overHttp,
};

/** An agent whose work lasts until the test calls `finish`, and which records each task that is stopped. */
function slowAgent(then = () => 'Done') {
  const stopped = [];
  let finish = () => {};
  const finished = new Promise((resolve) => {
    finish = resolve;
  });
  const run = async (task) => {
    task.signal.addEventListener('abort', () => stopped.push(task.id));
    await task.progress('Searching');
    await finished;
    return then(task);
  };
  return { run, finish, stopped };
}

const PNG = Buffer.from([137, 80, 78, 71, 255, 254]).toString('base64');

async function scripted(task) {
  if (task.text === 'fail') return task.fail('No seats');
  if (task.text === 'reject') return task.reject('Not my job');
  if (task.text === 'authorize') return void (await task.authorize('bank', 'Sign in at the bank'));
  if (task.text === 'two')
    return `${(await task.ask('a', 'From?')).text}-${(await task.ask('b', 'To?')).text}`;
  if (task.text === 'many') for (let count = 0; count < 12; count++) await task.ask(`q${count}`, `${count}?`);
  if (task.text !== 'files') return task.artifact({ parts: task.message.parts });
  await task.stream('story', ['Once ', 'upon']);
  await task.artifact({
    name: 'ticket',
    parts: [
      { data: { seat: '3A' } },
      { raw: PNG, mediaType: 'image/png' },
      { raw: PNG, mediaType: 'application/pdf', filename: 'a b.pdf' },
      { url: 'https://example.com/map', mediaType: 'text/html' },
    ],
  });
}

describe.each(Object.keys(BRIDGES))('%s', (bridge) => {
  async function bridged(agent, options = {}) {
    const server = await start(agent, { mcp: { waitMs: options.waitMs } });
    const mcp = await BRIDGES[bridge](server, options);
    return { ...mcp, server, ask: (message, more) => mcp.call('ask_test_agent', { message }, more) };
  }

  describe.each(REVISIONS)('in %s', (revision) => {
    test('describes the agent, and maps each kind of result', async () => {
      const skills = [{ id: 'book', name: 'Book', description: 'Books a seat.', tags: ['travel'] }];
      const reply = ({ text }) => (text === 'hi' ? 'Hello' : undefined);
      const { tools, call, ask } = await bridged({ run: scripted, reply, skills }, { revision });
      const [own, ...others] = await tools();
      expect(own).toMatchObject({ name: 'ask_test_agent', inputSchema: { required: ['message'] } });
      expect(own.description).toMatch(/Does as the test says[\s\S]*"book": "Books a seat."/);
      expect(others.map(({ name }) => name)).toEqual(['answer_task', 'get_task', 'cancel_task']);

      const files = await ask('files');
      expect(files.content.slice(0, -1)).toEqual([
        { type: 'text', text: 'Once upon' },
        { type: 'text', text: '{"seat":"3A"}' },
        { type: 'image', mimeType: 'image/png', data: PNG },
        { type: 'resource', resource: { uri: 'a2a:/3/a%20b.pdf', mimeType: 'application/pdf', blob: PNG } },
        { type: 'resource_link', uri: 'https://example.com/map', name: 'ticket', mimeType: 'text/html' },
      ]);
      expect(files.structuredContent).toMatchObject({
        state: 'completed',
        artifacts: ['story', 'ticket'],
        data: [{ seat: '3A' }],
      });
      expect(files.isError).toBeUndefined();

      expect((await ask('hi')).content[0]).toEqual({ type: 'text', text: 'Hello' });
      expect(await ask('fail')).toMatchObject({ isError: true, structuredContent: { text: 'No seats' } });
      expect(await ask('reject')).toMatchObject({ isError: true, structuredContent: { state: 'rejected' } });
      const blanks = { message: 'hi', data: null, skill: null, contextId: '' };
      expect((await call('ask_test_agent', blanks)).structuredContent.text).toBe('Hello');
      const full = { message: 'echo', data: { n: 1 }, skill: 'book', contextId: 'trip' };
      expect((await call('ask_test_agent', full)).structuredContent).toMatchObject({
        contextId: 'trip',
        data: [{ n: 1 }],
      });

      for (const [name, input, cause] of [
        ['ask_test_agent', {}, /message/],
        ['ask_test_agent', { message: 'x', skill: 'fly' }, /"book"[\s\S]*argument "skill"/],
        ['get_task', { handle: 'nonsense' }, /names no task/],
        ['cancel_task', { handle: files.structuredContent.handle }, /TASK_NOT_CANCELABLE/],
      ]) {
        const result = await call(name, input);
        expect([result.isError, textIn(result)]).toEqual([true, expect.stringMatching(cause)]);
      }
      await expect(call('ask_nobody', { message: 'x' })).rejects.toMatchObject({ code: -32602 });
    });

    test('reports progress, and cancels the task when the call is canceled', async () => {
      const { run, stopped } = slowAgent();
      const { ask } = await bridged(run, { revision });
      const controller = new AbortController();
      const notes = [];
      const calling = ask('go', { signal: controller.signal, onprogress: (note) => notes.push(note) });
      await expect.poll(() => notes.at(-1)?.message).toBe('Searching');
      expect(notes.map(({ progress }) => progress)).toEqual(notes.map((_note, index) => index + 1));
      controller.abort();
      await expect(calling).rejects.toThrow();
      await expect.poll(() => stopped).toHaveLength(1);
    });
  });

  test('long work gives a handle, to wait on or to cancel', async () => {
    const { run, finish, stopped } = slowAgent();
    const { ask, call } = await bridged(run, { waitMs: 100 });
    const [first, second] = [(await ask('one')).structuredContent, (await ask('two')).structuredContent];
    const stateOf = async (name, { handle }) => (await call(name, { handle })).structuredContent.state;
    expect(first.state).toBe('working');
    expect(await stateOf('get_task', first)).toBe('working');
    expect(await stateOf('cancel_task', second)).toBe('canceled');
    expect(stopped).toEqual([second.handle.split('#')[1]]);
    finish();
    await expect.poll(() => stateOf('get_task', first)).toBe('completed');
  });

  test.each(bridge === '/mcp' ? [NEW] : REVISIONS)('questions become forms in %s', async (revision) => {
    const responses = [accept('Oslo'), accept('Rome'), { action: 'decline' }];
    const respond = () => responses.shift() ?? accept('x');
    const { ask, forms } = await bridged(scripted, { revision, respond });
    expect((await ask('two')).structuredContent.text).toBe('Oslo-Rome');
    expect((await ask('two')).structuredContent).toMatchObject({
      state: 'input_required',
      handle: expect.any(String),
      next: expect.stringContaining('did not answer'),
    });
    expect((await ask('authorize')).structuredContent).toMatchObject({
      state: 'auth_required',
      text: 'Sign in at the bank',
    });
    expect(forms).toEqual(['From?', 'To?', 'From?'].map((text) => `Test agent asks: ${text}`));
    expect((await ask('many')).structuredContent).toMatchObject({ state: 'input_required', text: '8?' });
  });

  test('a client with the tasks extension gets a task, to answer or to cancel', async () => {
    const { run, finish, stopped } = slowAgent(async (task) => {
      const answers = [await task.ask('a', 'Seat?'), await task.ask('b', 'Seat?')];
      return task.fail(`${answers.map(({ text }) => text)} are taken`);
    });
    const { tasks } = await bridged(run, { waitMs: 0, withTasks: true, respond: () => accept('unused') });
    const begin = async () =>
      (await tasks.callTool({ name: 'ask_test_agent', arguments: { message: 'go' } })).task;
    const [{ taskId }, other] = [await begin(), await begin()];
    await expect
      .poll(() => tasks.get(taskId))
      .toMatchObject({ status: 'working', statusMessage: 'Searching' });
    await tasks.cancel(other.taskId);
    expect([(await tasks.get(other.taskId)).status, stopped.length]).toEqual(['cancelled', 1]);

    finish();
    const keys = [];
    const onUpdate = async ({ inputRequests = {} }) => {
      for (const key of Object.keys(inputRequests)) {
        if (keys[0]) await tasks.update(taskId, { [keys[0]]: accept('stale') });
        await tasks.update(taskId, { [key]: accept(`${keys.push(key)}A`) });
      }
    };
    expect(await tasks.waitFor(taskId, { pollIntervalMs: 10, onUpdate })).toMatchObject({
      status: 'completed',
      result: { isError: true, structuredContent: { text: '1A,2A are taken' } },
    });
    await tasks.cancel(taskId);
    for (const unknown of ['x', `${taskId}0`])
      await expect(tasks.get(unknown)).rejects.toMatchObject({ code: -32602 });
  });

  test('a client of 2025-03-26 gets a link as text', async () => {
    const { ask } = await bridged(scripted, { revision: '2025-03-26' });
    expect((await ask('files')).content[4]).toEqual({
      type: 'text',
      text: 'ticket: https://example.com/map',
    });
  });

  test('an older client that hangs up leaves the task running', async () => {
    const { run, stopped } = slowAgent();
    const { ask, client, server } = await bridged(run, { revision: OLD });
    const notes = [];
    const calling = ask('go', { onprogress: ({ message }) => notes.push(message) }).catch(() => {});
    await expect.poll(() => notes).toContain('Searching');
    await Promise.all([client.close(), calling]);
    await expect.poll(() => server.logs.map(({ outcome }) => outcome)).toContain('LEFT');
    const other = await overHttp(server);
    const id = server.logs.find(({ outcome }) => outcome === 'LEFT')['a2a.task.id'];
    const { structuredContent } = await other.call('get_task', { handle: `Test agent#${id}`, wait: false });
    expect([structuredContent.state, stopped]).toEqual(['working', []]);
  });
});

test('a form that fails leaves an older client the handle', async () => {
  const respond = () => Promise.reject(new Error('No screen'));
  const { url } = await start(scripted, { auth: 'none' });
  const { call } = await overStdio([url], { revision: OLD, respond });
  const { structuredContent } = await call('ask_test_agent', { message: 'two' });
  expect(structuredContent).toMatchObject({ text: 'From?', handle: expect.any(String) });
});

test('a question ends the MCP task of a client without forms, and a declined one cancels it', async () => {
  const { run, finish } = slowAgent((task) => task.ask('a', 'Seat?'));
  const server = await start(run, { mcp: { waitMs: 0 } });
  const begin = async (options) => {
    const { tasks } = await overHttp(server, { withTasks: true, ...options });
    const { taskId } = (await tasks.callTool({ name: 'ask_test_agent', arguments: { message: 'go' } })).task;
    const decline = ({ inputRequests }) =>
      inputRequests && tasks.update(taskId, { [Object.keys(inputRequests)[0]]: { action: 'decline' } });
    return () => tasks.waitFor(taskId, { pollIntervalMs: 10, onUpdate: decline });
  };
  const [plain, withForms] = [await begin(), await begin({ respond: () => accept('unused') })];
  finish();
  expect((await plain()).result.structuredContent).toMatchObject({ state: 'input_required', text: 'Seat?' });
  expect((await withForms()).status).toBe('cancelled');
});
