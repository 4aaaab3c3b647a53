import { expect, onTestFinished, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { testAgent } from '../../src/testing/index.ts';
import { collect, outline, stateOf } from '../support/calls.ts';
import { agentWith } from '../support/servers.ts';

async function driven(members) {
  const agent = await testAgent(agentWith(members));
  onTestFinished(agent.close);
  return agent;
}

test.each([
  [{ after: 'book' }, true, 'COMPLETED', ['book', 'finally', 'pay']],
  [{ during: 'book' }, true, 'COMPLETED', ['book', 'book', 'finally', 'pay']],
  [{ after: 'book' }, false, 'FAILED', ['book']],
])('a crash %j with resumable %s ends as %s, having run %j', async (point, resumable, state, expected) => {
  const ran = [];
  const agent = await driven({
    resumable,
    async run(task) {
      await task.step('book', () => ran.push('book')).finally(() => ran.push('finally'));
      await task.step('pay', () => ran.push('pay'));
    },
  });
  agent.crash(point);
  expect([stateOf((await agent.send('go')).task), ran]).toEqual([state, expected]);
});

test('a crash that never comes fails the test', async () => {
  const agent = await testAgent(agentWith({ run: () => 'ok' }));
  agent.crash({ after: 'misspelt' });
  await agent.send('go');
  await expect(agent.close()).rejects.toThrow('misspelt');
});

test('callers have their own scopes and tasks, and grants and streams work', async () => {
  const agent = await driven({
    scopes: ['pay'],
    run: async (task) => `${task.caller.id} ${(await task.authorize('bank', 'Approve')).value}`,
  });
  const events = agent.stream('go');
  expect(outline(await collect(events)).at(-1)).toBe('AUTH_REQUIRED Approve');
  const { id } = events.task;
  await expect((await agent.as('bob')).getTask(id)).rejects.toMatchObject({ reason: 'PERMISSION_DENIED' });
  await expect((await agent.as('bob', { scopes: ['pay'] })).getTask(id)).rejects.toMatchObject({
    code: -32001,
  });
  await agent.grant(id, 'bank', 'paid');
  expect(textOf((await agent.wait(id)).artifacts[0])).toBe('tester paid');
});
