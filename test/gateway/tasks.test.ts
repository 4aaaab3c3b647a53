import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { badAgent } from '../support/bad-agent.ts';
import {
  callsOn,
  collect,
  forever,
  gate,
  INTERFACES,
  outline,
  stateOf,
  userMessage,
} from '../support/calls.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { callsThrough } from '../support/gateways.ts';
import { chunk, mockAgent, statusUpdate, taskIn } from '../support/mock-agent.ts';
import { launch, tasukiServe } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { POSTGRES, STORES } from '../support/stores.ts';

const OPEN = { auth: 'none' };
const dataOf = (task) => task.artifacts[0].parts[0].data;
const ending = (task) => `${stateOf(task)} ${textOf(task.status.message)}`;
const sendsTo = ({ calls }) => calls.filter((method) => method.startsWith('Send')).length;

describe('what passes through', () => {
  test('a chunk arrives before the next one is made', async () => {
    const { opened, open } = gate();
    async function* held() {
      yield 'first';
      yield opened;
    }
    const calls = await callsThrough(await start((task) => task.stream('s', held()), OPEN));
    const seen = [];
    for await (const { artifactUpdate } of calls.stream('go')) {
      if (artifactUpdate) seen.push(textOf(artifactUpdate.artifact));
      if (artifactUpdate) open('second');
    }
    expect(seen.join('')).toBe('firstsecond');
  });

  test('metadata, extensions and own references go up, and conversations stay apart', async () => {
    const run = async (task) => ({
      metadata: [task.metadata, task.message.metadata ?? null],
      extensions: task.extensions,
      earlier: (await task.earlierTasks()).map(({ history }) => textOf(history[0])),
      referenced: (await task.referencedTasks()).map(({ history }) => textOf(history[0])),
    });
    const upstream = await start({ run, extensions: [{ uri: 'urn:x' }] }, OPEN);
    const { gateway } = await callsThrough(upstream);
    const as = (bearer) => callsOn(gateway, INTERFACES[0], { bearer, extensions: ['urn:x'] });
    const [alice, bob] = [await as(TOKENS.alice), await as(TOKENS.bob)];
    const first = await alice.task('one', { contextId: 'c' });
    const [theirs] = (await (await callsOn(upstream, INTERFACES[0], {})).call('ListTasks')).tasks;
    const bobs = await bob.task('his', { contextId: 'c', referenceTaskIds: [first.id, theirs.id] });
    expect(dataOf(bobs)).toMatchObject({ earlier: [], referenced: [] });
    const message = userMessage('two', {
      contextId: 'c',
      referenceTaskIds: [first.id, bobs.id],
      metadata: { m: 1 },
    });
    const { task } = await alice.call('SendMessage', { message, metadata: { r: 2 } });
    expect(dataOf(task)).toEqual({
      metadata: [{ r: 2 }, { m: 1 }],
      extensions: ['urn:x'],
      earlier: ['one'],
      referenced: ['one'],
    });
  });

  test("the metadata of tasks and events comes down, and the upstream's choice of context is kept to", async () => {
    const done = { statusUpdate: { ...statusUpdate('COMPLETED').statusUpdate, metadata: { cost: 3 } } };
    const upstream = await mockAgent({
      SendStreamingMessage: (reply) =>
        reply.eventsThenEnd({ task: { ...taskIn('WORKING'), metadata: { model: 'm' } } }, done),
    });
    const calls = await callsThrough(upstream);
    const events = await collect(calls.stream('go'));
    expect(outline(events)).toEqual(['task SUBMITTED', 'WORKING', 'COMPLETED']);
    expect([events[0].task.metadata, events[2].statusUpdate.metadata]).toEqual([{ model: 'm' }, { cost: 3 }]);
    expect(await calls.get(events[0].task.id)).toMatchObject({
      metadata: { model: 'm' },
      history: [{ role: 'ROLE_USER' }],
    });
    await calls.task('more', { contextId: events[0].task.contextId });
    expect(upstream.requests.at(-1).body.params.message.contextId).toBe('c');
  });

  test('a message to a running task goes up', async () => {
    const { opened, open } = gate();
    const calls = await callsThrough(
      await start((task) => opened.then(() => task.history.map(textOf).join()), OPEN),
    );
    const { id } = await calls.begin('one');
    await calls.begin('two', { taskId: id });
    open();
    await expect.poll(async () => textOf((await calls.get(id)).artifacts?.[0])).toBe('one,two');
  });

  test('authorization that is granted at the upstream goes on with the task here', async () => {
    const ids = [];
    const upstream = await start(async (task) => {
      ids.push(task.id);
      return (await task.authorize('bank', 'Approve it')).value;
    }, OPEN);
    const calls = await callsThrough(upstream);
    const task = await calls.task('pay');
    expect(ending(task)).toBe('AUTH_REQUIRED Approve it');
    await upstream.grant(ids[0], 'bank', 'paid');
    await expect.poll(async () => textOf((await calls.get(task.id)).artifacts?.[0])).toBe('paid');
  });

  test.each([false, true])(
    'with forwardIdentity %s, no header of the caller gets through',
    async (forwardIdentity) => {
      const upstream = await badAgent();
      const { gateway } = await callsThrough(upstream, { bearer: 'of-the-gateway', forwardIdentity });
      const headers = { 'x-forwarded-user': 'root', 'x-forwarded-tenant': 'other', cookie: 'a=b' };
      await (await callsOn(gateway, INTERFACES[0], { bearer: TOKENS.bob, headers })).send('hi');
      const got = Object.entries(upstream.sends()[0].headers).filter(([name]) =>
        /^(x-|auth|cookie)/.test(name),
      );
      const identity = forwardIdentity
        ? { 'x-forwarded-user': 'bob', 'x-forwarded-user-scheme': 'token' }
        : {};
      expect(Object.fromEntries(got)).toEqual({ authorization: 'Bearer of-the-gateway', ...identity });
    },
  );
});

