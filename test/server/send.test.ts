import { expect, onTestFinished, test } from 'vitest';
import { createHandler, textOf } from '../../src/index.ts';
import { callsOn, INTERFACES, stateOf } from '../support/calls.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';

const run = async (task) => `${task.caller.id} said ${(await task.ask('sure', 'Sure?')).text}`;

test("the application's task belongs to the caller that it names, and a retry joins it", async () => {
  const server = await start(run);
  const send = (as) => server.send('Nightly report', { as, messageId: 'night-1' });
  const [{ task }, again] = [await send('alice'), await send({ scheme: 'token', id: 'alice' })];
  expect([stateOf(task), again.task.id]).toEqual(['INPUT_REQUIRED', task.id]);
  await expect((await callsOn(server, INTERFACES[0], { bearer: TOKENS.bob })).get(task.id)).rejects.toThrow(
    'not found',
  );
  expect(
    textOf((await (await callsOn(server, INTERFACES[0])).task('yes', { taskId: task.id })).artifacts[0]),
  ).toBe('alice said yes');
  expect(server.logs).toContainEqual(
    expect.objectContaining({ binding: 'application', caller: 'alice', outcome: 'OK' }),
  );
});

test('scopes and rules hold for it, and a caller or an agent that is unclear is an error', async () => {
  const handler = await createHandler(undefined, {
    store: ':memory:',
    logLevel: 'silent',
    auth: { tokens: { alice: { secret: TOKENS.alice, scopes: ['books'] }, bob: TOKENS.bob } },
    rules: [{ allow: 'caller.id != "mallory"' }],
    agents: { books: { agent: agentWith({ run }), scopes: ['books'] }, other: { agent: agentWith({ run }) } },
  });
  onTestFinished(handler.close);
  const send = (as, agent = 'books') => handler.send('go', { as, agent, returnImmediately: true });
  expect(stateOf((await send('alice')).task)).toBe('WORKING');
  expect(stateOf((await send({ scheme: 'cron', id: 'nightly', scopes: ['books'] })).task)).toBe('WORKING');
  await expect(send('bob')).rejects.toMatchObject({ reason: 'PERMISSION_DENIED' });
  await expect(send({ scheme: 'token', id: 'mallory' }, 'other')).rejects.toThrow('The rules do not allow');
  await expect(send('carol')).rejects.toThrow('Give its scheme');
  await expect(handler.send('go', { as: 'alice' })).rejects.toThrow('must be one of "books", "other"');
  await expect(handler.send('go')).rejects.toThrow('option "as"');
});
