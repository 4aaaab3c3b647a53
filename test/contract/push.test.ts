import { describe, expect, test } from 'vitest';
import { callsOn, INTERFACES, outline } from '../support/calls.ts';
import { start } from '../support/servers.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';

describe.each(INTERFACES)('push over $binding $version', (via) => {
  const asks = (task) => task.ask('q', 'Where?').then(({ text }) => text);

  test('a configuration is created, read, listed, replaced and deleted', async () => {
    const calls = await callsOn(await start(asks, ALLOW_LOOPBACK), via);
    const { id: taskId } = await calls.task('go');
    const { url } = await webhook();
    const create = (fields) => calls.call('CreateTaskPushNotificationConfig', { taskId, url, ...fields });
    const list = async () => (await calls.call('ListTaskPushNotificationConfigs', { taskId })).configs;
    const secrets = { token: 't', authentication: { scheme: 'Bearer', credentials: 'c' } };

    const [first, second] = [await create(), await create()];
    expect(first.id).not.toBe(second.id);
    await create({ id: 'mine' });
    const mine = { id: 'mine', taskId, url, ...secrets };
    expect(await create({ id: 'mine', ...secrets })).toEqual(mine);
    expect(await calls.call('GetTaskPushNotificationConfig', { taskId, id: 'mine' })).toEqual(mine);
    expect(await list()).toEqual([first, second, mine]);

    for (const _time of [1, 2]) await calls.call('DeleteTaskPushNotificationConfig', { taskId, id: 'mine' });
    expect(await list()).toEqual([first, second]);
    await expect(calls.call('GetTaskPushNotificationConfig', { taskId, id: 'mine' })).rejects.toMatchObject({
      code: -32001,
    });
  });

  test('an inline webhook hears of every turn once, in its own version and with its secrets', async () => {
    const calls = await callsOn(await start(asks, ALLOW_LOOPBACK), via);
    const { url, accepted, requests } = await webhook();
    const configuration = {
      taskPushNotificationConfig: { url, token: 't', authentication: { scheme: 'Bearer', credentials: 'c' } },
    };
    const { id } = await calls.task('go', {}, configuration);
    await calls.task('Oslo', { taskId: id }, configuration);

    if (via.version === '1.0') {
      await expect
        .poll(() => outline(accepted))
        .toEqual([
          'task SUBMITTED',
          'WORKING',
          'INPUT_REQUIRED Where?',
          'WORKING',
          'artifact Oslo',
          'COMPLETED',
        ]);
    } else {
      await expect
        .poll(() => accepted.map(({ status }) => status.state))
        .toEqual(['submitted', 'working', 'input-required', 'working', 'completed']);
      expect(accepted.at(-1)).toMatchObject({
        kind: 'task',
        id,
        artifacts: [{ parts: [{ kind: 'text', text: 'Oslo' }] }],
      });
    }
    expect(requests[0].headers).toMatchObject({
      authorization: 'Bearer c',
      'x-a2a-notification-token': 't',
      'a2a-notification-token': 't',
      'content-type': via.version === '1.0' ? 'application/a2a+json' : 'application/json',
      'content-length': expect.any(String),
    });
  });

  test('a private address is refused, and nothing runs', async () => {
    let runs = 0;
    const calls = await callsOn(await start(() => runs++), via);
    await expect(
      calls.send('go', {}, { taskPushNotificationConfig: { url: (await webhook()).url } }),
    ).rejects.toMatchObject({ code: -32602 });
    expect(runs).toBe(0);
  });

  test('with push off, the operations and the inline form say so', async () => {
    const calls = await callsOn(await start(asks, { push: false }), via);
    await expect(calls.call('ListTaskPushNotificationConfigs', { taskId: 't' })).rejects.toMatchObject({
      code: -32003,
    });
    await expect(
      calls.send('go', {}, { taskPushNotificationConfig: { url: 'https://hooks.example' } }),
    ).rejects.toMatchObject({ code: -32003 });
  });
});