describe('an upstream in trouble', () => {
  test('results outlive its restart, and the tasks that it forgot fail with that reason', async () => {
    const upstream = await badAgent();
    const calls = await callsThrough(upstream);
    const [done, running, answered, unanswered] = await Promise.all([
      calls.task('echo'),
      calls.begin('hang'),
      calls.task('ask'),
      calls.task('ask'),
    ]);
    upstream.restart();
    const forgotten = /^FAILED The upstream agent no longer knows this task/;
    expect(ending(await calls.task('Oslo', { taskId: answered.id }))).toMatch(forgotten);
    for (const { id } of [running, unanswered])
      await expect.poll(async () => ending(await calls.get(id))).toMatch(forgotten);
    await upstream.close();
    expect(await calls.get(done.id)).toEqual(done);
  });

  test.each([
    ['silence', () => {}, 'TIMEOUT', 'did not answer in time'],
    ['HTML', ({ response }) => response.end('<html>'), 'INVALID_AGENT_RESPONSE', 'not JSON'],
    [
      'a task with no status',
      (reply) => reply.eventsThenEnd({ task: { id: 't' } }),
      'INVALID_AGENT_RESPONSE',
      'status',
    ],
    ['a cut', ({ response }) => response.destroy(), 'CONNECTION_LOST', 'was lost'],
    ['its own error', (reply) => reply.error(-32603), 'INTERNAL_ERROR', '-32603'],
  ])('%s is a clear error, and a retry is not sent again', async (_what, answer, reason, words) => {
    const upstream = await mockAgent({ SendStreamingMessage: answer });
    const calls = await callsThrough(upstream, { idleTimeoutMs: 500 });
    const message = userMessage('go');
    await expect(calls.call('SendMessage', { message })).rejects.toMatchObject({
      reason,
      message: expect.stringContaining(words),
    });
    expect(ending((await calls.call('SendMessage', { message })).task)).toMatch(/^FAILED .*may or may not/);
    expect(sendsTo(upstream)).toBe(1);
  });

  test.each([
    ['a refusal', (reply) => reply.error(-32005), 'CONTENT_TYPE_NOT_SUPPORTED'],
    ['401', ({ response }) => response.writeHead(401).end(), 'UNAVAILABLE'],
    ['503', ({ response }) => response.writeHead(503).end(), 'UNAVAILABLE'],
  ])('%s leaves no task, and a retry is sent', async (_what, refuse, reason) => {
    const upstream = await mockAgent({
      SendStreamingMessage: (reply, earlier) =>
        earlier === 0 ? refuse(reply) : reply.eventsThenEnd({ task: taskIn('COMPLETED', 'ok') }),
    });
    const calls = await callsThrough(upstream);
    const message = userMessage('go');
    await expect(calls.call('SendMessage', { message })).rejects.toMatchObject({ reason });
    expect((await calls.call('ListTasks')).totalSize).toBe(0);
    expect(textOf((await calls.call('SendMessage', { message })).task.artifacts[0])).toBe('ok');
  });

  test('a cut stream is joined again, with no chunk twice', async () => {
    const upstream = await mockAgent({
      SendStreamingMessage: (reply) => reply.eventsThenCut({ task: taskIn('WORKING') }, chunk('a')),
      SubscribeToTask: (reply) =>
        reply.eventsThenEnd({ task: taskIn('WORKING', 'a', 'b') }, statusUpdate('COMPLETED')),
    });
    const events = await collect((await callsThrough(upstream)).stream('go'));
    expect(outline(events).slice(1)).toEqual(['WORKING', 'artifact a', 'append b', 'COMPLETED']);
  });

  test('a malformed event fails the task, keeps what came before, and stops the work', async () => {
    const upstream = await mockAgent({
      SendStreamingMessage: (reply) =>
        reply.eventsThenEnd({ task: taskIn('WORKING') }, chunk('a'), { statusUpdate: 7 }),
      GetTask: (reply) => reply.result(taskIn('WORKING', 'a')),
      CancelTask: (reply) => reply.result(taskIn('CANCELED')),
    });
    const task = await (await callsThrough(upstream)).task('go');
    expect([ending(task), textOf(task.artifacts[0])]).toEqual([
      expect.stringMatching(/^FAILED .*malformed/),
      'a',
    ]);
    await expect.poll(() => upstream.calls).toContain('CancelTask');
  });

  test.each([500, 401, 404])('a %i for one poll does not fail the task', async (status) => {
    const methods = {
      SendMessage: (reply) => reply.result({ task: taskIn('WORKING') }),
      GetTask: (reply, earlier) =>
        earlier === 0 ? reply.response.writeHead(status).end() : reply.result(taskIn('COMPLETED', 'ok')),
    };
    const upstream = await mockAgent(methods, { capabilities: {} });
    expect([stateOf(await (await callsThrough(upstream)).task('go')), upstream.calls]).toEqual([
      'COMPLETED',
      ['SendMessage', 'GetTask', 'GetTask'],
    ]);
  });

  test('a message that it was not there for is refused, and its retry goes up', async () => {
    const upstream = await mockAgent({
      SendStreamingMessage: (reply) => reply.events({ task: taskIn('WORKING') }),
      SendMessage: (reply, earlier) =>
        earlier === 0 ? reply.response.writeHead(503).end() : reply.result({ task: taskIn('WORKING') }),
    });
    const calls = await callsThrough(upstream);
    const fields = { taskId: (await calls.begin('one')).id, messageId: 'm' };
    await expect(calls.begin('two', fields)).rejects.toMatchObject({ httpStatus: 503 });
    for (const _time of [1, 2])
      expect((await calls.begin('two', fields)).history.map(textOf)).toEqual(['one', 'two']);
    expect(sendsTo(upstream)).toBe(3);
  });

  test('an answer is refused while it is down, and one that may be lost is said to be', async () => {
    const question = { messageId: 'q', role: 'ROLE_AGENT', parts: [{ text: '?' }] };
    const asking = {
      ...taskIn('WORKING'),
      status: { state: 'TASK_STATE_INPUT_REQUIRED', message: question },
    };
    const upstream = await mockAgent({
      SendStreamingMessage: (reply, earlier) =>
        earlier === 0 ? reply.eventsThenEnd({ task: asking }) : reply.response.writeHead(502).end(),
      GetTask: (reply) => reply.result(asking),
    });
    const calls = await callsThrough(upstream);
    const { id: taskId } = await calls.task('go');
    expect(ending(await calls.task('Oslo', { taskId }))).toMatch(
      /^INPUT_REQUIRED The answer may not have arrived/,
    );
    await upstream.close();
    await expect(calls.send('Oslo', { taskId })).rejects.toMatchObject({ httpStatus: 503 });
    expect((await calls.get(taskId)).history).toHaveLength(4);
  });

  test('the text of its errors stays out of the log, and a reply in its history gets to the caller', async () => {
    const history = [{ messageId: 'r', role: 'ROLE_AGENT', parts: [{ text: '42' }] }];
    const upstream = await mockAgent({
      SendStreamingMessage: (reply, earlier) =>
        earlier === 0
          ? reply.response.writeHead(500).end('{"message":"cannot parse SSN-123"}')
          : reply.eventsThenEnd({ task: { ...taskIn('COMPLETED'), history } }),
    });
    const calls = await callsThrough(upstream);
    await expect(calls.send('SSN-123')).rejects.toMatchObject({ code: -32603 });
    expect([JSON.stringify(calls.gateway.logs).includes('SSN'), ending(await calls.task('go'))]).toEqual([
      false,
      'COMPLETED 42',
    ]);
  });

  test('an outage that outlasts the limit fails a running task', async () => {
    const upstream = await badAgent();
    const calls = await callsThrough(upstream, { reconnectTimeoutMs: 200 });
    const { id } = await calls.begin('hang');
    await upstream.close();
    await expect
      .poll(async () => ending(await calls.get(id)))
      .toMatch(/^FAILED The upstream agent cannot be reached/);
  });

  test('an answer that it refuses leaves the question open', async () => {
    const calls = await callsThrough(
      await start((task) => task.ask('q', '?').then(({ text }) => text), OPEN),
    );
    const { id } = await calls.task('go');
    expect(ending(await calls.task([{ raw: 'AA==', mediaType: 'image/png' }], { taskId: id }))).toMatch(
      /^INPUT_REQUIRED The answer was not taken.*image\/png/,
    );
    expect(textOf((await calls.task('Oslo', { taskId: id })).artifacts[0])).toBe('Oslo');
  });

  test.each([
    ['has just finished', 'COMPLETED', 'is completed'],
    ['works on', 'WORKING', 'would not cancel'],
  ])('its -32603 for cancelling a task that %s becomes -32002', async (_what, state, words) => {
    const upstream = await mockAgent({
      SendStreamingMessage: (reply) => reply.events({ task: taskIn('WORKING') }),
      CancelTask: (reply) => reply.error(-32603),
      GetTask: (reply) => reply.result(taskIn(state)),
    });
    const calls = await callsThrough(upstream);
    const { id } = await calls.begin('go');
    await expect(calls.cancel(id)).rejects.toMatchObject({
      code: -32002,
      message: expect.stringContaining(words),
    });
    expect(stateOf(await calls.get(id))).toBe('WORKING');
  });

  test('a cancel, and a time limit, stop its work', async () => {
    const stopped = [];
    const upstream = await start(
      (task) => forever(task.signal.addEventListener('abort', () => stopped.push(task.text))),
      OPEN,
    );
    const calls = await callsThrough(upstream, {}, { turnTimeoutMs: 1000, leaseMs: 2000 });
    await calls.cancel((await calls.begin('canceled')).id);
    await calls.begin('too slow');
    await expect.poll(() => stopped).toEqual(['canceled', 'too slow']);
  });
});

