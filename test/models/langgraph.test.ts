/** What is particular to LangGraph. */
import { setTimeout as sleep } from 'node:timers/promises';
import { ToolMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import {
  Annotation,
  Command,
  END,
  entrypoint,
  task as graphTask,
  interrupt,
  MessagesAnnotation,
  START,
  StateGraph,
} from '@langchain/langgraph';
import fc from 'fast-check';
import { createAgent, humanInTheLoopMiddleware } from 'langchain';
import { dataOf, textOf } from 'tasuki/client';
import { currentTask, runGraph } from 'tasuki/langgraph';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { ValuePool } from '../../src/adapters/langgraph/value-pool.ts';
import { collect, stateOf } from '../support/calls.ts';
import { answered, endOf, questionOf, REPLAYS, serveRun } from './desk.ts';
import { say, startModel, use } from './scripted-model.ts';
import { build } from './stacks/langchain.js';
import { modelAt } from './stacks/langgraph.js';

const saying = (content) => ({ messages: [{ role: 'assistant', content }] });

function chain(nodes, state = MessagesAnnotation) {
  return new StateGraph(state).addSequence(nodes).addEdge(START, Object.keys(nodes)[0]);
}

describe.each(REPLAYS)('with %s runs', (_how, warmAfterWaits) => {
  const serveGraph = (graph, options) =>
    serveRun((task) => runGraph(task, graph, options), { warmAfterWaits });

  test('a finished node does not run again, and one that interrupts gets its own model calls back', async () => {
    const { url, requests } = await startModel((_, { text }) =>
      say(`${text}${requests.length > 3 ? ' again' : ''}`),
    );
    const model = modelAt(url);
    const runs = { first: 0, second: 0 };
    const graph = chain({
      first: () => void runs.first++,
      async second() {
        // The two calls begin in another order each time.
        const delays = runs.second++ % 2 ? [0, 30] : [30, 0];
        const drafts = await Promise.all(
          ['tea', 'cups'].map((topic, index) => sleep(delays[index]).then(() => model.invoke(topic))),
        );
        let streamed = '';
        for await (const chunk of await model.stream(`run ${runs.second}`)) streamed += chunk.text;
        const answers = [
          interrupt(`What first, at ${Date.now()}?`),
          interrupt({ question: 'Second?', euros: 5 }),
        ];
        return saying([...drafts.map(({ text }) => text), streamed, JSON.stringify(answers)].join(' '));
      },
    }).compile();
    const { send, reply, complaints } = await serveGraph(graph);
    const second = await reply(await send('Go'), 'One');
    expect(questionOf(second)).toBe('INPUT_REQUIRED Second?\n{"question":"Second?","euros":5}');
    expect(endOf(await reply(second, [{ data: { n: 2 } }]))).toEqual(
      answered('tea cups run 1 ["One",{"n":2}]'),
    );
    expect([runs, requests.length, complaints()]).toEqual([{ first: 1, second: 3 }, 3, []]);
  });

  test("a node in a loop has the task's calls to itself each time", async () => {
    const graph = chain({ ask: async () => saying((await currentTask().ask('word', 'A word?')).text) })
      .addConditionalEdges('ask', ({ messages }) => (messages.length < 4 ? 'ask' : END))
      .compile();
    const { send, reply, complaints } = await serveGraph(graph, {
      output: ({ messages }) => messages.map(({ text }) => text),
    });
    let task = await send('Go');
    for (const word of ['a', 'b', 'c']) task = await reply(task, word);
    expect([dataOf(task), complaints()]).toEqual([['Go', 'a', 'b', 'c'], []]);
  });

  test('agents inside parallel tools each get their own approval', async () => {
    const { url, requests } = await startModel((results, { model, text }) => {
      if (results.length) return say(results.join(' / '));
      return model === 'clerk'
        ? use(['refund', { order: text }])
        : use(['clerk', { order: 'A' }], ['clerk', { order: 'B' }]);
    });
    const schema = z.object({ order: z.string() });
    const refunds = [];
    const clerk = createAgent({
      model: modelAt(url, 'clerk'),
      tools: [tool(({ order }) => `Paid ${refunds.push(order)}`, { name: 'refund', schema })],
      middleware: [humanInTheLoopMiddleware({ interruptOn: { refund: true } })],
    });
    const askClerk = async ({ order }) => (await clerk.invoke({ messages: [order] })).messages.at(-1).text;
    const { send, reply, complaints } = await serveGraph(
      createAgent({ model: modelAt(url), tools: [tool(askClerk, { name: 'clerk', schema })], version: 'v1' }),
    );
    let task = await send('Refund both');
    for (let asked = 0; asked < 2; asked++)
      task = await reply(task, questionOf(task).includes('"B"') ? 'yes' : 'never');
    expect(textOf(task.artifacts[0])).toMatch(/They answered: never \/ Paid 1$/);
    expect([refunds, requests.length, complaints()]).toEqual([['B'], 6, []]);
  });

  test('a question in one branch waits for the code that another is running', async () => {
    let runs = 0;
    const ask = async () => saying((await currentTask().ask('word', 'A word?')).text);
    const slow = async () => {
      runs++;
      await sleep(1500);
      return {};
    };
    const inner = chain({ ask }).compile({ checkpointer: true });
    const { send, reply } = await serveGraph(
      chain({ inner }).addNode('slow', slow).addEdge(START, 'slow').compile(),
    );
    expect(endOf(await reply(await send('Go'), 'Tea'))).toEqual(answered('Tea'));
    expect(runs).toBe(1);

    const askInTask = graphTask('ask', ask);
    const flat = await serveGraph(entrypoint('word', () => askInTask()));
    expect(endOf(await flat.reply(await flat.send('Go'), 'Cup'))).toEqual(answered('Cup'));
  });

  test('a subgraph and an entrypoint can interrupt', async () => {
    let lookUps = 0;
    const inner = chain({
      look: () => void lookUps++,
      ask: () => saying(`To ${interrupt('Where?')}`),
    }).compile();
    const nested = await serveGraph(chain({ inner }).compile());
    expect(endOf(await nested.reply(await nested.send('Go'), 'Oslo'))).toEqual(answered('To Oslo'));

    const look = graphTask('look', () => ++lookUps);
    const flat = await serveGraph(
      entrypoint('trip', async (text) => `${text} ${await look()} to ${interrupt('Where?')}`),
    );
    expect(endOf(await flat.reply(await flat.send('Trip'), 'Rome'))).toEqual(answered('Trip 2 to Rome'));
  });

  test('the middleware may ask about each call by itself', async () => {
    const { url } = await startModel((results) => (results.length ? say(results[0]) : use(['refund', {}])));
    const tools = [{ name: 'refund', schema: z.object({}), needsApproval: true, execute: () => 'Paid' }];
    const { send, reply } = await serveRun(build({ url, tools, interruptMode: 'per_call' }), {
      warmAfterWaits,
    });
    expect(endOf(await reply(await send('Refund'), 'yes'))).toEqual(answered('Paid'));
  });
});

test.each([
  [undefined, 'no', false],
  [undefined, 'yes', 'yes'],
  [undefined, [{ data: { approved: false } }], false],
  [z.boolean(), 'yes', true],
  [z.boolean(), 'yes, but not before Friday', false],
  [z.object({ seats: z.int() }), '{"seats": 2}', { seats: 2 }],
])('an interrupt with schema %# gets %j as %j', async (responseSchema, answer, value) => {
  const graph = chain({
    ask: () => saying(JSON.stringify(interrupt('Well?', { responseSchema }))),
  }).compile();
  const { send, reply } = await serveRun((task) => runGraph(task, graph));
  expect(endOf(await reply(await send('Go'), answer))).toEqual(answered(JSON.stringify(value)));
});

test.each([
  'Refund order 12?',
  'Approve or reject?',
  'Confirm the refund which the customer asked for (yes/no)',
  { question: 'Do you want to proceed?', euros: 5 },
  { message: 'Needs approval' },
])('an interrupt with no schema that asks %j takes only a yes or a no', async (value) => {
  const graph = chain({ ask: () => saying(interrupt(value) ? 'Paid' : 'Not paid') }).compile();
  const { send, reply } = await serveRun((task) => runGraph(task, graph));
  const again = await reply(await send('Go'), 'yes, but not before Friday');
  expect(questionOf(again)).toMatch(/^INPUT_REQUIRED Please answer yes or no\./);
  expect(endOf(await reply(again, 'no'))).toEqual(answered('Not paid'));
});

test.each(['Tea or coffee?', 'Two plans fit. Which do you approve?'])(
  'an interrupt with no schema that asks %j takes any words',
  async (value) => {
    const graph = chain({ ask: () => saying(interrupt(value)) }).compile();
    const { send, reply } = await serveRun((task) => runGraph(task, graph));
    expect(endOf(await reply(await send('Go'), 'the first'))).toEqual(answered('the first'));
  },
);

test('the thread keeps the whole state past 1 MiB, each message once, and nothing of a task that failed', async () => {
  const state = Annotation.Root({
    ...MessagesAnnotation.spec,
    turns: Annotation({ reducer: (a, b) => a + b, default: () => 0 }),
  });
  function check({ messages }) {
    if (messages.at(-2).text === 'Fail') throw new Error('No');
  }
  const graph = chain(
    { talk: ({ turns }) => ({ turns: 1, ...saying(`${turns}`.repeat(300_000)) }), check },
    state,
  ).compile();
  const output = ({ turns, messages }) => ({ turns, messages: messages.length });
  const { send, services } = await serveRun((task) => runGraph(task, graph, { output }));
  let task = await send('Go');
  for (const text of ['Go', 'Fail', 'Go', 'Go', 'Go']) task = await send(text, { contextId: task.contextId });
  expect(dataOf(task)).toEqual({ turns: 5, messages: 10 });
  const thread = await services.store.conversationList(
    await services.store.head(task.id),
    'langgraph answer',
  );
  expect(Math.round(thread.join('').length / 300_000)).toBe(5);
});

test("a tool's command updates the state, and a model that is tagged nostream is not heard", async () => {
  const { url } = await startModel((results, { model }) => {
    if (model === 'router') return say('Private');
    return results.length ? say('Done') : use(['note', {}]);
  });
  const note = tool(
    async (_input, { toolCall }) => {
      const { text } = await modelAt(url, 'router').invoke('Which?');
      return new Command({
        update: {
          notes: text.length,
          messages: [new ToolMessage({ content: 'Noted', tool_call_id: toolCall.id })],
        },
      });
    },
    { name: 'note', schema: z.object({}) },
  );
  const agent = createAgent({
    model: modelAt(url),
    tools: [note],
    stateSchema: z.object({ notes: z.number().optional() }),
  });
  const route = async () => void (await modelAt(url, 'router').invoke('Which?', { tags: ['nostream'] }));
  const graph = chain(
    { route, agent: agent.graph },
    Annotation.Root({ ...MessagesAnnotation.spec, notes: Annotation() }),
  ).compile();
  const { client } = await serveRun((task) =>
    runGraph(task, graph, { output: ({ notes }) => `${notes} letters` }),
  );
  const events = client.stream('Go');
  expect(JSON.stringify(await collect(events))).not.toContain('Private');
  expect(endOf(await client.getTask(events.task.id))).toEqual(answered('7 letters'));
});

test("a node's retry policy makes a failed model call again", async () => {
  const { url, requests } = await startModel(() => (requests.length === 1 ? 402 : say('Hello')));
  const talk = async ({ messages }) => ({ messages: [await modelAt(url).invoke(messages)] });
  const retryPolicy = { initialInterval: 1, jitter: false, logWarning: false, retryOn: () => true };
  const graph = new StateGraph(MessagesAnnotation)
    .addNode('talk', talk, { retryPolicy })
    .addEdge(START, 'talk')
    .compile();
  const { send } = await serveRun((task) => runGraph(task, graph));
  expect(endOf(await send('Hi'))).toEqual(answered('Hello'));
});

test("a task does not get an earlier task's structured response", async () => {
  const state = Annotation.Root({ ...MessagesAnnotation.spec, structuredResponse: Annotation() });
  const talk = ({ messages }) =>
    messages.at(-1).text === 'Price' ? { structuredResponse: { euros: 5 } } : saying('Goodbye');
  const graph = chain({ talk }, state).compile();
  const { send } = await serveRun((task) => runGraph(task, graph));
  const { contextId } = await send('Price');
  expect(endOf(await send('Thanks', { contextId }))).toEqual(answered('Goodbye'));
  expect(dataOf(await send('Price', { contextId }))).toEqual({ euros: 5 });
});

test("a node that runs again cannot give a tool's result to a call with another input", async () => {
  const paid = [];
  const pay = tool(({ to }) => `Payment ${paid.push(to)}`, {
    name: 'pay',
    schema: z.object({ to: z.string() }),
  });
  const due = ['Ann'];
  async function payAll() {
    for (const to of due) await pay.invoke({ to });
    return saying(interrupt('Close the books?'));
  }
  const graph = chain({ payAll }).compile();
  const { send, reply, complaints } = await serveRun((task) => runGraph(task, graph));
  const asked = await send('Pay');
  due.unshift('Ben');
  expect([stateOf(await reply(asked, 'yes')), paid]).toEqual(['FAILED', ['Ann']]);
  expect(JSON.stringify(complaints())).toContain('gives tool pay another input');
});

test('a graph that ends at a tool call has given no answer', async () => {
  const { url } = await startModel(() => [...say('Refunding it'), ...use(['refund', {}])]);
  const graph = chain({
    talk: async ({ messages }) => ({ messages: [await modelAt(url).invoke(messages)] }),
  }).compile();
  const { send } = await serveRun((task) => runGraph(task, graph));
  expect(endOf(await send('Refund'))).toEqual(['FAILED', ['answer', { text: '' }]]);
});

test('a breakpoint and a graph with no answer are errors', async () => {
  const silent = chain({ idle: () => ({}) });
  expect(() => runGraph({}, silent.compile({ interruptBefore: ['idle'] }))).toThrow('Call interrupt()');
  const { send } = await serveRun((task) => runGraph(task, silent.compile()));
  expect(stateOf(await send('Hi'))).toBe('FAILED');
});

test('any JSON comes back from the items that were saved for it', () => {
  fc.assert(
    fc.property(fc.jsonValue({ stringUnit: 'binary' }), fc.string({ minLength: 120 }), (value, long) => {
      const json = JSON.parse(JSON.stringify({ value, long, list: [value, long, [long]] }));
      const [writer, reader] = [new ValuePool(), new ValuePool()];
      const packed = writer.pack(json);
      reader.add(writer.takeUnsaved());
      expect(reader.unpack(packed)).toEqual(json);
    }),
  );
});
