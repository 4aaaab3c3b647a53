import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { textOf } from '../../src/index.ts';
import { callsOn, collect, gate, stateOf } from '../support/calls.ts';
import { start } from '../support/servers.ts';
import { ALL_VERSIONS, preview, questionsOf, readUntil, SETUPS } from './support.ts';

async function booking(task) {
  const answers = await Promise.all([
    task.ask('day', 'Day?'),
    task.ask('seats', 'Seats?', { schema: z.int() }),
    task.ask('meal', 'Meal?'),
  ]);
  return answers.map(({ text, data }) => data ?? text).join();
}

const idOf = (task, words) =>
  task.elicitations.findLast(({ metadata }) => textOf(metadata['tasuki/question']).endsWith(words))
    .elicitationId;

test.each(SETUPS)(
  'over $binding on $name, all open questions are listed, and are answered in any order',
  async (setup) => {
    const { calls, client } = await preview(booking, setup);
    let task = await calls.task('Book');
    const taskId = task.id;
    const changes = calls.subscribe(taskId);
    await changes.next();
    expect(questionsOf(task)).toEqual(['BLOCKED Day?', 'BLOCKED Seats?', 'BLOCKED Meal?']);

    task = await calls.task('Fish', { taskId, elicitationIds: [idOf(task, 'Meal?')] });
    expect([textOf(task.status.message), questionsOf(task)]).toEqual([
      'Day?',
      ['BLOCKED Day?', 'BLOCKED Seats?', 'RESOLVED Meal?'],
    ]);
    expect(task.timeline.findLast(({ message }) => message).message.elicitationIds).toEqual([
      idOf(task, 'Meal?'),
    ]);
    expect(
      (await readUntil(changes, (event) => event.statusUpdate?.status.message))
        .slice(1)
        .map((event) => questionsOf(event.statusUpdate.status)),
    ).toEqual([
      ['RESOLVED Meal?', 'WAITING Day?', 'WAITING Seats?'],
      ['BLOCKED Day?', 'BLOCKED Seats?'],
    ]);

    const seats = idOf(task, 'Seats?');
    ({ task } = await client.send('many', { taskId, inReplyTo: seats }));
    expect(questionsOf(task).slice(1)).toEqual([
      'RESOLVED Seats?',
      'RESOLVED Meal?',
      expect.stringMatching(/^BLOCKED .+Seats\?$/s),
    ]);
    await client.send('2', { taskId, inReplyTo: seats });
    ({ task } = await client.send('Friday', { taskId }));
    expect([
      textOf(task.artifacts[0]),
      questionsOf(task).filter((one) => !one.startsWith('RESOLVED')),
    ]).toEqual(['Friday,2,Fish', []]);
    await collect(changes);
  },
);

test('a run that is kept in memory shows its question again after another is answered', async () => {
  const calls = await callsOn(await start(booking, ALL_VERSIONS, { warmAfterWaits: 0 }), {
    binding: 'JSONRPC',
    version: '1.1',
  });
  const task = await calls.task('Book');
  expect(
    textOf(
      (await calls.task('Fish', { taskId: task.id, elicitationIds: [idOf(task, 'Meal?')] })).status.message,
    ),
  ).toBe('Day?');
});

describe('a question that has closed', () => {
  async function offer(task) {
    const [tip, pay] = await Promise.all([
      task
        .ask('tip', 'Tip?', { timeout: task.text === 'Tip first' ? 200 : undefined })
        .catch(() => ({ text: 'none' })),
      task
        .ask('pay', 'Pay?', { timeout: task.text === 'Pay first' ? 200 : undefined })
        .catch(() => ({ text: 'none' })),
    ]);
    return `${tip.text} ${pay.text} ${(await task.inbox('other')).map(({ text }) => text)}`;
  }

  test.each([
    ['Tip first', 'Tip?', ['RESOLVED Tip?', 'BLOCKED Pay?'], 'none no yes'],
    ['Pay first', 'Pay?', ['BLOCKED Tip?', 'RESOLVED Pay?'], 'no none yes'],
  ])('is resolved, and its late answer answers no other: %s', async (opening, words, listed, result) => {
    const { calls } = await preview(offer);
    const task = await calls.task(opening);
    const [taskId, late] = [task.id, idOf(task, words)];
    await expect.poll(async () => questionsOf(await calls.get(taskId))).toEqual(listed);
    await expect(calls.send('yes', { taskId, metadata: { inReplyTo: late } })).rejects.toThrow(
      'no longer open',
    );
    expect(stateOf(await calls.task('yes', { taskId, elicitationIds: [late] }))).toBe('INPUT_REQUIRED');
    await expect.poll(async () => stateOf(await calls.get(taskId))).toBe('INPUT_REQUIRED');
    expect(textOf((await calls.task('no', { taskId })).artifacts[0])).toBe(result);
  });

  test('is resolved by a cancel too', async () => {
    const { calls } = await preview(booking);
    expect(questionsOf(await calls.cancel((await calls.task('Book')).id))).toEqual([
      'RESOLVED Day?',
      'RESOLVED Seats?',
      'RESOLVED Meal?',
    ]);
  });
});

test('a question stays open while the agent works on the answer to another', async () => {
  const held = gate();
  const { calls } = await preview(async (task) => {
    const [day, meal] = await Promise.all([
      task.ask('day', 'Day?').then(({ text }) => task.step('look', () => held.opened.then(() => text))),
      task.ask('meal', 'Meal?'),
    ]);
    return `${day},${meal.text}`;
  });
  const { id: taskId } = await calls.task('Book');
  const task = await calls.begin('Friday', { taskId });
  expect([stateOf(task), questionsOf(task)]).toEqual(['WORKING', ['RESOLVED Day?', 'WAITING Meal?']]);
  await calls.begin('Fish', { taskId, elicitationIds: [idOf(task, 'Meal?')] });
  held.open();
  await expect.poll(async () => textOf((await calls.get(taskId)).artifacts?.[0])).toBe('Friday,Fish');
});
