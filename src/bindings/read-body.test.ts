import { expect, test } from 'vitest';
import { readEvents } from './read-body.ts';

async function dataIn(chunks, limit = 1000) {
  const data = [];
  for await (const event of readEvents(chunks, limit)) data.push(event.data);
  return data;
}

test.each(['\n', '\r\n', '\r'])(
  'events with %j endings are the same, whole or a character at a time',
  async (end) => {
    const text = [
      'id: 5',
      'data: Grüße 🌱',
      '',
      ': idle',
      '',
      'data:',
      '',
      'data:Grüße',
      'data: 🌱',
      '',
      'data:last',
      '',
      '',
    ].join(end);
    for (const chunks of [[text], [...text]])
      expect(await dataIn(chunks)).toEqual(['Grüße 🌱', 'Grüße\n🌱', 'last']);
  },
);

test('an event that is cut short is not given, and an endless one is refused', async () => {
  expect(await dataIn(['data: one\n\ndata: tw'])).toEqual(['one']);
  await expect(dataIn(Array(20).fill('data: xxxxxxxxxx'), 100)).rejects.toThrow('limit of 100');
});