describe.each(STORES)('gateways on $name', ({ create }) => {
  test('after a kill, a running task is followed again and not sent again', async () => {
    const { opened, open } = gate();
    let runs = 0;
    async function* held() {
      yield `run ${++runs}, `;
      yield opened;
    }
    const upstream = await start((task) => task.stream('s', held()), { ...OPEN, deduplicate: false });
    const config = {
      store: await create(),
      leaseMs: 1000,
      auth: { tokens: TOKENS },
      agents: { remote: { url: upstream.url } },
    };
    const args = ['--config', join(tempFolder({ 'c.json': JSON.stringify(config) }), 'c.json')];
    const first = await tasukiServe(args, {});
    const before = await callsOn(first, INTERFACES[0]);
    const { id } = await before.begin('go');
    await expect.poll(async () => textOf((await before.get(id)).artifacts?.[0])).toBe('run 1, ');
    await first.kill('SIGKILL');

    const events = (await callsOn(await tasukiServe(args, {}), INTERFACES[0])).subscribe(id);
    await events.next();
    open('done');
    const rest = await collect(events);
    expect([
      rest.map(({ artifactUpdate }) => textOf(artifactUpdate?.artifact)).join(''),
      outline(rest).at(-1),
      runs,
    ]).toEqual(['done', 'COMPLETED', 1]);
  });

  test('a waiting task is looked at and answered on another gateway', async () => {
    const [upstream, store] = [await badAgent(), await create()];
    const first = await callsThrough(upstream, {}, { store });
    const [kept, forgotten] = [await first.task('ask'), await first.task('ask')];
    expect(textOf((await first.send('hi')).message)).toBe('Hello');
    await first.gateway.close();
    upstream.tasks.delete([...upstream.tasks.keys()][1]);
    const second = await callsThrough(upstream, {}, { store });
    await expect.poll(async () => stateOf(await second.get(forgotten.id))).toBe('FAILED');
    expect(textOf((await second.task('Oslo', { taskId: kept.id })).artifacts[0])).toBe('To Oslo');
    expect((await second.call('ListTasks')).totalSize).toBe(2);
  });
});

