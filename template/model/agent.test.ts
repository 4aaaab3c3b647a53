import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { textOf } from 'tasuki';
import { testAgent } from 'tasuki/testing';

let modelCalls = 0;

/** Stands in for the model. It asks for a refund, and then repeats what the tool said. */
const model = createServer(async (request, response) => {
  const { messages } = (await json(request)) as { messages: { role: string; content: string }[] };
  const content = messages.find(({ role }) => role === 'tool')?.content;
  const call = {
    index: 0,
    id: 'call',
    type: 'function',
    function: { name: 'refund', arguments: '{"order":"A1"}' },
  };
  const delta = { role: 'assistant', ...(content ? { content } : { tool_calls: [call] }) };
  const choices = [{ index: 0, delta, finish_reason: content ? 'stop' : 'tool_calls' }];
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  response.end(`data: ${JSON.stringify({ id: `reply-${++modelCalls}`, choices })}\n\ndata: [DONE]\n\n`);
});

test('a refund waits for a yes, and no model call is made twice', async (t) => {
  await once(model.listen(0, '127.0.0.1'), 'listening');
  t.after(() => model.close());
  process.env.LLM_URL = `http://127.0.0.1:${(model.address() as AddressInfo).port}`;
  process.env.LLM_MODEL = 'scripted';
  const desk = await testAgent((await import('./agent.ts')).default);
  t.after(desk.close);

  const asked = await desk.send('Refund order A1');
  assert.match(textOf(asked.task?.status.message), /^Approve refund with {"order":"A1"}/);

  const done = await desk.send('yes', { taskId: asked.task?.id });
  assert.match(textOf(done.task?.artifacts?.[0]), /^Order A1 is refunded/);
  assert.equal(modelCalls, 2);
});
