/** Combinations of calls whose replay could give another result than the first run did. */
import { setTimeout as sleep } from 'node:timers/promises';
import { APICallError } from 'ai';
import { describe, expect, onTestFinished, test } from 'vitest';
import { A2AError, textOf } from '../../src/index.ts';
import { testAgent } from '../../src/testing/index.ts';
import { callsOn, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { agentWith, start } from '../support/servers.ts';

const resultOf = (task) => task.artifacts.at(-1).parts[0].text ?? task.artifacts.at(-1).parts[0].data;

describe.each([
  ['cold', Number.POSITIVE_INFINITY],
  ['warm', 0],
])('with %s runs', (_how, warmAfterWaits) => {
  const agent = async (run) => callsOn(await start(run, {}, { warmAfterWaits }), INTERFACES[0]);

  /** Runs a task to its end, and answers each question with the next of `answers`. */
  async function finish(run, ...answers) {
    const calls = await agent(run);
    let task = await calls.task('go');
    while (stateOf(task) === 'INPUT_REQUIRED')
      task = await calls.task(answers.shift() ?? 'ok', { taskId: task.id });
    return task;
  }

  test("a step in a stream's generator belongs to that stream", async () => {
    const booked = [];
    const task = await finish(
      async ({ ask, stream, step }) => {
        for (const _ of [1, 2]) {
          const { text } = await ask('city', 'Where?');
          await stream(
            'reply',
            (async function* () {
              yield await step('book', () => booked.push(text) && `Booked ${text}`);
            })(),
          );
        }
      },
      'Oslo',
      'Lisbon',
    );
    expect([booked, task.artifacts.map(textOf)]).toEqual([
      ['Oslo', 'Lisbon'],
      ['Booked Oslo', 'Booked Lisbon'],
    ]);
  });

  test.each(['throws', 'throws midway', 'is empty'])(
    'a stream that %s does so in every turn',
    async (how) => {
      let reads = 0;
      async function* quote() {
        if (reads++ > 0) yield '900';
        else if (how === 'throws midway') yield '9';
        if (reads === 1 && how !== 'is empty') throw new Error('down');
      }
      const task = await finish(async ({ stream, ask }) => {
        const price = (await stream('quote', quote()).catch(() => ({ text: '' }))).text || '100';
        await ask('pay', `Pay ${price}?`);
        return price;
      });
      expect([resultOf(task), reads]).toEqual(['100', 1]);
    },
  );

  test.each(['ask', 'sleep'])('a race that %s won has that winner in every turn', async (winner) => {
    const calls = await agent(async (task) => {
      const first = await Promise.race([
        task.ask('ship', 'Ship it?').then(() => 'ask'),
        task.sleep('limit', winner === 'ask' ? 1000 : 20).then(() => 'sleep'),
      ]);
      await task.sleep('more', winner === 'ask' ? 1100 : 1);
      await task.ask('next', 'Next?');
      return first;
    });
    const { id: taskId } = await calls.begin('go');
    const question = async () => textOf((await calls.get(taskId)).status.message);
    if (winner === 'ask') {
      await expect.poll(question).toBe('Ship it?');
      await calls.begin('yes', { taskId });
    }
    await expect.poll(question).toBe('Next?');
    expect(resultOf(await calls.task('ok', { taskId }))).toBe(winner);
  });

  test.each([0, 30, 1300])(
    'a sleep that has lost a race holds nothing up, though the code then takes %i ms by itself',
    async (ms) => {
      const task = await finish(async ({ step, sleep: pause }) => {
        const first = await Promise.race([step('quick', () => sleep(50, 'step')), pause('limit', '1h')]);
        await sleep(ms);
        return step('after', () => `${first} won`);
      });
      expect(resultOf(task)).toBe('step won');
    },
  );

  test('a step inside a retried step keeps its key, and runs again only if it failed', async () => {
    const runs = [];
    await finish(({ step }) =>
      step(
        'order',
        async ({ attempt }) => {
          await step('charge', ({ key }) => runs.push(['charge', key]));
          await step(
            'optional',
            ({ key }) => runs.push(['optional', key]) && Promise.reject(new Error('no')),
          ).catch(() => {});
          try {
            await step(
              'ship',
              ({ key }) => runs.push(['ship', key]) && attempt < 3 && Promise.reject(new Error('busy')),
            );
          } finally {
            await step('log', () => {});
          }
        },
        { retry: { attempts: 3, delayMs: 1 } },
      ),
    );
    expect(runs.map(([name]) => name)).toEqual(['charge', 'optional', 'ship', 'ship', 'ship']);
    expect(new Set(runs.map(([, key]) => key)).size).toBe(3);
  });

  test('a retry waits for the inner steps of the attempt that failed', async () => {
    let charges = 0;
    await finish(({ step }) =>
      step(
        'order',
        ({ attempt }) =>
          Promise.all([
            step('charge', () => sleep(40, ++charges)),
            attempt === 1 && Promise.reject(new Error('busy')),
          ]),
        { retry: { attempts: 2, delayMs: 1 } },
      ),
    );
    expect(charges).toBe(1);
  });

  test('a stream or an artifact inside a retried step replaces that of the attempt that failed', async () => {
    async function* words(attempt) {
      yield 'Dear ';
      if (attempt === 1) throw new Error('cut');
      yield 'Sir';
    }
    const write =
      (task) =>
      async ({ attempt }) => {
        await task.artifact({ name: 'note', parts: [{ text: `attempt ${attempt}` }] });
        await task.stream('letter', words(attempt));
      };
    const task = await finish((task) =>
      task.step('write', write(task), { retry: { attempts: 2, delayMs: 1 } }),
    );
    expect(task.artifacts.map(textOf)).toEqual(['attempt 2', 'Dear Sir']);
  });

  test.each([
    ['a step', (task, who) => task.step('book', () => who)],
    ['a question', async (task, who) => (await task.ask('name', who)).text],
    ['a stream', async (task, who) => (await task.stream('name', [who])).text],
  ])('branches that use one name for %s each get their own, whichever comes first', async (_what, call) => {
    let turns = 0;
    const calls = await agent(async (task) => {
      const delays = turns++ % 2 ? [30, 0] : [0, 30];
      const results = await Promise.all(
        ['ann', 'bob'].map(async (who, index) => {
          if (delays[index]) await sleep(delays[index]);
          await task.artifact({ name: 'note', parts: [{ text: `for ${who}` }] });
          return call(task, who);
        }),
      );
      await task.ask('last', 'last');
      return results;
    });
    let task = await calls.task('go');
    while (stateOf(task) === 'INPUT_REQUIRED') {
      const { message } = task.status;
      task = await calls.task(textOf(message), {
        taskId: task.id,
        metadata: { inReplyTo: message.messageId },
      });
    }
    expect(resultOf(task)).toEqual(['ann', 'bob']);
    expect(
      task.artifacts
        .filter(({ name }) => name === 'note')
        .map(textOf)
        .sort(),
    ).toEqual(['for ann', 'for bob']);
  });

  test('a generator may ask, and its stream is whole afterwards', async () => {
    const task = await finish(
      (task) =>
        task.stream(
          'letter',
          (async function* () {
            yield 'Dear ';
            yield (await task.ask('who', 'Who?')).text;
          })(),
        ),
      'Ann',
    );
    expect(task.artifacts.map(textOf)).toEqual(['Dear Ann']);
  });

  test("a step's error keeps what libraries test, and no credential", async () => {
    const seen = [];
    const thrown = Object.assign(
      new APICallError({
        message: 'Slow down',
        url: 'https://model.test',
        requestBodyValues: {},
        statusCode: 429,
        responseHeaders: { 'retry-after': '2' },
        cause: new TypeError('fetch failed', { cause: new A2AError('TIMEOUT', 'Late') }),
      }),
      { config: { headers: { Authorization: 'Bearer hunter2', accept: 'text' } }, socket: new Map() },
    );
    await finish(async (task) => {
      seen.push(await task.step('model', () => Promise.reject(thrown)).catch((error) => error));
      await task.ask('q', '?');
    });
    for (const error of seen) {
      expect([
        APICallError.isInstance(error),
        error.cause instanceof TypeError,
        error.cause.cause instanceof A2AError,
      ]).toEqual([true, true, true]);
      expect(error).toMatchObject({
        isRetryable: true,
        statusCode: 429,
        responseHeaders: { 'retry-after': '2' },
      });
      expect([error.config, error.socket]).toEqual([{ headers: { accept: 'text' } }, undefined]);
    }
    expect(seen).toHaveLength(warmAfterWaits === 0 ? 1 : 2);
  });

  test('bytes in a result become base64', async () => {
    const bytes = new Uint8Array([1, 2, 3]);
    const task = await finish(({ step }) => step('read', () => ({ bytes, buffer: bytes.buffer })));
    expect(resultOf(task)).toEqual({ bytes: 'AQID', buffer: 'AQID' });
  });

  test('after an answer, the request and the history are those of the answer', async () => {
    const calls = await agent(async (task) => {
      await task.ask('q', 'Which?');
      return [task.metadata, task.history.map(textOf)];
    });
    const { id: taskId } = await calls.task('go');
    const message = { messageId: 'm', role: 'ROLE_USER', taskId, parts: [{ text: 'this' }] };
    const { task } = await calls.call('SendMessage', { message, metadata: { n: 2 } });
    expect(resultOf(task)).toEqual([{ n: 2 }, ['go', 'Which?', 'this']]);
  });
});

test.each([
  ['chat', (task) => task.ask('more', 'More?')],
  ['loop of sleeps', (task) => task.sleep('nap', 3)],
])('a long %s is not replayed in each turn', async (what, wait) => {
  let runs = 0;
  const server = await start(async (task) => {
    runs++;
    for (let round = 0; round < 40; round++) await task.step('work', () => round).then(() => wait(task));
  });
  const calls = await callsOn(server, INTERFACES[0]);
  let task = await calls.task('go');
  while (stateOf(task) === 'INPUT_REQUIRED')
    task = await calls.task('yes', { taskId: task.id }, { historyLength: 0 });
  expect(stateOf(task)).toBe('COMPLETED');
  expect(runs).toBeLessThanOrEqual(11);
  expect((await calls.get(task.id)).history).toHaveLength(what === 'chat' ? 81 : 1);
});

test('of two steps with one name, the one that was cut off runs again with its own key', async () => {
  const [first, keys] = [gate(), []];
  const agent = await testAgent(
    agentWith({
      resumable: true,
      async run(task) {
        const slow = task.step('pay', ({ key }) => (keys.push(key) === 1 ? first.opened : 'slow'));
        const quick = task.step('pay', () => 'quick');
        return [await slow, await quick];
      },
    }),
  );
  onTestFinished(agent.close);
  agent.crash({ after: 'pay' });
  expect([resultOf((await agent.send('go')).task), keys]).toEqual([
    ['slow', 'quick'],
    [keys[0], keys[0]],
  ]);
});

test('a later turn sees the earlier tasks as the first turn saw them', async () => {
  const server = await start(async (task) => {
    if (task.text === 'first') return (await task.ask('colour', 'Which?')).text;
    const before = (await task.earlierTasks()).map(stateOf);
    await task.ask('go', 'Go on?');
    return [before, (await task.earlierTasks()).map(stateOf)].join(' ');
  });
  const calls = await callsOn(server, INTERFACES[0]);
  const first = await calls.task('first');
  const second = await calls.task('second', { contextId: first.contextId });
  await calls.task('red', { taskId: first.id });
  expect(textOf((await calls.task('yes', { taskId: second.id })).artifacts[0])).toBe(
    'INPUT_REQUIRED COMPLETED',
  );
});

test('a retry repeats an inner step that failed, though another branch went on after that', async () => {
  let hasFailed = false;
  const server = await start((task) => {
    async function order(item) {
      await task.step('charge', async () => {
        if (item === 0 && !hasFailed) {
          hasFailed = true;
          throw new Error('Unavailable');
        }
        await sleep(20);
      });
      return task.step('ship', () => item);
    }
    async function orderAll() {
      const results = await Promise.allSettled([0, 1].map(order));
      if (results.some(({ reason }) => reason)) throw new Error('An item failed');
      return results.map(({ value }) => value).join();
    }
    return task.step('order', orderAll, { retry: { attempts: 2, delayMs: 1 } });
  });
  expect((await (await callsOn(server, INTERFACES[0])).task('go')).artifacts.map(textOf)).toEqual(['0,1']);
});

test.each([
  [
    'awaited one by one',
    true,
    async (price) => {
      for (const started of [0, 1, 2].map(price)) await started;
    },
  ],
  ['in Promise.all', false, (price) => Promise.all([0, 1, 2].map(price))],
  [
    'in a loop',
    false,
    async (price) => {
      for (const item of [0, 1, 2]) await price(item);
    },
  ],
  [
    'in a generator',
    false,
    (price, task) =>
      task.stream(
        'prices',
        (async function* () {
          for (const item of [0, 1, 2]) yield `${await price(item)}`;
        })(),
      ),
  ],
])('namesakes that follow outside work, %s, are warned of: %s', async (_how, warns, run) => {
  const server = await start((task) =>
    run(async (item) => {
      await sleep(30 - item * 10);
      return task.step('price', () => item);
    }, task),
  );
  await (await callsOn(server, INTERFACES[0])).task('go');
  expect(server.logs.filter(({ level }) => level === 'warn').map(({ name }) => name)).toEqual(
    warns ? ['price'] : [],
  );
});
