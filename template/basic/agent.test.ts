import assert from 'node:assert/strict';
import { test } from 'node:test';
import { textOf } from 'tasuki';
import { testAgent } from 'tasuki/testing';
import agent from './agent.ts';

test('an order gets through a question and a crash', async (t) => {
  const room = await testAgent(agent);
  t.after(room.close);

  const asked = await room.send('A pot of tea');
  assert.equal(textOf(asked.task?.status.message), 'Green or black?');

  room.crash({ after: 'order' });
  const done = await room.send('green', { taskId: asked.task?.id });
  assert.match(textOf(done.task?.artifacts?.[0]), /^One pot of green tea/);
});