test.runIf(POSTGRES)('one message sent to two replicas at once goes up once', async () => {
  const [upstream, store] = [await badAgent(), await STORES[1].create()];
  const replicas = [await callsThrough(upstream, {}, { store }), await callsThrough(upstream, {}, { store })];
  const message = userMessage('tea');
  const results = await Promise.all(replicas.map((calls) => calls.call('SendMessage', { message })));
  expect([results[0], stateOf(results[1].task), upstream.sends().length]).toEqual([
    results[1],
    'COMPLETED',
    1,
  ]);
});

test('two tasuki gateway commands in one folder keep their tasks apart', async () => {
  const cwd = tempFolder({ 'c.json': JSON.stringify({ auth: { tokens: TOKENS } }) });
  const begin = async () => {
    const args = ['gateway', (await badAgent()).url, '--port', '0', '--config', 'c.json'];
    const [, url] = await launch(process.execPath, [join(ROOT, 'dist/cli/main.js'), ...args], {
      cwd,
    }).printed(/listening at (\S+)\n/);
    return callsOn({ url }, INTERFACES[0]);
  };
  const [one, other] = [await begin(), await begin()];
  const { id } = await one.task('ask');
  await expect(other.get(id)).rejects.toMatchObject({ code: -32001 });
  expect(stateOf(await one.task('Oslo', { taskId: id }))).toBe('COMPLETED');
});
