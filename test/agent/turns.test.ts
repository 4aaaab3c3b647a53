import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { A2AError, textOf } from '../../src/index.ts';
import { isTerminal, statusOf } from '../../src/protocol/task-state.ts';
import { callsOn, collect, INTERFACES, outline, stateOf } from '../support/calls.ts';
import { start } from '../support/servers.ts';

const agent = async (members) => callsOn(await start(members), INTERFACES[0]);
const resultOf = (task) => task.artifacts.at(-1).parts[0].text ?? task.artifacts.at(-1).parts[0].data;

test('a later turn repeats no step, progress, artifact or stream', async () => {
  const keys = [];
  const calls = await agent(async (task) => {
    await task.progress('Before');
    const seat = await task.step('hold', ({ key }) => ({ seat: keys.push(key), at: new Date(0) }));
    await task.artifact({ name: 'offer', parts: [{ text: 'offer' }] });
    await task.stream('terms', ['a', 'b']);
    await task.ask('ok', 'Book?');
    await task.progress('After');
    return seat;
  });
  const { id } = await calls.task('go');
  expect(outline(await collect(calls.stream('yes', { taskId: id })))).toEqual([
    'task WORKING',
    'WORKING After',
    'artifact',
    'COMPLETED',
  ]);
  const task = await calls.get(id);
  expect(task.artifacts.map(({ name }) => name)).toEqual(['offer', 'terms', 'result']);
  expect(resultOf(task)).toEqual({ seat: 1, at: '1970-01-01T00:00:00.000Z' });
  expect(keys).toHaveLength(1);
});

test('try, catch and finally around ask do not break the pause', async () => {
  const ran = [];
  const calls = await agent(async (task) => {
    try {
      return (await task.ask('q', '?')).text;
    } catch {
      ran.push('catch');
      return 'swallowed';
    } finally {
      ran.push('finally');
    }
  });
  const waiting = await calls.task('go');
  expect([stateOf(waiting), ran]).toEqual(['INPUT_REQUIRED', []]);
  expect([resultOf(await calls.task('yes', { taskId: waiting.id })), ran]).toEqual(['yes', ['finally']]);
});

test('a name may be used again, as in a loop', async () => {
  const keys = new Set();
  const calls = await agent(async ({ ask, step }) => {
    let sum = 0;
    for (
      let answer = await ask('n', 'Number?');
      answer.text !== 'stop';
      answer = await ask('n', 'Another?')
    ) {
      sum += await step('add', ({ key }) => keys.add(key) && Number(answer.text));
    }
    return sum;
  });
  const { id } = await calls.task('go');
  for (const text of ['1', '20', '300']) await calls.task(text, { taskId: id });
  expect([resultOf(await calls.task('stop', { taskId: id })), keys.size]).toEqual([321, 3]);
});

test('questions asked together come one at a time, after the steps under way', async () => {
  let runs = 0;
  const calls = await agent(async (task) => {
    const slow = task.step('slow', () => sleep(20, ++runs));
    const [a, b] = await Promise.all([task.ask('a', 'A?'), task.ask('b', 'B?')]);
    return `${a.text}${b.text}${await slow}`;
  });
  const { id } = await calls.task('go');
  expect(textOf((await calls.task('x', { taskId: id })).status.message)).toBe('B?');
  expect(resultOf(await calls.task('y', { taskId: id }))).toBe('xy1');
});

test('parallel branches that share step names get their own results again', async () => {
  const calls = await agent(async ({ step, ask }) => {
    const book = async ([who, ms]) =>
      `${who} ${await step('lookup', () => sleep(ms)).then(() => step('book', () => who))}`;
    const tickets = await Promise.all(
      [
        ['alice', 60],
        ['bob', 1],
      ].map(book),
    );
    await ask('q', '?');
    return tickets;
  });
  expect(resultOf(await calls.task('ok', { taskId: (await calls.task('go')).id }))).toEqual([
    'alice alice',
    'bob bob',
  ]);
});

test('work begun beside a question is done once, before the question', async () => {
  let runs = 0;
  const calls = await agent(async (task) => {
    const offer = async () =>
      task.artifact({ name: 'offer', parts: [{ data: await task.step('hold', () => ++runs) }] });
    await Promise.all([
      task.ask('q', '?'),
      offer(),
      task.stream('options', ['a']),
      task.artifact({ name: 'menu', parts: [{ text: 'm' }] }),
    ]);
  });
  const asked = await calls.task('go');
  expect(asked.artifacts.map(({ name }) => name).sort()).toEqual(['menu', 'offer', 'options']);
  expect([(await calls.task('ok', { taskId: asked.id })).artifacts, runs]).toEqual([asked.artifacts, 1]);
});

test.each([
  ['comes to its question again', true, ['turn 1']],
  ['skips the question', false, ['turn 1', 'turn 2']],
])(
  'when a turn %s, an artifact with other content is neither doubled nor lost',
  async (_what, asksAgain, expected) => {
    let turns = 0;
    const calls = await agent(async (task) => {
      await task.artifact({ parts: [{ text: `turn ${++turns}` }] });
      if (turns === 1 || asksAgain) await task.authorize('login', 'Log in');
    });
    expect((await calls.task('ok', { taskId: (await calls.task('go')).id })).artifacts.map(textOf)).toEqual(
      expected,
    );
  },
);

