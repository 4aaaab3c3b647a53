import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Call } from '../../src/agent/journal/call.ts';
import { createHandler, textOf } from '../../src/index.ts';
import { testAgent } from '../../src/testing/index.ts';
import { callsOn, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { agentWith, metric, start } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

const resultOf = (task) => task.artifacts?.at(-1).parts[0].text ?? task.artifacts?.at(-1).parts[0].data;
const replyTo = ({ id, status }) => ({ taskId: id, metadata: { inReplyTo: status.message.messageId } });
const NOT_OPEN = { code: -32004, message: expect.stringContaining('no longer open') };

async function served(run, options) {
  const server = await start(run, options);
  const calls = await callsOn(server, INTERFACES[0]);
  const result = (id) => expect.poll(async () => resultOf(await calls.get(id)));
  const paused = () => expect.poll(() => metric(server, 'tasuki_running_turns')).toBe(0);
  return { server, calls, result, paused };
}

const post = (url, body, headers = {}) =>
  fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(body),
  });

describe.each(STORES)('on $name', ({ create }) => {
  const replicas = async (run) => {
    const options = { store: await create(), leaseMs: 1000 };
    return [await served(run, options), await served(run, options)];
  };

  test.each(['ask', 'authorize', 'waitFor', 'receive'])(
    'a timeout on %s runs catch and finally',
    async (method) => {
      const [{ calls, result }] = await replicas(async (task) => {
        const ran = [];
        try {
          await task[method]('go', ...(method.startsWith('a') ? ['Go?'] : []), { timeout: '50ms' });
        } catch (error) {
          ran.push(error instanceof Error && error.name);
        } finally {
          ran.push(await task.step('release', () => 'released'));
        }
        await task.sleep('replay', 1);
        return ran;
      });
      await result((await calls.begin('go')).id).toEqual(['TimeoutError', 'released']);
    },
  );

  test('an answer that comes twice, or late, changes nothing', async () => {
    const [{ calls }, other] = await replicas(async (task) => {
      await task.ask('small', 'Pay 10?');
      await task.ask('brief', 'Tip?', { timeout: 300 }).catch(() => {});
      return (await task.ask('large', 'Pay 1000?')).text;
    });
    const first = await calls.task('go');
    const both = await Promise.allSettled([calls, other.calls].map((via) => via.task('yes', replyTo(first))));
    expect(both.find(({ reason }) => reason)?.reason).toMatchObject(NOT_OPEN);
    await expect.poll(async () => textOf((await calls.get(first.id)).status.message)).toBe('Pay 1000?');
    const before = await calls.get(first.id);
    for (const closed of [first, both.find(({ value }) => value).value])
      await expect(calls.task('yes', replyTo(closed))).rejects.toMatchObject(NOT_OPEN);
    expect(await calls.get(first.id)).toEqual(before);
    expect(resultOf(await calls.task('no', replyTo(before)))).toBe('no');
  });

  test.each([true, false])(
    "an answer still answers while a timer's turn runs on another replica (it names its question: %s)",
    async (names) => {
      const [reminding, reminded] = [gate(), gate()];
      const [{ calls, result }, other] = await replicas(async (task) => {
        const remind = async () => {
          await task.sleep('wait', 100);
          await task.progress('Reminding');
          await task.step('remind', () => reminding.open() ?? reminded.opened);
        };
        return (await Promise.all([task.ask('ship', 'Ship it?'), remind()]))[0].text;
      });
      const asked = await calls.task('go');
      await reminding.opened;
      await other.calls.begin('yes', names ? replyTo(asked) : { taskId: asked.id });
      reminded.open();
      await result(asked.id).toBe('yes');
    },
  );

  test('events wait for their call, come once for each key, and reach a task from any replica', async () => {
    const started = gate();
    const [{ calls, result, paused }, other] = await replicas(async (task) => {
      await task.step('work', () => started.opened);
      return [await task.waitFor('paid'), await task.waitFor('paid'), await task.waitFor('paid')];
    });
    const { id } = await calls.begin('go');
    await Promise.all([1, 1].map(() => other.server.notify(id, 'paid', { n: 1 }, { key: 'k' })));
    await other.server.notify(id, 'shipped', 'other', { key: 'k' });
    await other.server.notify(id, 'paid', 'odd \0 \ud800');
    started.open();
    await paused();
    await other.server.notify(id, 'paid', null);
    await result(id).toEqual([{ n: 1 }, 'odd \0 \ud800', null]);
    await other.server.notify(id, 'paid', { n: 1 }, { key: 'k' });
    await expect(other.server.notify(id, 'paid', 4)).rejects.toThrow('has ended');
    await expect(other.server.notify('nope', 'paid', 4)).rejects.toMatchObject({ code: -32001 });
  });

  test('a caller steers a working task through inbox and receive', async () => {
    const [looked, sent] = [gate(), gate()];
    const [{ calls, result, paused }, other] = await replicas(async (task) => {
      const before = await task.inbox('news');
      await task.step('work', () => looked.open() ?? sent.opened);
      const meanwhile = await task.inbox('news');
      const next = await task.receive('next');
      return [before, meanwhile, [next], await task.inbox('news')].map((list) =>
        list.map(({ text }) => text),
      );
    });
    const { id: taskId } = await calls.begin('go');
    await looked.opened;
    for (const text of ['one', 'two']) await other.calls.begin(text, { taskId });
    sent.open();
    await paused();
    expect(stateOf(await calls.get(taskId))).toBe('WORKING');
    await other.calls.begin('three', { taskId });
    await result(taskId).toEqual([[], ['one', 'two'], ['three'], []]);
  });

  test('an event that came in time beats its timeout, and one that came late does not, though no server ran', async () => {
    const store = await create();
    const run = (task) => task.waitFor('paid', { timeout: 1000 }).catch(({ name }) => name);
    const first = await served(run, { store });
    const elsewhere = await start({ name: 'Another agent', run }, { store });
    const tasks = [await first.calls.begin('early'), await first.calls.begin('late')];
    await first.paused();
    await first.server.close();
    await elsewhere.notify(tasks[0].id, 'paid', 'in time');
    await sleep(1100);
    await elsewhere.notify(tasks[1].id, 'paid', 'late');
    const { result } = await served(run, { store, leaseMs: 500 });
    await result(tasks[0].id).toBe('in time');
    await result(tasks[1].id).toBe('TimeoutError');
  });
});

