import { once } from 'node:events';
import { json } from 'node:stream/consumers';
import { connect, textOf } from 'tasuki/client';
import { expect, test } from 'vitest';
import { collect, gate, outline, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasuki, tasukiServe } from '../support/processes.ts';
import { listenOnLoopback } from '../support/servers.ts';
import { example, tokenIn } from './run-example.ts';

const AGENT = example('llm-agent/agent.ts');
const KEY = 'key-of-the-model';

/** A chat-completions endpoint. `script` gives the deltas of each answer, or an HTTP status to fail with. */
async function startModel(script) {
  const requests = [];
  const { url } = await listenOnLoopback(async (request, response) => {
    const body = await json(request);
    const closed = once(response, 'close');
    requests.push({ path: request.url, authorization: request.headers.authorization, closed, ...body });
    const deltas = script(body.messages.at(-1));
    if (typeof deltas === 'number')
      return response.writeHead(deltas).end('{"error":{"message":"No credit"}}');

    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const write = (choice) => response.write(`data: ${JSON.stringify({ choices: [choice] })}\n\n`);
    let reason = 'stop';
    for await (const delta of deltas) {
      write({ delta });
      if (delta.tool_calls) reason = 'tool_calls';
    }
    write({ delta: {}, finish_reason: reason });
    response.end('data: [DONE]\n\n');
  });
  return { url, requests };
}

async function startAgent(model, cwd = tempFolder()) {
  const env = { LLM_URL: `${model.url}/v1`, LLM_MODEL: 'small', LLM_API_KEY: KEY };
  const server = await tasukiServe([AGENT], { cwd, env });
  return { ...server, cwd, client: await connect(server.url, { bearer: tokenIn(cwd) }) };
}

const words = (text) => text.split(/(?<= )/).map((content) => ({ content }));
const askClock = (timeZone) => [
  {
    tool_calls: [
      { index: 0, id: 'call', function: { name: 'clock', arguments: JSON.stringify({ timeZone }) } },
    ],
  },
];

test('a token reaches the caller before the model has made the next', async () => {
  const heard = gate();
  const model = await startModel(async function* () {
    yield { content: 'Good ' };
    await heard.opened;
    yield { content: 'morning' };
  });
  const events = (await startAgent(model)).client.stream('Hello');
  for await (const { artifactUpdate } of events) if (artifactUpdate) heard.open();

  expect([stateOf(events.task), textOf(events.task.artifacts[0])]).toEqual(['COMPLETED', 'Good morning']);
  expect(model.requests).toMatchObject([
    { path: '/v1/chat/completions', authorization: `Bearer ${KEY}`, model: 'small', stream: true },
  ]);
});

test("a conversation's finished tasks are remembered across a kill, and by no other conversation", async () => {
  const model = await startModel(({ content }) => (content === 'Fail' ? 402 : words(`Noted: ${content}`)));
  const first = await startAgent(model);
  const { contextId } = (await first.client.send('I like tea')).task;
  await first.client.send('Fail', { contextId });
  await first.kill('SIGKILL');

  const { client } = await startAgent(model, first.cwd);
  await client.send('What do I like?', { contextId });
  await client.send('And elsewhere?');
  const said = model.requests.map(({ messages }) =>
    messages.slice(1).map(({ role, content }) => [role, content]),
  );
  expect(said.slice(2)).toEqual([
    [
      ['user', 'I like tea'],
      ['assistant', 'Noted: I like tea'],
      ['user', 'What do I like?'],
    ],
    [['user', 'And elsewhere?']],
  ]);
});

test.each([
  ['Asia/Tokyo', 'Japan Standard Time'],
  ['Nowhere', 'Invalid time zone'],
])('the model is told what the clock says of %s', async (timeZone, told) => {
  const model = await startModel(({ role, content }) =>
    role === 'tool' ? words(content) : askClock(timeZone),
  );
  const events = (await startAgent(model)).client.stream('What time is it?');

  expect(outline(await collect(events))).toContain('WORKING Using the clock');
  expect(stateOf(events.task)).toBe('COMPLETED');
  expect(textOf(events.task.artifacts[0])).toContain(told);
  expect(model.requests[0].tools).toMatchObject([{ function: { name: 'clock' } }]);
});

test.each([
  ['refuses', () => 402, 'No credit'],
  ['never stops calling tools', () => askClock('UTC'), 'gave no answer'],
])('a model that %s fails the task, and only the log says why', async (_what, script, reason) => {
  const { client, kill } = await startAgent(await startModel(script));
  const { task } = await client.send('A private question');
  expect(stateOf(task)).toBe('FAILED');
  expect(JSON.stringify(task)).not.toContain(reason);

  const { stderr } = await kill('SIGTERM');
  expect(stderr).toContain(reason);
  expect(stderr).not.toContain(KEY);
  expect(stderr).not.toContain('A private question');
});

test("a cancel ends the model's request", async () => {
  const model = await startModel(async function* () {
    yield { content: 'Once ' };
    await gate().opened;
  });
  const { client } = await startAgent(model);
  const events = client.stream('Tell a long story');
  for await (const { artifactUpdate } of events) if (artifactUpdate) await client.cancelTask(events.task.id);

  expect(stateOf(events.task)).toBe('CANCELED');
  await model.requests[0].closed;
});

test('without an endpoint it says what to set', async () => {
  const { code, stderr } = await tasuki(['serve', AGENT], { cwd: tempFolder(), env: { LLM_URL: '' } });
  expect(code).not.toBe(0);
  expect(stderr).toContain('Set LLM_URL and LLM_MODEL');
});
