import { describe, expect, test } from 'vitest';
import { callsOn, collect, INTERFACES, outline, stateOf } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';

const dataOf = (task) => task.artifacts[0].parts[0].data;

describe.each(INTERFACES)('access over $binding $version', (via) => {
  const auth = {
    tokens: {
      alice: { secret: TOKENS.alice, scopes: ['desk', 'refund'] },
      bob: { secret: TOKENS.bob, scopes: ['desk'] },
      carol: 'c',
    },
  };
  const refund = { id: 'refund', name: 'Refund', description: 'Pays back.', scopes: ['refund'] };
  const lacks = (scope) => ({
    reason: 'PERMISSION_DENIED',
    httpStatus: 403,
    message: `The caller lacks the scope: ${scope}`,
  });

  test("an agent's scopes bind every call, and a skill's bind its use", async () => {
    const server = await start(
      { scopes: ['desk'], skills: [{ ...refund, run: () => 'paid' }], run: () => 'ok' },
      { auth },
    );
    const [alice, bob, carol] = await Promise.all(
      [TOKENS.alice, TOKENS.bob, 'c'].map((bearer) => callsOn(server, via, { bearer })),
    );
    const asRefund = { metadata: { skillId: 'refund' } };
    await expect(carol.get('t')).rejects.toMatchObject(lacks('desk'));
    await expect(collect(bob.stream('x', asRefund))).rejects.toMatchObject(lacks('refund'));
    expect([stateOf(await bob.task('x')), stateOf(await alice.task('x', asRefund))]).toEqual([
      'COMPLETED',
      'COMPLETED',
    ]);
  });

  test('leaving out the skill does not get round its scopes', async () => {
    const bob = await callsOn(await start({ skills: [{ ...refund, run: () => 'paid' }] }, { auth }), via, {
      bearer: TOKENS.bob,
    });
    await expect(bob.send('x')).rejects.toMatchObject(lacks('refund'));
  });

  test("a message to a task needs the scopes of the task's skill, once it could reach that skill", async () => {
    const verify = ({ header }) => {
      const [id, ...scopes] = header('authorization').slice('Bearer '.length).split('.');
      return { id, scopes };
    };
    const run = (task) => task.ask('sure', 'Sure?');
    const server = await start({ skills: [{ ...refund, run }] }, { auth: { custom: { verify } } });
    const [alice, demoted, bob] = await Promise.all(
      ['alice.refund', 'alice', 'bob'].map((bearer) => callsOn(server, via, { bearer })),
    );
    const { id: taskId } = await alice.task('x');
    await expect(demoted.send('yes', { taskId })).rejects.toMatchObject(lacks('refund'));
    await expect(demoted.send('yes', { taskId, contextId: 'other' })).rejects.toMatchObject({ code: -32602 });
    await expect(bob.send('yes', { taskId })).rejects.toMatchObject({ reason: 'TASK_NOT_FOUND' });
    expect(stateOf(await alice.task('yes', { taskId }))).toBe('COMPLETED');
    await expect(demoted.send('again', { taskId })).rejects.toMatchObject({
      reason: 'UNSUPPORTED_OPERATION',
    });
  });

  test('extensions are activated if the agent has them, and a required one must be asked for', async () => {
    const extensions = [{ uri: 'urn:must', required: true }, { uri: 'urn:may' }, { uri: 'urn:unasked' }];
    const server = await start({ extensions, run: (task) => ({ active: task.extensions }) });
    const asking = (uris) => callsOn(server, via, { bearer: TOKENS.alice, extensions: uris });
    expect(dataOf(await (await asking(['urn:may', 'urn:other', 'urn:must'])).task('x'))).toEqual({
      active: ['urn:must', 'urn:may'],
    });
    await expect((await asking(['urn:may'])).send('x')).rejects.toMatchObject({
      code: -32008,
      message: expect.stringContaining('urn:must'),
    });
  });

  test('a grant out of band goes on with the task, on the stream that is still open', async () => {
    const server = await start(async (task) => {
      const { granted, value, text } = await task.authorize('bank', 'Approve it', { outOfBand: true });
      return `${granted} ${value?.by ?? text} for ${task.caller.id}`;
    });
    const calls = await callsOn(server, via);
    const seen = [];
    for await (const event of calls.stream('pay')) {
      seen.push(event);
      if (event.statusUpdate?.status.state !== 'TASK_STATE_AUTH_REQUIRED') continue;
      await expect(server.grant(seen[0].task.id, 'other')).rejects.toThrow(
        'not waiting for the authorization "other"',
      );
      const grants = await Promise.allSettled(
        [1, 2].map(() => server.grant(seen[0].task.id, 'bank', { by: 'manager' })),
      );
      expect(grants.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    }
    expect(outline(seen).slice(2)).toEqual([
      'AUTH_REQUIRED Approve it',
      'WORKING',
      'artifact true manager for alice',
      'COMPLETED',
    ]);
    const replied = await calls.task('no', { taskId: (await calls.task('pay')).id });
    expect(replied.artifacts[0].parts).toEqual([{ text: 'false no for alice' }]);
  });
});

test('a grant that comes before the pause is not lost', async () => {
  const server = await start(async (task) => {
    await task.step('notify', () => void server.grant(task.id, 'bank', 'early'));
    return (await task.authorize('bank', 'Approve it', { outOfBand: true })).value;
  });
  expect(outline(await collect((await callsOn(server, INTERFACES[0])).stream('pay'))).slice(-2)).toEqual([
    'artifact early',
    'COMPLETED',
  ]);
});

test.each(INTERFACES)(
  'a task begun over $binding $version is continued over each interface',
  async (first) => {
    const server = await start(async (task) => {
      for (let answer = await task.ask('q', '?'); answer.text !== 'stop'; ) answer = await task.ask('q', '?');
    });
    const { id } = await (await callsOn(server, first)).task('go');
    for (const via of INTERFACES)
      expect(stateOf(await (await callsOn(server, via)).task('more', { taskId: id }))).toBe('INPUT_REQUIRED');
    expect((await (await callsOn(server, first)).task('stop', { taskId: id })).history).toHaveLength(15);
  },
);