test('a message that inbox takes while receive is being chosen for it is not given to both', async () => {
  const [waiting, choosing] = [gate(), gate()];
  const { calls, result } = await served(async (task) => {
    const next = task.receive('next');
    const news = task.step('work', () => waiting.open() ?? choosing.opened.then(() => task.inbox('news')));
    return (await Promise.all([news, next])).flat().map(({ text }) => text);
  });
  const { id: taskId } = await calls.begin('go');
  await waiting.opened;
  await sleep(100);
  const refresh = vi.spyOn(Call.prototype, 'refresh');
  onTestFinished(() => refresh.mockRestore());
  refresh.mockImplementationOnce(() => choosing.open() ?? sleep(300));
  await calls.begin('one', { taskId });
  await choosing.opened;
  await sleep(400);
  await calls.begin('two', { taskId });
  await result(taskId).toEqual(['one', 'two']);
});

test.each(INTERFACES)('an answer names its question over $binding $version', async (via) => {
  const calls = await callsOn(
    await start(async (task) => [await task.ask('a', 'A?'), await task.ask('b', 'B?')].length),
    via,
  );
  const first = await calls.task('go');
  await calls.task('yes', replyTo(first));
  await expect(calls.task('yes', replyTo(first))).rejects.toThrow('no longer open');
  await expect(calls.task('yes', { taskId: first.id, metadata: { inReplyTo: 7 } })).rejects.toThrow(
    'inReplyTo',
  );
});