test('stream gives its text in every turn', async () => {
  const calls = await agent(
    async (task) =>
      `${(await task.stream('draft', ['Dear ', 'Sir'])).text}, ${(await task.ask('q', '?')).text}`,
  );
  expect(resultOf(await calls.task('ok', { taskId: (await calls.task('go')).id }))).toBe('Dear Sir, ok');
});

test.each([0, 30])('a step that fails after %i ms fails the task only if nothing heeded it', async (ms) => {
  const calls = await agent(async (task) => {
    const failing = task.step('pay', () => sleep(ms).then(() => Promise.reject(new Error('declined'))));
    if (task.text === 'catch') failing.catch(() => {});
    await sleep(15);
  });
  expect([stateOf(await calls.task('catch')), stateOf(await calls.task('ignore'))]).toEqual([
    'COMPLETED',
    'FAILED',
  ]);
});

test('a step that failed fails the same way in later turns', async () => {
  let runs = 0;
  const calls = await agent(async (task) => {
    const why = await task
      .step('pay', () => Promise.reject(Object.assign(new RangeError(`declined ${++runs}`), { code: 7 })))
      .catch((error) => `${error} ${error.code}`);
    await task.ask('q', why);
    return why;
  });
  expect(resultOf(await calls.task('ok', { taskId: (await calls.task('go')).id }))).toBe(
    'RangeError: declined 1 7',
  );
});

test("a skill's own run is chosen by skillId, and keeps the task in later turns", async () => {
  const skill = {
    id: 'refund',
    name: 'Refund',
    description: 'Pays back.',
    run: (task) => task.ask('q', '?').then(() => task.skill),
  };
  const calls = await agent({ skills: [skill], run: () => 'general' });
  expect(resultOf(await calls.task('x'))).toBe('general');
  const { id } = await calls.task('x', { metadata: { skillId: 'refund' } });
  expect(resultOf(await calls.task('yes', { taskId: id }))).toBe('refund');
  await expect(calls.send('x', { metadata: { skillId: 'nope' } })).rejects.toThrow(
    'expected one of "refund"',
  );
});

test('output that was not awaited still comes before the end, and output after reject is dropped', async () => {
  async function* slowly() {
    for (const chunk of ['a', 'b']) yield sleep(5, chunk);
  }
  const calls = await agent(async (task) => {
    if (task.text === 'go') return void task.stream('late', slowly());
    await task.reject('No');
    await task.progress('More');
    return 'more';
  });
  expect(textOf((await calls.task('go')).artifacts[0])).toBe('ab');
  expect(outline(await collect(calls.stream('refuse')))).toEqual([
    'task SUBMITTED',
    'WORKING',
    'REJECTED No',
  ]);
});

test.each([
  ['Invalid artifact: parts', (task) => task.artifact({ name: 'a', parts: [] })],
  ['Invalid chunk', (task) => task.stream('a', [5])],
  ['task.step takes a name', (task) => task.step(() => 1)],
  ['inside a step', (task) => task.step('s', () => task.ask('q', '?'))],
  ['BigInt', () => ({ big: 1n })],
])('a misuse fails the task, and the log says: %s', async (words, run) => {
  const server = await start(run);
  expect(stateOf(await (await callsOn(server, INTERFACES[0])).task('go'))).toBe('FAILED');
  expect(server.logs.find(({ level }) => level === 'error').err.message).toContain(words);
});

test("reply may refuse with a protocol error, but another agent's refusal is not passed off as ours", async () => {
  const other = await connect((await start(() => 'ok')).url);
  const calls = await agent({
    async reply({ text }) {
      if (text === 'refuse') throw new A2AError('PERMISSION_DENIED', 'Members only');
      await other.send('x');
    },
  });
  await expect(calls.send('refuse')).rejects.toMatchObject({ httpStatus: 403, message: 'Members only' });
  await expect(calls.send('relay')).rejects.toMatchObject({ code: -32603 });
});

test('property: any interleaving of cancel, answer and completion ends in exactly one terminal state', async () => {
  const calls = await agent(async (task) => {
    const delay = Number((await task.ask('q', '?')).text);
    if (delay > 0) await sleep(delay);
    return 'done';
  });
  const moves = fc.array(fc.tuple(fc.constantFrom('cancel', 'answer', 'answer'), fc.nat(3)), {
    minLength: 1,
    maxLength: 4,
  });
  await fc.assert(
    fc.asyncProperty(moves, fc.nat(2), async (planned, workMs) => {
      const { id } = await calls.task('go');
      const events = calls.subscribe(id);
      await events.next();
      const outcomes = await Promise.all(
        planned.map(async ([move, delay]) => {
          await sleep(delay);
          const made = move === 'cancel' ? calls.cancel(id) : calls.task(String(workMs), { taskId: id });
          return [move, await made.then(stateOf, (error) => error.reason)];
        }),
      );
      const final = await calls.get(id);
      const ends = (await collect(events))
        .flatMap((event) => statusOf(event) ?? [])
        .filter(({ state }) => isTerminal(state));
      expect(ends).toEqual([final.status]);
      for (const [move, outcome] of outcomes) {
        if (move === 'answer') expect([stateOf(final), 'UNSUPPORTED_OPERATION']).toContain(outcome);
        else expect(outcome).toBe(stateOf(final) === 'CANCELED' ? 'CANCELED' : 'TASK_NOT_CANCELABLE');
      }
    }),
  );
});
