import { describe, expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { callsOn, carriesReferences, collect, INTERFACES, stateOf } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';

describe.each(INTERFACES)('callers over $binding $version', (via) => {
  const auth = { tokens: TOKENS, apiKeys: { alice: 'key-of-alice' } };

  test.each([
    ['another caller', { bearer: TOKENS.bob }],
    ['a namesake under another scheme', { apiKey: 'key-of-alice' }],
  ])('to %s, a task does not exist', async (_who, credentials) => {
    const server = await start((task) => task.ask('q', '?'), { auth });
    const [alice, other] = [await callsOn(server, via), await callsOn(server, via, credentials)];
    const { id, contextId } = await alice.task('go');
    for (const attempt of [
      () => other.get(id),
      () => other.cancel(id),
      () => other.send('x', { taskId: id }),
      () => collect(other.stream('x', { taskId: id })),
      () => collect(other.subscribe(id)),
      () => other.call('CreateTaskPushNotificationConfig', { taskId: id, url: 'http://127.0.0.1/' }),
      () => other.call('GetTaskPushNotificationConfig', { taskId: id, id: 'w' }),
      () => other.call('ListTaskPushNotificationConfigs', { taskId: id }),
      () => other.call('DeleteTaskPushNotificationConfig', { taskId: id, id: 'w' }),
    ]) {
      await expect(attempt()).rejects.toMatchObject({ code: -32001, message: `Task "${id}" was not found` });
    }
    if (via.version === '1.0')
      expect(await other.call('ListTasks', { contextId })).toMatchObject({ tasks: [], totalSize: 0 });
    expect(stateOf(await alice.get(id))).toBe('INPUT_REQUIRED');
  });

  test('two callers who pick the same ids share no task, conversation or reference', async () => {
    const server = await start(async (task) => ({
      key: task.conversationKey,
      earlier: (await task.earlierTasks()).map(({ history }) => textOf(history[0])),
      referenced: (await task.referencedTasks()).map(({ id }) => id),
    }));
    const [alice, bob] = [await callsOn(server, via), await callsOn(server, via, { bearer: TOKENS.bob })];
    const seen = (task) => task.artifacts[0].parts[0].data;
    const first = await alice.task('one', { contextId: 'c', messageId: 'm' });
    const bobs = await bob.task('one', { contextId: 'c', messageId: 'm' });
    const second = await alice.task('two', { contextId: 'c', referenceTaskIds: [first.id, bobs.id, 'nope'] });
    expect(bobs.id).not.toBe(first.id);
    expect(seen(bobs)).toEqual({
      key: expect.not.stringContaining(seen(first).key),
      earlier: [],
      referenced: [],
    });
    expect(seen(second)).toEqual({
      key: seen(first).key,
      earlier: ['one'],
      referenced: carriesReferences(via) ? [first.id] : [],
    });
  });

  test.each([{}, { bearer: 'wrong' }, { apiKey: TOKENS.alice }])(
    'the credentials %o reach no operation',
    async (credentials) => {
      const calls = await callsOn(await start(() => 'done', { auth }), via, credentials);
      for (const attempt of [
        () => calls.send('x'),
        () => collect(calls.stream('x')),
        () => calls.get('t'),
        () => calls.cancel('t'),
        () => collect(calls.subscribe('t')),
        () => calls.call('GetExtendedAgentCard'),
        () => calls.call('ListTaskPushNotificationConfigs', { taskId: 't' }),
      ]) {
        await expect(attempt()).rejects.toMatchObject({ reason: 'UNAUTHENTICATED', httpStatus: 401 });
      }
    },
  );

  test('the extended card lists the extended skills, and is not offered without authentication', async () => {
    const agent = {
      run: () => 'ok',
      extendedSkills: [{ id: 'refund', name: 'Refund', description: 'Pays back.' }],
    };
    const card = await (await callsOn(await start(agent), via)).call('GetExtendedAgentCard');
    expect(card.skills.map(({ id }) => id)).toEqual(['default', 'refund']);
    const open = await callsOn(await start(agent, { auth: 'none' }), via, {});
    await expect(open.call('GetExtendedAgentCard')).rejects.toMatchObject({ code: -32004 });
  });
});