test('a retried answer joins the first, even if it now names the next question', async () => {
  const { calls } = await served(
    async (task) => [await task.ask('a', 'A?'), await task.ask('b', 'B?')].length,
  );
  const second = await calls.task('yes', { ...replyTo(await calls.task('go')), messageId: 'm' });
  expect(await calls.task('yes', { ...replyTo(second), messageId: 'm' })).toEqual(second);
});

test('a message to a working task never answers a later question', async () => {
  const sent = gate();
  const { calls } = await served(async (task) => {
    await task.step('work', () => sent.opened);
    return (await task.ask('pay', 'Pay?')).text;
  });
  const { id: taskId } = await calls.begin('go');
  await calls.begin('yes', { taskId });
  sent.open();
  await expect.poll(async () => stateOf(await calls.get(taskId))).toBe('INPUT_REQUIRED');
  expect(resultOf(await calls.task('no', { taskId }))).toBe('no');
});

test('reminders beside a question leave it open, and in the history once', async () => {
  let reminders = 0;
  const { calls } = await served(async (task) => {
    const answer = task.ask('ship', 'Ship it?').then(({ text }) => text);
    for (; ; await task.step('remind', () => reminders++)) {
      const text = await Promise.race([answer, task.sleep('wait', reminders < 3 ? 20 : '1h')]);
      if (text) return text;
      await task.progress('Still waiting');
    }
  });
  const asked = await calls.task('go');
  await expect
    .poll(async () => [reminders, (await calls.get(asked.id)).status.message])
    .toEqual([3, asked.status.message]);
  const done = await calls.task('yes', replyTo(asked));
  expect([resultOf(done), done.history.map(textOf)]).toEqual(['yes', ['go', 'Ship it?', 'yes']]);
});

test('a question that has lost a race gives way to the next', async () => {
  const { calls } = await served(async (task) => {
    for (const [round, limit] of [20, '1h'].entries()) {
      const answer = await Promise.race([task.ask('ship', `Round ${round}?`), task.sleep('limit', limit)]);
      if (answer) return `${round} ${answer.text}`;
    }
  });
  const { id } = await calls.begin('go');
  await expect.poll(async () => textOf((await calls.get(id)).status.message)).toBe('Round 1?');
  expect(resultOf(await calls.task('yes', { taskId: id }))).toBe('1 yes');
});

test.each(['next wait is open', 'code is between waits'])(
  'a wait that has lost a race takes no event while the %s',
  async (when) => {
    const [lost, sent] = [gate(), gate()];
    const { server, calls, result, paused } = await served(async (task) => {
      await Promise.race([task.waitFor('paid'), task.sleep('poll', 10)]);
      await task.step('check', () => lost.open() ?? (when.startsWith('code') && sent.opened));
      await task.sleep('replay', 1);
      return [
        await task.waitFor('paid'),
        await task.waitFor('paid', { timeout: 50 }).catch(({ name }) => name),
      ];
    });
    const { id } = await calls.begin('go');
    await lost.opened;
    if (when.startsWith('next')) await paused();
    await server.notify(id, 'paid', 'once');
    await sleep(30).then(sent.open);
    await result(id).toEqual(['once', 'TimeoutError']);
  },
);

