/** What every adapter gives, against the framework's real package and a scripted model. */
import { join } from 'node:path';
import { trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { connect, textOf } from 'tasuki/client';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { detailsOf } from '../../src/console/api/task-details.ts';
import { generateSigningKey } from '../../src/protocol/signing/sign-card.ts';
import { collect, forever, gate, outline, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { freePort } from '../support/postgres.js';
import { start, TOKENS } from '../support/servers.ts';
import { answered, endOf, questionOf, REPLAYS, serveRun } from './desk.ts';
import { CUT, finish, say, startModel, textIn, use } from './scripted-model.ts';
import { STACKS } from './stacks.ts';

const order = z.object({ order: z.string() });

/** Makes the calls, and then repeats their results. */
const once =
  (...calls) =>
  (results) =>
    results.length === 0 ? use(...calls) : say(results.join(' / '));

function refundTool(fields) {
  const calls = [];
  const execute = (input) => `Refund ${calls.push(input)}`;
  return { name: 'refund', schema: order, needsApproval: true, execute, calls, ...fields };
}

for (const { name, file } of STACKS)
  describe.skipIf(!file)(name, () => {
    const stack = {};
    beforeAll(async () => {
      Object.assign(stack, await import(file));
    }, 120_000);

    async function desk(script, built, served) {
      const model = await startModel(script);
      return { ...(await serveRun(stack.build({ url: model.url, ...built }), served)), model };
    }

    test("names its calls so that the console's timeline knows them", async () => {
      const tools = [refundTool({ needsApproval: false })];
      const { send, services } = await desk(once(['refund', { order: 'A' }]), { tools });
      const { timings } = detailsOf(await services.store.memos((await send('Go')).id));
      const model = { kind: 'model', tokens: { inputTokens: 10, outputTokens: 5 } };
      expect(timings).toMatchObject([{ kind: 'stream' }, model, { kind: 'tool', name: 'refund' }, model]);
    });

    describe('the answer', () => {
      test('is streamed as it comes, and stored as one part', async () => {
        const heard = gate();
        const { client } = await desk(async function* () {
          yield* say('Good ');
          await heard.opened;
          yield* say('morning to you');
        });
        const events = client.stream('Hello');
        for await (const { artifactUpdate } of events) if (artifactUpdate) heard.open();
        expect(endOf(await client.getTask(events.task.id))).toEqual(answered('Good morning to you'));
      });

      test('is a data artifact if it is structured', async () => {
        const { send } = await desk(() => say('{"order": "A"}'), { output: order });
        expect(endOf(await send('Which?'))).toEqual(['COMPLETED', ['result', { data: { order: 'A' } }]]);
      });

      test('reaches the code after the run in every turn, with no second call', async () => {
        const model = await startModel((_, { text }) => say(text === 'Data' ? '{"order": "A"}' : 'A draft'));
        const draft = stack.build({ url: model.url });
        const extract = stack.build({ url: model.url, output: order });
        const { send, reply } = await serveRun(async (task) => {
          const result = await (task.text === 'Data' ? extract : draft)(task);
          await task.ask('more', 'More?');
          return `Got ${result.text ?? result.order}`;
        });
        expect(textOf((await reply(await send('Text'), 'no')).artifacts.at(-1))).toBe('Got A draft');
        expect(textOf((await reply(await send('Data'), 'no')).artifacts.at(-1))).toBe('Got A');
        expect(model.requests).toHaveLength(2);
      });

      test.each([false, true])(
        'has reasoning and tool input beside it only if asked: %s',
        async (isShown) => {
          const thought = { reasoning_content: 'A thought', reasoning: 'A thought' };
          const { client } = await desk(
            (results) => (results.length ? say('Done') : [thought, ...use(['refund', { order: 'A-77' }])]),
            {
              tools: [refundTool({ needsApproval: false })],
              options: { show: { reasoning: isShown, toolInput: isShown } },
            },
          );
          const events = await collect(client.stream('Refund'));
          expect(outline(events).filter((line) => line.startsWith('WORKING '))).toEqual(
            isShown
              ? ['WORKING A thought', 'WORKING Using refund with {"order":"A-77"}']
              : ['WORKING Using refund'],
          );
          expect(/A thought|A-77/.test(JSON.stringify(events))).toBe(isShown);
        },
      );
    });

    describe('the prompt', () => {
      test("has this conversation's completed turns, as many as `history` allows", async () => {
        const script = (_, { text }) => (text === 'Fail' ? 402 : say(`Noted: ${text}`));
        const { send, model } = await desk(script, { options: { history: 2 } });
        const { contextId } = await send('One');
        for (const text of ['Two', 'Three', 'Four', 'Fail', 'Five']) await send(text, { contextId });
        await send('Elsewhere');
        const said = model.requests.map(({ messages }) =>
          messages.filter(({ role }) => role !== 'system').map(textIn),
        );
        expect(said[3]).toEqual(['Two', 'Noted: Two', 'Three', 'Noted: Three', 'Four']);
        expect(said[5].slice(-3)).toEqual(['Four', 'Noted: Four', 'Five']);
        expect(said[6]).toEqual(['Elsewhere']);
      });

      test('has data and files, inline or uploaded', async () => {
        const { send, client, model } = await desk(() => say('Seen'), {}, { agent: { inputModes: ['*/*'] } });
        const photo = await client.upload(Buffer.from('photo'), {
          filename: 'a.png',
          mediaType: 'image/png',
        });
        const inline = (text, mediaType) => ({ raw: btoa(text), mediaType, filename: text });
        const parts = [
          { data: { order: 7 } },
          photo,
          inline('notes', 'text/csv'),
          inline('bill', 'application/pdf'),
        ];
        const task = await send(parts);
        await send('Again', { contextId: task.contextId });
        expect(model.requests).toHaveLength(2);
        for (const { messages } of model.requests)
          expect(messages.find(({ role }) => role === 'user').content).toMatchObject([
            { text: '{"order":7}' },
            { image_url: { url: `data:image/png;base64,${btoa('photo')}` } },
            { text: 'The file notes:\nnotes' },
            { file: { filename: 'bill', file_data: `data:application/pdf;base64,${btoa('bill')}` } },
          ]);
      });
    });

    describe.each(REPLAYS)('with %s runs', (_how, warmAfterWaits) => {
      test('parallel calls each get their own approval, run once, and are counted once', async () => {
        const refund = refundTool();
        const notify = refundTool({ name: 'notify', needsApproval: false });
        const calls = [
          ['refund', { order: 'A' }],
          ['notify', { order: 'C' }],
          ['refund', { order: 'B' }],
        ];
        const { send, reply, model, usage, complaints } = await desk(
          (results) => (results.length ? say('All done.') : [...say('One moment.'), ...use(...calls)]),
          { tools: [refund, notify] },
          { warmAfterWaits },
        );
        let task = await send('Refund A and B');
        for (let asked = 0; asked < 2; asked++)
          task = await reply(task, questionOf(task).includes('"B"') ? 'yes' : 'yes, but not before Friday');

        expect(endOf(task)).toEqual(answered('All done.'));
        expect(refund.calls).toEqual([{ order: 'B' }]);
        const told = model.requests.at(-1).results;
        expect(told).toContainEqual(expect.stringContaining('yes, but not before Friday'));
        expect(notify.calls).toHaveLength(1);
        expect(model.requests).toHaveLength(2);
        expect(await usage({})).toMatchObject([{ model: 'small', inputTokens: 20, outputTokens: 10 }]);
        expect(complaints()).toEqual([]);
      });

      test('an approval does not pass to a later call with the same id', async () => {
        const refund = refundTool();
        const model = await startModel(() =>
          model.requests.length < 3 ? use(['refund', { order: `N${model.requests.length}` }]) : say('Done'),
        );
        const { send, reply } = await serveRun(stack.build({ url: model.url, tools: [refund] }), {
          warmAfterWaits,
        });
        const second = await reply(await send('Refund'), 'yes');
        expect(refund.calls).toEqual([{ order: 'N1' }]);
        // Some frameworks take the second call for a repeat, and skip it or fail.
        if (stateOf(second) === 'INPUT_REQUIRED') {
          expect(questionOf(second)).toContain('N2');
          expect(stateOf(await reply(second, 'yes'))).toBe('COMPLETED');
          expect(refund.calls).toEqual([{ order: 'N1' }, { order: 'N2' }]);
        }
      });

      test('a tool can take steps, ask, wait for an event and store a file', async () => {
        const effects = [];
        const keys = new Set();
        const ship = {
          name: 'ship',
          schema: order,
          async execute({ order }) {
            const task = stack.currentTask();
            keys.add(stack.idempotencyKey());
            await task.step('reserve', () => effects.push(`reserve ${order}`));
            const { text } = await task.ask('address', `Where to, for ${order}?`);
            const { by } = await task.waitFor(`packed ${order}`);
            await task.file(`${order}.txt`, Buffer.from(text));
            effects.push(`ship ${order}`);
            return `${order} to ${text} by ${by}`;
          },
        };
        const script = once(['ship', { order: 'A' }], ['ship', { order: 'B' }]);
        const { send, client, notify, model, complaints } = await desk(
          script,
          { tools: [ship] },
          { warmAfterWaits },
        );
        let task = await send('Ship');
        const answer = () => (questionOf(task).includes('for A') ? 'Oslo' : 'Rome');
        task = await send(answer(), { taskId: task.id });
        await send(answer(), { taskId: task.id, returnImmediately: true });
        await notify(task.id, 'packed B', { by: 'Bo' });
        await notify(task.id, 'packed A', { by: 'Al' });

        const { artifacts } = await client.wait(task.id);
        expect(artifacts.map(({ name }) => name).sort()).toEqual(['A.txt', 'B.txt', 'answer']);
        expect(textOf(artifacts.at(-1))).toBe('A to Oslo by Al / B to Rome by Bo');
        expect(effects.sort()).toEqual(['reserve A', 'reserve B', 'ship A', 'ship B']);
        expect([keys.size, model.requests.length]).toEqual([2, 2]);
        expect(complaints()).toEqual([]);
      });

      test('a remote agent is a typed tool, is sent one task, and asks the caller', async () => {
        const { hotels, begun } = await startHotels();
        const { send, reply, model } = await desk(
          once(['hotel_desk_book', { city: 'Oslo' }]),
          { remote: stack.agentTools(hotels) },
          { warmAfterWaits },
        );
        const asked = await send('A room');
        expect(questionOf(asked)).toBe('INPUT_REQUIRED How many nights?');
        expect(endOf(await reply(asked, '3'))).toEqual(answered('{"city":"Oslo","nights":"3"}'));
        expect(begun.size).toBe(1);
        expect(model.requests[0].tools.map((tool) => tool.function)).toMatchObject([
          { name: 'hotel_desk_book', parameters: { properties: { city: { type: 'string' } } } },
          { name: 'hotel_desk', description: expect.stringContaining('Gives advice.') },
        ]);
      });
    });

    describe('an approval', () => {
      test.each([
        ['Yes.', true],
        [[{ data: { approved: true } }], true],
        ['yes?', false],
        ['no', false],
        [[{ data: { approved: true, amount: 5 } }], false],
        [[{ text: 'Only half' }, { data: { approved: true } }], false],
      ])('of %j is %s', async (answer, isApproved) => {
        const refund = refundTool();
        const { send, reply } = await desk(once(['refund', { order: 'A' }]), { tools: [refund] });
        expect(stateOf(await reply(await send('Refund'), answer))).toBe('COMPLETED');
        expect(refund.calls).toHaveLength(Number(isApproved));
      });

      test('can have its own words and test', async () => {
        const approval = {
          question: ({ input }) => `${input.order} を返金しますか`,
          test: ({ text }) => text === 'はい',
        };
        const { send, reply } = await desk(once(['refund', { order: 'A' }]), {
          tools: [refundTool()],
          options: { approval },
        });
        const asked = await send('Refund');
        expect(questionOf(asked)).toBe('INPUT_REQUIRED A を返金しますか');
        expect(endOf(await reply(asked, 'はい'))).toEqual(answered('Refund 1'));
      });

      test('that does not come in time is a refusal', async () => {
        const refund = refundTool();
        const options = { approval: { timeout: 50 } };
        const { send, client } = await desk(once(['refund', { order: 'A' }]), { tools: [refund], options });
        const { id } = await send('Refund');
        await expect.poll(async () => stateOf(await client.getTask(id))).toBe('COMPLETED');
        expect(textOf((await client.getTask(id)).artifacts[0])).toContain('No answer came in time');
        expect(refund.calls).toEqual([]);
      });

      test('outlasts a deploy that changes the prompt, the model, the question and the tools', async () => {
        const model = await startModel(once(['refund', { order: 'A' }]));
        const options = { store: join(tempFolder(), 'tasks.db') };
        const before = await serveRun(stack.build({ url: model.url, tools: [refundTool()] }), { options });
        const asked = await before.send('Refund');
        await before.close();

        const run = stack.build({
          url: model.url,
          model: 'large',
          instructions: 'Be brief.',
          tools: [refundTool({ name: 'other' }), refundTool({ execute: () => 'New code' })],
          options: { approval: { question: () => 'New words' } },
        });
        const after = await serveRun(run, { options, agent: { version: '2.0.0' } });
        expect(endOf(await after.reply(asked, 'yes'))).toEqual(answered('New code'));
        expect(model.requests.map(({ model }) => model)).toEqual(['small', 'large']);
        expect(after.complaints()).toEqual([]);
      });
    });

    describe('the provider', () => {
      test('has its request aborted by a cancel', async () => {
        const { client, model } = await desk(async function* () {
          yield* say('Once ');
          await forever();
        });
        const events = client.stream('A long story');
        for await (const { artifactUpdate } of events)
          if (artifactUpdate) await client.cancelTask(events.task.id);
        expect(stateOf(events.task)).toBe('CANCELED');
        await model.requests[0].closed;
      });

      test('is tried again after a 429, and not again in a replay', async () => {
        let refusals = 1;
        const script = (results) => (refusals-- > 0 ? 429 : once(['refund', { order: 'A' }])(results));
        const { send, reply, model } = await desk(script, { tools: [refundTool()] });
        expect(endOf(await reply(await send('Refund'), 'yes'))).toEqual(answered('Refund 1'));
        expect(model.requests).toHaveLength(3);
      });

      test('that refuses fails the task, and the log has no prompt', async () => {
        const { send, logs } = await desk(() => 402);
        const task = await send('A private question');
        expect(endOf(task)).toEqual(['FAILED']);
        expect(JSON.stringify(task)).not.toContain('Not now');
        expect(JSON.stringify(logs)).toContain('Not now');
        expect(JSON.stringify(logs)).not.toContain('A private question');
      });

      test("that was down leaves a task which an operator's retry finishes, with no second refund", async () => {
        const refund = refundTool();
        let isDown = true;
        const script = (results) =>
          results.length && isDown ? 402 : once(['refund', { order: 'A' }])(results);
        const { send, reply, retry, client, model } = await desk(script, { tools: [refund] });
        const failed = await reply(await send('Refund'), 'yes');
        isDown = false;
        expect(endOf(await client.wait((await retry(failed.id)).id))).toEqual(answered('Refund 1'));
        expect([refund.calls.length, model.requests.length]).toEqual([1, 3]);
      });

      test('that breaks off fails the task, and half an answer is withdrawn', async () => {
        const heard = gate();
        const { client } = await desk(async function* () {
          yield* say('Half ');
          await heard.opened;
          yield CUT;
        });
        const events = client.stream('Hello');
        for await (const { artifactUpdate } of events) if (artifactUpdate) heard.open();
        expect(endOf(await client.getTask(events.task.id))).toEqual(['FAILED', ['answer', { text: '' }]]);
      });

      test.each([null, 'content_filter', 'length'])(
        'that ends half an answer with the reason %s fails the task',
        async (reason) => {
          const { send } = await desk(() => [...say('Half '), finish(reason)]);
          const task = await send('Hello');
          expect(stateOf(task)).toBe('FAILED');
          expect(JSON.stringify(task)).not.toContain('Half');
        },
      );

      test('that never stops calling tools fails the task', async () => {
        const script = (results) => [
          ...say('Wait.'),
          ...use(['refund', { order: 'A' }, `n${results.length}`]),
        ];
        const { send } = await desk(script, { tools: [refundTool({ needsApproval: false })] });
        expect(stateOf(await send('Refund'))).toBe('FAILED');
      });

      test('is not called once the budget is used up', async () => {
        const tools = [refundTool({ needsApproval: false })];
        const served = { options: { budget: { tokens: 10, period: '1 day' } } };
        const { send, model } = await desk(once(['refund', { order: 'A' }]), { tools }, served);
        expect(questionOf(await send('Refund'))).toMatch(/^(FAILED|REJECTED) .*budget/);
        expect(model.requests).toHaveLength(1);
      });
    });

    test("a remote agent can be called on the caller's behalf", async () => {
      const port = await freePort();
      const issuer = `http://127.0.0.1:${port}`;
      const onBehalf = { audience: 'billing' };
      const jwt = { issuer, ...onBehalf, jwksUrl: `${issuer}/.well-known/jwks.json` };
      const billing = await start((task) => task.caller.id, {
        auth: { tokens: { desk: 'token-of-desk' }, jwt },
      });
      const client = await connect(billing.url, { bearer: 'token-of-desk' });
      const folder = tempFolder({ 'key.json': JSON.stringify(await generateSigningKey('ES256')) });
      const { send } = await desk(
        once(['billing', { message: 'Who am I?' }]),
        { remote: stack.agentTools(client, { name: 'billing', onBehalf }) },
        { options: { port, signing: { keyFiles: join(folder, 'key.json') } } },
      );
      expect(endOf(await send('Go'))).toEqual(answered('token::alice'));
    });

    test("a tool's error goes to the model, and a replay does not run the tool again", async () => {
      let runs = 0;
      const execute = () => Promise.reject(new Error(`No such order ${++runs}`));
      const script = (results) =>
        [use(['find', { order: 'A' }, 'a']), use(['refund', { order: 'A' }, 'b'])][results.length] ??
        say(results[0]);
      const { send, reply } = await desk(script, {
        tools: [{ name: 'find', schema: order, execute }, refundTool()],
      });
      expect(textOf((await reply(await send('Refund'), 'yes')).artifacts[0])).toContain('No such order 1');
      expect(runs).toBe(1);
    });

    test('each real call is one GenAI span', async () => {
      const exporter = new InMemorySpanExporter();
      trace.setGlobalTracerProvider(
        new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
      );
      onTestFinished(() => trace.disable());
      const { send, reply } = await desk(once(['refund', { order: 'A-77' }]), { tools: [refundTool()] });
      await reply(await send('Refund'), 'yes');
      const spans = exporter
        .getFinishedSpans()
        .filter(({ attributes }) => attributes['gen_ai.operation.name']);
      expect(spans.map(({ name }) => name)).toEqual(['chat small', 'execute_tool refund', 'chat small']);
      expect(spans[0].attributes).toMatchObject({
        'gen_ai.provider.name': expect.any(String),
        'gen_ai.request.model': 'small',
        'gen_ai.usage.input_tokens': 10,
        'gen_ai.usage.output_tokens': 5,
      });
      expect(JSON.stringify(spans.map(({ attributes }) => attributes))).not.toContain('A-77');
    });

    test('a result is stored a fixed number of times, however many calls and turns follow it', async () => {
      const execute = ({ order }) => `Result of ${order}: ${'x'.repeat(2000)}`;
      const script = (results, { text }) =>
        results.length < 4
          ? use(['find', { order: `${text}${results.length}` }, `${text}${results.length}`])
          : say('Done');
      const { send, services } = await desk(script, { tools: [{ name: 'find', schema: order, execute }] });
      const sizes = [];
      let [contextId, stored] = [undefined, ''];
      for (const text of ['A', 'B', 'C', 'D']) {
        const task = await send(text, { contextId });
        contextId = task.contextId;
        const memos = JSON.stringify(await services.store.memos(task.id));
        sizes.push(memos.length);
        stored += memos;
      }
      const copiesOf = (order) => stored.split(`Result of ${order}:`).length - 1;
      expect(copiesOf('A0')).toBeGreaterThan(0);
      expect(copiesOf('A0')).toBe(copiesOf('D3'));
      expect(sizes[3]).toBeLessThan(sizes[1] * 1.1);
    });
  });

async function startHotels() {
  const begun = new Set();
  const book = {
    id: 'book',
    name: 'Book',
    description: 'Books a room.',
    input: z.object({ city: z.string() }),
    async run(task) {
      begun.add(task.id);
      return { ...task.input, nights: (await task.ask('nights', 'How many nights?')).text };
    },
  };
  const advise = { id: 'advise', name: 'Advise', description: 'Gives advice.' };
  const { url } = await start({ name: 'Hotel desk', skills: [book, advise], run: () => 'Go north.' });
  return { begun, hotels: await connect(url, { bearer: TOKENS.alice }) };
}
