import { expect, test } from 'vitest';
import { textOf } from '../../src/client/index.ts';
import { collect, stateOf } from '../support/calls.ts';
import { audio, listener, resultOf } from './live-support.ts';
import { BINDINGS, HEADERS, preview, readUntil } from './support.ts';

const PICTURE = [{ raw: 'AA==', mediaType: 'image/png' }];
const isQuestion = (event) => event.statusUpdate?.status.state === 'TASK_STATE_INPUT_REQUIRED';
const outcomesOf = async (sends) => (await Promise.allSettled(sends)).map(({ status }) => status);

test('the message after a refused answer is the answer', async () => {
  const { client } = await preview(async (task) => (await task.ask('pay', 'Pay?', { timeout: '2s' })).text);
  const live = client.live();
  await live.send('Buy');
  const events = live[Symbol.asyncIterator]();
  await readUntil(events, isQuestion);
  await expect(live.send(PICTURE)).rejects.toMatchObject({ reason: 'CONTENT_TYPE_NOT_SUPPORTED' });
  await live.send('yes');
  await readUntil(events, () => false);
  expect(resultOf(live.task)).toBe('yes');
});

test('a question that is read after it was answered takes no second answer', async () => {
  const { client } = await preview(
    async (task) => `${(await task.ask('pay', 'Pay?')).text}, ${(await task.receive('note')).text}`,
  );
  const live = client.live();
  await live.send('Buy');
  const events = live[Symbol.asyncIterator]();
  await events.next();
  await live.send('yes', { inReplyTo: (await client.wait(live.task.id)).status.message.messageId });
  await readUntil(events, isQuestion);
  await live.send('thanks');
  await readUntil(events, () => false);
  expect(resultOf(live.task)).toBe('yes, thanks');
});

test('a chunk adds to its artifact after a refused last chunk, and in a later session', async () => {
  const { client } = await preview(listener);
  const live = client.live();
  await Promise.all([live.send('Listen'), live.sendChunk(audio('a'))]);
  await expect(live.sendChunk({ artifactId: 'mic', parts: PICTURE }, { lastChunk: true })).rejects.toThrow();
  await live.sendChunk(audio('b'));
  for await (const _event of live) break;
  const heard = async () => textOf((await client.getTask(live.task.id)).artifacts[0]).replace(/\s/g, '');
  expect(await heard()).toBe('ab');

  const again = client.live({ taskId: live.task.id });
  await Promise.all([again.sendChunk(audio('c'), { lastChunk: true }), again.send('note')]);
  expect(await heard()).toBe('abc');
  await Promise.all([again.sendChunk(audio('d')), again.send('end'), collect(again)]);
  expect([await heard(), resultOf(again.task)]).toEqual(['d', 'mic:a,mic:b,mic:c.,note,mic:d']);
});

test('a message that the task has already does not acknowledge a refused one before it', async () => {
  const { client } = await preview(listener);
  const { task } = await client.send('Listen', { returnImmediately: true });
  await client.send('old', { taskId: task.id, messageId: 'old', returnImmediately: true });
  const live = client.live({ taskId: task.id });
  const sends = [live.send('new'), live.send(PICTURE), live.send('old', { messageId: 'old' })];
  expect(await outcomesOf(sends)).toEqual(['fulfilled', 'rejected', 'rejected']);
  live.close();
});

test.each(BINDINGS)('over %s, an input that cannot be written rejects no earlier one', async (binding) => {
  const { client } = await preview(listener, { binding });
  const live = client.live();
  await live.send('Listen');
  for (const parts of [[{ data: 1n }], [{ text: 'x', metadata: 'no object' }], 'no list'])
    expect(await outcomesOf([live.send('a'), live.sendChunk({ artifactId: 'mic', parts })])).toEqual([
      'fulfilled',
      'rejected',
    ]);
  await Promise.all([live.send('end'), collect(live)]);
  expect(resultOf(live.task)).toBe('a,a,a');
});

test("a chunk's id is a string that counts within its artifact", async () => {
  const { client, server } = await preview(listener);
  const { id: taskId } = (await client.send('Listen', { returnImmediately: true })).task;
  const chunk = (artifactId, id) => ({
    artifactUpdate: { taskId, artifact: { ...audio('a'), artifactId }, metadata: { 'tasuki/inputId': id } },
  });
  const body = JSON.stringify([
    chunk('left', '1'),
    chunk('right', '1'),
    chunk('left', '1'),
    chunk('left', 2),
  ]);
  const signal = AbortSignal.timeout(5000);
  const response = await fetch(`${server.url}/a2a/rest/live`, {
    method: 'POST',
    headers: HEADERS,
    body,
    signal,
  });
  expect(await response.text()).toContain('expected tasuki/inputId to be a string');
  const { task } = await client.send('end', { taskId });
  expect([stateOf(task), resultOf(task)]).toEqual(['COMPLETED', 'left:a,right:a']);
});