describe('a loop that races', () => {
  /** Calls `work` from a queue, as a pool does, so that no stack trace leads back to `run`. */
  const pooled = (work) => new Promise((resolve) => setImmediate(async () => resolve(await work())));
  const tagged = (wait) => wait.then((value) => value);
  const asItIs = (wait) => wait;

  test.each([
    ['itself', asItIs],
    ['a promise made from it', tagged],
  ])('takes an event once, if it races one wait again and again as %s', async (_how, wrap) => {
    const [emailing, sent] = [gate(), gate()];
    const { server, calls, result, paused } = await served(async (task) => {
      const instalments = [];
      while (instalments.length < 2) {
        const payment = wrap(task.waitFor('paid'));
        for (let ms = instalments.length ? '1h' : 1; ; ms = '1h') {
          const paid = await Promise.race([payment, task.sleep('remind', ms)]);
          if (paid && instalments.push(paid)) break;
          await task.step('email', () => emailing.open() ?? sent.opened);
        }
      }
      return instalments;
    });
    const { id } = await calls.begin('go');
    await emailing.opened;
    await server.notify(id, 'paid', 'first');
    await sleep(50);
    sent.open();
    await paused();
    await server.notify(id, 'paid', 'second');
    await result(id).toEqual(['first', 'second']);
  });

  test.each([
    ['in a pool', pooled],
    [
      'with a second handler',
      (work) => Promise.all([work()].map((loop) => loop.catch(() => {}) && loop)).then(([one]) => one),
    ],
  ])('gives an event to its latest wait, %s', async (_how, within) => {
    let reminders = 0;
    const { server, calls, result } = await served((task) =>
      within(async () => {
        for (;;) {
          const paid = await Promise.race([task.waitFor('paid'), task.sleep('remind', 20)]);
          if (paid) return paid;
          await task.step('email', () => sleep(20, reminders++));
        }
      }),
    );
    const { id } = await calls.begin('go');
    await expect.poll(() => reminders).toBeGreaterThan(1);
    await server.notify(id, 'paid', 'in full');
    await result(id).toBe('in full');
  });

  test('does not show its earlier questions once the latest is answered', async () => {
    const { calls, paused } = await served(async (task) => {
      for (const ms of [1, 1, '1h'])
        if (await Promise.race([task.ask('buy', `Buy? ${ms}`), task.sleep('remind', ms)])) break;
      await task.sleep('ship', '1h');
    });
    const { id } = await calls.begin('go');
    await expect.poll(async () => textOf((await calls.get(id)).status.message)).toBe('Buy? 1h');
    await calls.begin('yes', { taskId: id });
    await paused();
    expect(stateOf(await calls.get(id))).toBe('WORKING');
  });
});

test('a message with inReplyTo false goes to the inbox, though a question is open', async () => {
  const { calls } = await served(async (task) => [
    (await task.ask('where', 'Address?')).text,
    ...(await task.inbox('notes')).map(({ text }) => text),
  ]);
  const { id: taskId } = await calls.task('go');
  expect(stateOf(await calls.task('add a chair', { taskId, metadata: { inReplyTo: false } }))).toBe(
    'INPUT_REQUIRED',
  );
  expect(resultOf(await calls.task('Oslo', { taskId }))).toEqual(['Oslo', 'add a chair']);
});

test('waits that are open when run returns are dropped', async () => {
  const { calls } = await served((task) => {
    for (const wait of [task.ask('q', '?'), task.waitFor('paid'), task.sleep('nap', '1h')])
      wait.then(() => {});
    return 'done';
  });
  expect(resultOf(await calls.task('go'))).toBe('done');
});

describe('a grant', () => {
  test.each(['beside', 'before'])('is taken during a long step %s the authorization', async (where) => {
    const [working, granted] = [gate(), gate()];
    const { server, calls, result } = await served(async (task) => {
      const work = task.step('work', () =>
        sleep(20)
          .then(working.open)
          .then(() => granted.opened),
      );
      if (where === 'before') await work;
      return (await Promise.all([task.authorize('boss', 'Approve'), work]))[0].value;
    });
    const { id } = await calls.begin('go');
    await working.opened;
    await server.grant(id, 'boss', 'approved');
    granted.open();
    await result(id).toBe('approved');
  });

  test('is refused after its timeout', async () => {
    const { server, calls } = await served(async (task) => {
      await task.authorize('boss', 'Approve', { timeout: 20 }).catch(() => {});
      await task.ask('other', 'Anything else?');
    });
    const { id } = await calls.begin('go');
    await expect.poll(async () => stateOf(await calls.get(id))).toBe('INPUT_REQUIRED');
    await expect(server.grant(id, 'boss')).rejects.toThrow('not waiting');
  });
});

