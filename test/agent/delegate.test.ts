import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { textOf } from '../../src/index.ts';
import { testAgent } from '../../src/testing/index.ts';
import { callsOn, forever, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { mockAgent, taskIn } from '../support/mock-agent.ts';
import { agentWith, metric, start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

async function supplier(agent, options) {
  const server = await start(agent, options);
  const client = await connect(server.url, { bearer: TOKENS.bob });
  const states = async () => (await client.listTasks()).tasks.map(stateOf);
  return {
    server,
    client,
    states,
    untilStates: (...all) => expect.poll(states, { timeout: 10_000 }).toEqual(all),
  };
}

const passingOn = (client) => async (task) =>
  `Got: ${(await task.delegate('order', client, task.text)).text}`;
const front = async (agent, options) => callsOn(await start(agent, options), INTERFACES[0]);
const resultOf = (task) => textOf(task.artifacts?.[0]);

async function crashable(run) {
  const agent = await testAgent(agentWith({ resumable: true, run }));
  onTestFinished(agent.close);
  return agent;
}

describe('results', () => {
  test('a completed task gives its text and itself', async () => {
    const { client } = await supplier((task) => `one ${task.text}`);
    const calls = await front(async (task) => {
      const { text, task: remote } = await task.delegate('order', client, {
        parts: [{ text: 'belt' }],
        contextId: 'shop',
      });
      return { text, contextId: remote.contextId };
    });
    expect((await calls.task('go')).artifacts[0].parts[0].data).toEqual({
      text: 'one belt',
      contextId: 'shop',
    });
  });

  test("the caller's message can be passed on, to a skill, without its ids", async () => {
    const skills = [{ id: 'parts', name: 'Parts', description: 'Sells parts.' }];
    const { client } = await supplier({
      skills,
      run: (task) => [task.text, task.skill, task.contextId === 'mine'].join(),
    });
    const calls = await front(
      async (task) => (await task.delegate('order', client, task.message, { skill: 'parts' })).text,
    );
    expect(resultOf(await calls.task('belt', { contextId: 'mine' }))).toBe('belt,parts,false');
  });

  test('a direct Message is a result too', async () => {
    const { client } = await supplier({ reply: () => 'in stock' });
    expect(resultOf(await (await front(passingOn(client))).task('belt'))).toBe('Got: in stock');
  });

  test.each(['fail', 'reject'])('a task that ends by %s throws, with the task', async (ending) => {
    const { client } = await supplier((task) => task[ending]('none left'));
    const calls = await front((task) =>
      task.delegate('order', client, 'belt').catch((error) => `${error.message} (${stateOf(error.task)})`),
    );
    const state = `${ending}ed`;
    expect(resultOf(await calls.task('go'))).toBe(
      `The task at Test agent ended as ${state}: none left (${state.toUpperCase()})`,
    );
  });

  test('a failure that nobody awaits fails the task', async () => {
    const { client } = await supplier((task) => task.fail('none left'));
    const calls = await front(async (task) => {
      task.delegate('order', client, 'belt');
      await task.delegate('again', client, 'belt').catch(() => {});
      await task.delegate('again', client, 'belt').catch(() => {});
    });
    expect(stateOf(await calls.task('go'))).toBe('FAILED');
  });

  test.each([
    [(task) => task.delegate('order', 'http://localhost', 'x'), 'takes a client'],
    [(task, client) => task.delegate('order', client, 7), 'message for task.delegate'],
    [(task, client) => task.delegate('order', client, { parts: [{ text: 'x' }], taskId: 't' }), 'no taskId'],
    [(task, client) => task.delegate('order', client, 'x', { skil: 'a' }), 'skil'],
    [(task, client) => task.step('s', () => task.delegate('order', client, 'x')), 'inside a step'],
  ])('a wrong call says why: %#', async (call, reason) => {
    const { client, states } = await supplier(() => 'done');
    const calls = await front(async (task) => {
      try {
        return await call(task, client);
      } catch (error) {
        return error.message;
      }
    });
    expect(resultOf(await calls.task('go'))).toContain(reason);
    expect(await states()).toEqual([]);
  });
});

describe('questions', () => {
  const asking = async (task) =>
    `${task.text} ${(await task.ask('size', 'Size?')).text} ${(await task.ask('colour', 'Colour?')).text}`;

  test('each comes up to the caller, and its answer goes down to the same task', async () => {
    const { client, states } = await supplier(asking);
    const calls = await front(passingOn(client));
    const first = await calls.task('belt');
    const second = await calls.task('long', { taskId: first.id });
    expect([first, second].map((task) => [stateOf(task), textOf(task.status.message)])).toEqual([
      ['INPUT_REQUIRED', 'Size?'],
      ['INPUT_REQUIRED', 'Colour?'],
    ]);
    expect(resultOf(await calls.task('red', { taskId: first.id }))).toBe('Got: belt long red');
    expect(await states()).toEqual(['COMPLETED']);
  });

  test('an answer that is refused is asked for again', async () => {
    const { client } = await supplier({
      inputModes: ['text/plain'],
      run: async (task) => (await task.ask('size', 'Size?')).text,
    });
    const calls = await front(passingOn(client));
    const { id: taskId } = await calls.task('belt');
    const again = await calls.task([{ data: { size: 3 } }], { taskId });
    expect(textOf(again.status.message)).toMatch(/^That answer was not taken: .*text\/plain\nSize\?$/);
    expect(resultOf(await calls.task('long', { taskId }))).toBe('Got: long');
  });

  test('one is asked while another delegation is still at work', async () => {
    const finished = gate();
    const { client, states } = await supplier(async (task) =>
      task.text === 'slow' ? finished.opened : (await task.ask('n', 'Size?')).text,
    );
    const calls = await front(async (task) =>
      (await Promise.all(['slow', 'ask'].map((name) => task.delegate(name, client, name))))
        .map(({ text }) => text)
        .join(),
    );
    const { id: taskId } = await calls.task('go');
    finished.open('late');
    expect(resultOf(await calls.task('long', { taskId }))).toBe('late,long');
    expect(await states()).toEqual(['COMPLETED', 'COMPLETED']);
  });

  test('two delegations of one name each get their own answer', async () => {
    const { client } = await supplier(
      async (task) => `${task.text}=${(await task.ask('n', task.text)).text}`,
    );
    const calls = await front(async (task) => {
      const results = await Promise.all(['a', 'b'].map((part) => task.delegate('order', client, part)));
      return results.map(({ text }) => text).join();
    });
    let task = await calls.task('go');
    for (const _ of ['a', 'b'])
      task = await calls.task(textOf(task.status.message).toUpperCase(), { taskId: task.id });
    expect(resultOf(task)).toBe('a=A,b=B');
  });

  test('a request for authorization comes up, and a reply after the grant sends nothing down', async () => {
    const { client, server, untilStates } = await supplier(
      async (task) => `granted: ${(await task.authorize('pay', 'Sign in', { outOfBand: true })).granted}`,
    );
    const calls = await front(passingOn(client));
    const waiting = await calls.task('belt');
    expect([stateOf(waiting), textOf(waiting.status.message)]).toEqual(['AUTH_REQUIRED', 'Sign in']);
    await server.grant((await client.listTasks()).tasks[0].id, 'pay', 'token');
    await untilStates('COMPLETED');
    expect(resultOf(await calls.task('done', { taskId: waiting.id }))).toBe('Got: granted: true');
  });

  test.each(['during', 'after'])(
    'a crash %s an answer does not answer the next question with it',
    async (when) => {
      const { client } = await supplier(asking);
      const agent = await crashable(passingOn(client));
      const { task } = await agent.send('belt');
      agent.crash({ [when]: 'order: answer' });
      expect(textOf((await agent.send('long', { taskId: task.id })).task.status.message)).toBe('Colour?');
      expect(resultOf((await agent.send('red', { taskId: task.id })).task)).toBe('Got: belt long red');
    },
  );
});

describe('one remote task', () => {
  test.each([{ during: 'order: send' }, { after: 'order: send' }, { during: 'order: wait' }])(
    'through a crash %o',
    async (crash) => {
      const { client, states } = await supplier((task) => task.sleep('pack', 50).then(() => 'sent'));
      const agent = await crashable(passingOn(client));
      agent.crash(crash);
      expect(resultOf((await agent.send('belt')).task)).toBe('Got: sent');
      expect(await states()).toEqual(['COMPLETED']);
    },
  );

  test('at an agent that does not deduplicate, when the answer to the first message is lost', async () => {
    const remote = await mockAgent({
      SendStreamingMessage: (reply) => reply.response.destroy(),
      ListTasks: (reply) =>
        reply.result({
          tasks: [{ ...taskIn('WORKING'), history: [remote.requests[1].body.params.message] }],
        }),
      GetTask: (reply) => reply.result(taskIn('COMPLETED', 'sent')),
    });
    const calls = await front(passingOn(await connect(remote.url)));
    expect(resultOf(await calls.task('belt'))).toBe('Got: sent');
    expect(remote.calls).toEqual(['SendStreamingMessage', 'ListTasks', 'GetTask']);
  });

  test('an agent that cannot list gets the same messageId again', async () => {
    const remote = await mockAgent({
      SendStreamingMessage: (reply, earlier) =>
        earlier === 0 ? reply.response.destroy() : reply.eventsThenEnd({ task: taskIn('COMPLETED', 'sent') }),
      ListTasks: (reply) => reply.error(-32601),
    });
    await (await front(passingOn(await connect(remote.url)))).task('belt');
    const ids = remote.requests.flatMap(({ body }) => body.params?.message?.messageId ?? []);
    expect(ids).toEqual([ids[0], ids[0]]);
  });
});

describe('cancel goes down', () => {
  test('from a running turn', async () => {
    const { client, untilStates } = await supplier(forever);
    const calls = await front(passingOn(client));
    const { id } = await calls.begin('belt');
    await untilStates('WORKING');
    await calls.cancel(id);
    await untilStates('CANCELED');
  });

  test('while the first message is still on its way', async () => {
    const [arrived, answered] = [gate(), gate()];
    const remote = await mockAgent({
      SendStreamingMessage: (reply) => {
        arrived.open();
        return answered.opened.then(() => reply.events({ task: taskIn('WORKING') }));
      },
      CancelTask: (reply, earlier) =>
        earlier === 0 ? reply.response.destroy() : reply.result(taskIn('CANCELED')),
    });
    const calls = await front(passingOn(await connect(remote.url)));
    const { id } = await calls.begin('belt');
    await arrived.opened;
    await calls.cancel(id);
    answered.open();
    await expect
      .poll(() => remote.calls, { timeout: 10_000 })
      .toEqual(['SendStreamingMessage', 'CancelTask', 'CancelTask']);
  });

  test('from a question, after a restart, with no step or output repeated or begun', async () => {
    const { client, untilStates } = await supplier((task) => task.ask('size', 'Size?'));
    const effects = vi.fn();
    const run = async (task) => {
      await task.step('before', effects);
      await task.artifact({ name: 'note', parts: [{ text: 'x' }] });
      await Promise.all([
        task.delegate('order', client, 'belt'),
        task.sleep('nap', '1h').then(() => task.step('after', effects)),
      ]);
    };
    const store = join(await tempFolder(), 'tasks.db');
    const first = await start(run, { store });
    const { id } = await (await callsOn(first, INTERFACES[0])).task('go');
    await first.close();

    const calls = await front(run, { store });
    const canceled = await calls.cancel(id);
    await untilStates('CANCELED');
    expect(effects).toHaveBeenCalledOnce();
    expect(await calls.get(id)).toEqual(canceled);
  });

  test('to the loser of a race', async () => {
    const { client, states } = await supplier((task) => (task.text === 'slow' ? forever() : 'quick'));
    const calls = await front(
      async (task) =>
        (await Promise.race(['slow', 'quick'].map((name) => task.delegate(name, client, name)))).text,
    );
    expect(resultOf(await calls.task('go'))).toBe('quick');
    await expect.poll(async () => (await states()).sort()).toEqual(['CANCELED', 'COMPLETED']);
  });

  test('when nobody answers in time', async () => {
    const { client, untilStates } = await supplier((task) => task.ask('size', 'Size?'));
    await (await front(passingOn(client), { answerTimeoutMs: 100 })).task('belt');
    await untilStates('CANCELED');
  });

  test('when the task fails beside it', async () => {
    const { client, untilStates } = await supplier(forever);
    const begun = gate();
    const calls = await front((task) =>
      Promise.all([
        task.delegate('order', client, 'belt'),
        begun.opened.then(() => Promise.reject(new Error('no'))),
      ]),
    );
    await calls.begin('go');
    await untilStates('WORKING');
    begun.open();
    await untilStates('CANCELED');
  });

  test('and the code is not run again once every delegation has come back', async () => {
    const { client } = await supplier(() => 'sent');
    const run = vi.fn((task) => task.delegate('order', client, 'belt').then(() => task.ask('more', 'More?')));
    const server = await start(run);
    const calls = await callsOn(server, INTERFACES[0]);
    const { id } = await calls.task('go');
    await calls.cancel(id);
    await calls.get(id);
    expect(run).toHaveBeenCalledOnce();
  });
});

test("the caller's trace is carried", async () => {
  const traceparent = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';
  const remote = await mockAgent({
    SendMessage: (reply) => reply.result({ task: taskIn('COMPLETED', 'sent') }),
  });
  const server = await start(passingOn(await connect(remote.url)));
  await (await connect(server.url, { bearer: TOKENS.alice, headers: { traceparent } })).send('belt');
  expect(remote.requests.at(-1).headers.traceparent).toBe(traceparent);
});

describe('as a wait', () => {
  test('a timeout throws, and the other task is canceled while this one goes on', async () => {
    const { client, untilStates } = await supplier(forever);
    const calls = await front(async (task) => {
      const why = await task.delegate('order', client, 'belt', { timeout: 200 }).catch(({ name }) => name);
      await task.ask('else', why);
    });
    expect(textOf((await calls.task('go')).status.message)).toBe('TimeoutError');
    await untilStates('CANCELED');
  });

  test('a timeout withdraws the question that was passed on', async () => {
    const { client } = await supplier((task) => task.ask('size', 'Size?'));
    const calls = await front(async (task) => {
      await task.delegate('order', client, 'belt', { timeout: 1000 }).catch(() => {});
      await task.waitFor('never');
    });
    const { id: taskId, status } = await calls.task('go');
    await expect.poll(async () => stateOf(await calls.get(taskId))).toBe('WORKING');
    await expect(
      calls.begin('long', { taskId, metadata: { inReplyTo: status.message.messageId } }),
    ).rejects.toThrow('no longer open');
  });

  test('onQuestion answers once, asks its own question, or passes it on', async () => {
    const { client } = await supplier(async (task) => {
      const answers = [];
      for (const question of ['Size?', 'Colour?', 'Pay?']) answers.push(await task.ask('q', question));
      return answers.map(({ text, message }) => `${text} ${typeof message.metadata.inReplyTo}`).join();
    });
    const sized = vi.fn(() => 'long');
    const calls = await front(async (task) => {
      const onQuestion = async ({ text }) => {
        if (text === 'Size?') return sized();
        if (text === 'Colour?') return (await task.ask('colour', 'Which colour would you like?')).text;
      };
      return (await task.delegate('order', client, 'belt', { onQuestion })).text;
    });
    const first = await calls.task('go');
    const second = await calls.task('red', { taskId: first.id });
    expect([first, second].map(({ status }) => textOf(status.message))).toEqual([
      'Which colour would you like?',
      'Pay?',
    ]);
    expect(resultOf(await calls.task('yes', { taskId: first.id }))).toBe('long string,red string,yes string');
    expect(sized).toHaveBeenCalledOnce();
  });

  test('an answer to a question that the other agent has closed does not answer its next', async () => {
    const { client } = await supplier(async (task) => {
      await task.ask('small', 'Pay 10?', { timeout: 500 }).catch(() => {});
      return (await task.ask('large', 'Pay 1000?')).text;
    });
    const calls = await front(passingOn(client));
    const { id: taskId } = await calls.task('go');
    await expect
      .poll(async () => textOf((await client.listTasks()).tasks[0].status.message))
      .toBe('Pay 1000?');
    expect(textOf((await calls.task('yes', { taskId })).status.message)).toBe('Pay 1000?');
  });

  test('it holds no worker, and outlasts a restart without being resumable', async () => {
    const [mine, theirs] = [gate(), gate()];
    const { client, states } = await supplier((task) => (task.text === 'quick' ? mine : theirs).opened);
    const options = { store: join(tempFolder(), 'tasks.db'), leaseMs: 1000 };
    const first = await start(passingOn(client), { ...options, limits: { runningTurns: 1 } });
    const before = await callsOn(first, INTERFACES[0]);
    const [slow, quick] = [await before.begin('slow'), await before.begin('quick')];
    await expect.poll(states).toEqual(['WORKING', 'WORKING']);
    mine.open('soon');
    await expect.poll(async () => resultOf(await before.get(quick.id))).toBe('Got: soon');
    await expect.poll(() => metric(first, 'tasuki_running_turns')).toBe(0);
    await first.services.runtime.close(1000);
    await first.close();

    const calls = await front(passingOn(client), options);
    theirs.open('late');
    await expect.poll(async () => resultOf(await calls.get(slow.id))).toBe('Got: late');
    expect(await states()).toEqual(['COMPLETED', 'COMPLETED']);
  });
});

describe.each(STORES)('a cancel is stored on $name', ({ create }) => {
  test.each(['cancel', 'timeout', 'crash'])(
    'and gets through after a %s, an outage and a restart',
    async (cause) => {
      let isDown = true;
      const remote = await mockAgent({
        SendMessage: (reply) => reply.result({ task: taskIn('WORKING') }),
        GetTask: (reply) => reply.result(taskIn('WORKING')),
        SubscribeToTask: () => {},
        CancelTask: (reply) => (isDown ? reply.response.destroy() : reply.result(taskIn('CANCELED'))),
      });
      const client = await connect(remote.url);
      const cancels = () => remote.calls.filter((call) => call === 'CancelTask').length;
      const run = async (task) => {
        await task
          .delegate('order', client, 'belt', { timeout: cause === 'timeout' ? 800 : undefined })
          .catch(() => {});
        await task.ask('else', 'Anything else?');
      };
      const options = { store: await create(), leaseMs: 500, retentionMs: 1 };
      const first = await start(run, options);
      const before = await callsOn(first, INTERFACES[0]);
      const { id } = await before.begin('go');
      await expect.poll(() => remote.calls).toContain('GetTask');
      if (cause === 'cancel') await before.cancel(id);
      if (cause === 'crash') first.services.runtime.cutOff(id);
      await expect.poll(cancels).toBeGreaterThan(1);
      await first.services.runtime.close(1000);
      await first.close();

      const failed = cancels();
      isDown = false;
      const calls = await front(run, options);
      await expect.poll(cancels).toBe(failed + 1);
      if (cause === 'timeout') await calls.task('no', { taskId: id });
      // Retention keeps a task until its cleanup is done.
      await expect.poll(() => calls.get(id).catch(({ reason }) => reason)).toBe('TASK_NOT_FOUND');
      expect(remote.calls.filter((call) => call === 'SendMessage')).toHaveLength(1);
    },
  );
});
