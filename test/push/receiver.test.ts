import express from 'express';
import { expect, test } from 'vitest';
import { connect, createPushReceiver } from '../../src/client/index.ts';
import { outline } from '../support/calls.ts';
import { chunk, statusUpdate } from '../support/mock-agent.ts';
import { listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { ALLOW_LOOPBACK } from '../support/webhooks.ts';

function receiverWith(options) {
  const events = [];
  const receiver = createPushReceiver({
    token: 'secret',
    expects: (id) => id === 't',
    onEvent: (event) => events.push(event),
    ...options,
  });
  const post = async (body, headers = { 'A2A-Notification-Token': 'secret' }) =>
    (
      await receiver.fetch(
        new Request('https://app.example', { method: 'POST', headers, body: JSON.stringify(body) }),
      )
    ).status;
  return { receiver, events, post };
}

test.each([
  ['1.0', ['task SUBMITTED', 'WORKING', 'artifact done', 'COMPLETED']],
  ['0.3', ['task SUBMITTED', 'task WORKING', 'task COMPLETED']],
])('it gives what a %s agent posts as 1.0 events, behind a JSON parser too', async (version, expected) => {
  const { receiver, events } = receiverWith({ expects: () => true });
  const { url } = await listenOnLoopback(express().use(express.json()).use(receiver.listener));
  const agent = await connect((await start(() => 'done', ALLOW_LOOPBACK)).url, {
    bearer: TOKENS.alice,
    versions: [version],
  });
  await agent.send('go', { taskPushNotificationConfig: receiver.config(url) });
  await expect.poll(() => outline(events)).toEqual(expected);
});

test('it takes the token under any of its headers, and refuses what is not its own', async () => {
  const { post, events } = receiverWith({ maxBytes: 500 });
  const event = chunk('a', true);
  const statuses = [
    await post(event, { 'X-A2A-Notification-Token': 'secret' }),
    await post(event, { authorization: 'Bearer secret' }),
    await post(event, { authorization: 'Bearer secre' }),
    await post(event, {}),
    await post({ statusUpdate: { ...statusUpdate('WORKING').statusUpdate, taskId: 'other' } }),
    await post({ hello: 1 }),
    await post({ kind: 'task', id: 'a', status: { state: { toString: 1, valueOf: 1 } } }),
    await post(chunk('x'.repeat(500))),
  ];
  expect([statuses, events.length]).toEqual([[204, 204, 401, 401, 404, 400, 400, 413], 2]);
});

test('it drops duplicates, but not one whose handling failed', async () => {
  const handled = [];
  const { post } = receiverWith({
    onEvent: (event) => (handled.push(event) === 1 ? Promise.reject(new Error('Busy')) : undefined),
  });
  const withId = (id) => post(chunk('a', true), { authorization: 'Bearer secret', 'webhook-id': id });
  expect([await withId('1'), ...(await Promise.all([withId('1'), withId('1')])), await withId('2')]).toEqual([
    500, 204, 204, 204,
  ]);
  for (const state of ['WORKING', 'WORKING', 'INPUT_REQUIRED', 'WORKING']) await post(statusUpdate(state));
  expect(outline(handled)).toEqual([
    'append a',
    'append a',
    'append a',
    'WORKING',
    'INPUT_REQUIRED',
    'WORKING',
  ]);
});