describe('a callback URL', () => {
  const paying = (urls) => async (task) => {
    urls.push(await task.callbackUrl('paid/../€'));
    await task.ask('q', '?');
    urls.push(await task.callbackUrl('paid/../€'));
    return [await task.waitFor('paid/../€'), await task.waitFor('paid/../€')];
  };

  test('is stable, needs no credential, stays out of the log, and ends with its task', async () => {
    const urls = [];
    const { server, calls, result } = await served(paying(urls));
    const { id: taskId } = await calls.task('go');
    const [url] = urls;
    for (const body of [{ n: 1 }, { n: 'again' }])
      expect((await post(url, body, { 'idempotency-key': 'k' })).status).toBe(200);
    await calls.begin('ok', { taskId });
    await post(url, { n: 2 });
    await result(taskId).toEqual([{ n: 1 }, { n: 2 }]);
    expect([new Set(urls).size, url.startsWith(server.url), (await post(url, {})).status]).toEqual([
      1,
      true,
      410,
    ]);
    expect(JSON.stringify([server.logs, await calls.get(taskId)])).not.toContain(url.split('/').at(-1));
  });

  test("refuses a wrong secret, another task's secret, and a bad body", async () => {
    const urls = [];
    const { calls } = await served(paying(urls));
    const [one, other] = [await calls.task('go'), await calls.task('go')];
    const [url] = urls;
    const statuses = await Promise.all([
      post(`${url}x`, {}),
      post(url.replace(one.id, other.id), {}),
      post(url.replace(/[^/]+$/, ''), {}),
      fetch(url),
      post(url, 'x'.repeat(300_000)),
      fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{' }),
    ]);
    expect(statuses.map(({ status }) => status)).toEqual([404, 404, 404, 405, 413, 400]);
  });

  test('is under publicUrl, and a handler without one says so', async () => {
    const run = (task) => task.callbackUrl('paid').catch(({ message }) => message);
    const send = async (options) => {
      const handler = await createHandler(agentWith({ run }), {
        store: ':memory:',
        auth: { tokens: { a: 'secret-token' } },
        logLevel: 'error',
        ...options,
      });
      onTestFinished(() => handler.close());
      const headers = {
        'content-type': 'application/json',
        'a2a-version': '1.0',
        authorization: 'Bearer secret-token',
      };
      const message = { messageId: 'm', role: 'ROLE_USER', parts: [{ text: 'go' }] };
      const card = await (
        await handler.fetch(new Request('http://caller.test/.well-known/agent-card.json', { headers }))
      ).json();
      const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message } });
      const url = new URL(new URL(card.supportedInterfaces[0].url).pathname, 'http://caller.test');
      return resultOf(
        (await (await handler.fetch(new Request(url, { method: 'POST', headers, body }))).json()).result.task,
      );
    };
    expect(await send({ publicUrl: 'https://shop.test' })).toMatch(/^https:\/\/shop\.test\/callbacks\//);
    expect(await send({})).toContain('needs the option publicUrl');
  });

  test('works in testAgent, as notify does', async () => {
    const urls = [];
    const agent = await testAgent(agentWith({ run: paying(urls) }));
    onTestFinished(agent.close);
    const { task } = await agent.send('go');
    await agent.callback(urls[0], 1);
    await agent.notify(task.id, 'paid/../€', 2);
    expect(resultOf((await agent.send('ok', { taskId: task.id })).task)).toEqual([1, 2]);
  });
});

test.each([
  ['timout', (task) => task.ask('q', '?', { timout: 5 })],
  ['takes milliseconds', (task) => task.waitFor('paid', { timeout: 'soon' })],
  ['inside a step', (task) => task.step('s', () => task.receive('next'))],
])('a wrong wait says why: %s', async (words, wait) => {
  const { calls } = await served((task) =>
    Promise.resolve(task)
      .then(wait)
      .catch(({ message }) => message),
  );
  expect(resultOf(await calls.task('go'))).toContain(words);
});
