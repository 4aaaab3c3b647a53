/** What is particular to the AI SDK. */
import { join } from 'node:path';
import { generateText, streamText, tool, wrapLanguageModel } from 'ai';
import { agentTools, durableCalls, runModel } from 'tasuki/ai';
import { connect, textOf } from 'tasuki/client';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { forever, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { start, TOKENS } from '../support/servers.ts';
import { answered, endOf, questionOf, serveRun } from './desk.ts';
import { say, startModel, use } from './scripted-model.ts';
import { build, modelAt } from './stacks/ai.js';
import { STACKS } from './stacks.ts';

const refundThenRepeat = (results) => (results.length ? say(results[0]) : use(['refund', { order: 'A' }]));
const version7 = STACKS[1].file;

test('the middleware records calls that runModel does not drive, whole or streamed', async () => {
  const scripted = await startModel((_, { text }) => say(`About ${text}`));
  const { send, reply, usage } = await serveRun(async (task) => {
    const model = wrapLanguageModel({ model: modelAt(scripted.url), middleware: durableCalls(task) });
    const whole = await generateText({ model, prompt: 'tea' });
    const streamed = await streamText({ model, prompt: 'cups' }).text;
    await task.ask('more', 'More?');
    return `${whole.text}, ${streamed}, ${whole.response.timestamp.getTime()}`;
  });
  expect(textOf((await reply(await send('Go'), 'no')).artifacts[0])).toBe('About tea, About cups, 1000');
  expect(scripted.requests).toHaveLength(2);
  expect(await usage({})).toMatchObject([{ calls: 2, inputTokens: 20 }]);
});

test('the middleware refuses parallel calls that it could not tell apart', async () => {
  const scripted = await startModel(() => say('Hello'));
  const { send } = await serveRun((task) => {
    const model = wrapLanguageModel({ model: modelAt(scripted.url), middleware: durableCalls(task) });
    return Promise.all(['a', 'b'].map((prompt) => generateText({ model, prompt }))).catch(
      ({ message }) => message,
    );
  });
  expect(textOf((await send('Go')).artifacts[0])).toContain('each need their own durableCalls');
});

test('if a deploy changes what the arguments mean, the caller is asked again', async () => {
  const { url } = await startModel(refundThenRepeat);
  const options = { store: join(tempFolder(), 'tasks.db') };
  const deploy = (euros) => {
    const schema = z.object({ order: z.string(), euros: z.number().default(euros) });
    const tools = [
      { name: 'refund', schema, needsApproval: euros === 5, execute: (input) => `Paid ${input.euros}` },
    ];
    return serveRun(build({ url, tools }), { options, agent: { version: `${euros}` } });
  };
  const before = await deploy(5);
  const asked = await before.send('Refund');
  expect(questionOf(asked)).toContain('"euros":5}');
  await before.close();

  const after = await deploy(500);
  const askedAgain = await after.reply(asked, 'yes');
  expect(questionOf(askedAgain)).toContain('"euros":500}');
  expect(endOf(await after.reply(askedAgain, 'yes'))).toEqual(answered('Paid 500'));
});

test('a timeout ends a slow call, and does not count the wait for an answer', async () => {
  const { url } = await startModel((results, { text }) =>
    text === 'Slow' ? forever() : refundThenRepeat(results),
  );
  const tools = [{ name: 'refund', schema: z.object({}), needsApproval: true, execute: () => 'Paid' }];
  const { send, reply } = await serveRun(build({ url, tools, settings: { timeout: 1500 } }));
  const asked = await send('Refund');
  expect(stateOf(await send('Slow'))).toBe('FAILED');
  expect(endOf(await reply(asked, 'yes'))).toEqual(answered('Paid'));
});

test("a generator's last value is its result, and a refusal passes by toModelOutput", async () => {
  const { url } = await startModel(refundThenRepeat);
  const refund = tool({
    inputSchema: z.object({ order: z.string() }),
    needsApproval: ({ order }) => order === 'A',
    async *execute() {
      yield { euros: 0 };
      yield { euros: 5 };
    },
    toModelOutput: ({ output }) => ({ type: 'text', value: `Paid ${output.euros}` }),
  });
  const { send, reply } = await serveRun((task) =>
    runModel(task, { model: modelAt(url), tools: { refund } }),
  );
  expect(endOf(await reply(await send('Refund'), 'yes'))).toEqual(answered('Paid 5'));
  expect(textOf((await reply(await send('Refund'), 'too late')).artifacts[0])).toContain(
    'They answered: too late',
  );
});

test.skipIf(!version7)(
  'version 7, which needs Node 22: toolApproval can deny, and a broken stream is retried',
  async () => {
    const stack = await import(version7);
    let cuts = 1;
    const { url, requests } = await startModel((results) =>
      results.length && cuts-- > 0
        ? [...say('Lost words'), { broken: true, content: 5 }]
        : refundThenRepeat(results),
    );
    const settings = { streamRetries: 1, toolApproval: () => ({ type: 'denied', reason: 'Too much.' }) };
    const tools = [{ name: 'refund', schema: z.object({}), execute: () => 'Paid' }];
    const { send } = await serveRun(stack.build({ url, tools, settings }));
    expect(endOf(await send('Refund'))).toEqual(
      answered('This call is not allowed, so it did not run. Too much.'),
    );
    expect(requests).toHaveLength(3);
  },
);

test('outside a task a remote agent is still a tool, and a question that nobody answers ends its task', async () => {
  const { url } = await start(async (task) => `For ${(await task.ask('nights', 'How many nights?')).text}`);
  const hotels = await connect(url, { bearer: TOKENS.alice });
  const call = (options) => agentTools(hotels, options).test_agent.execute({ message: 'A room' }, {});
  await expect(call()).rejects.toThrow('needs to know: How many nights?');
  expect((await hotels.listTasks()).tasks.map(stateOf)).toEqual(['CANCELED']);
  expect(await call({ onQuestion: () => '3' })).toBe('For 3');
});

test('a misspelt option is refused', () => {
  expect(() => runModel({}, { model: 'any' }, { aproval: {} })).toThrow('aproval');
});
