import { toStandardJsonSchema } from '@valibot/to-json-schema';
import { type } from 'arktype';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import * as mini from 'zod/mini';
import { connect } from '../../src/client/index.ts';
import { dataOf, textOf } from '../../src/index.ts';
import { callsOn, INTERFACES, stateOf } from '../support/calls.ts';
import { startRootGateway } from '../support/gateways.ts';
import { tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

const [RPC] = INTERFACES;
const EXTENSION = 'urn:tasuki:extension:schemas:v1';
const Trip = z.object({ to: z.string(), seats: z.int().min(1) });
const Ticket = z.object({ price: z.number() });
const OSLO = { to: 'Oslo', seats: 2 };

const desk = (skill = {}) => ({
  skills: [
    {
      ...{ id: 'book', name: 'Book', description: 'Books seats.', input: Trip, output: Ticket },
      run: ({ input }) => ({ price: input.seats * 50, secret: 'dropped' }),
      ...skill,
    },
  ],
});
const clientOf = ({ url }) => connect(url, { bearer: TOKENS.alice, cardCache: false });
const schemasOn = ({ capabilities }) => capabilities.extensions.find(({ uri }) => uri === EXTENSION);

describe('a typed skill', () => {
  test.each(INTERFACES)('refuses bad input and makes no task, on $binding $version', async (on) => {
    const server = await start(desk());
    const calls = await callsOn(server, on);
    await expect(
      calls.send([{ text: 'Book' }, { data: { to: 'Oslo', seats: 'two' } }]),
    ).rejects.toMatchObject({
      code: -32602,
      message: expect.stringMatching(
        /message\.parts\[1\]\.data\.seats: .*takes \{ "to": string, "seats": integer \}/,
      ),
    });
    expect((await (await clientOf(server)).listTasks()).tasks).toEqual([]);
    expect(dataOf(await calls.task([{ data: OSLO }]))).toEqual({ price: 100 });
  });

  test.each([
    ['zod', Trip],
    ['zod/mini', mini.object({ to: mini.string(), seats: mini.number() })],
    ['an async check', Trip.refine(async ({ to }) => to !== 'Nowhere')],
    [
      'Valibot',
      toStandardJsonSchema(v.object({ to: v.pipe(v.string(), v.check(Boolean)), seats: v.number() })),
    ],
    ['ArkType', type({ to: type('string').narrow(Boolean), seats: 'number', 'on?': 'Date' })],
  ])('takes a schema made with %s', async (_library, input) => {
    const client = await clientOf(await start(desk({ input })));
    expect(schemasOn(client.card)).toMatchObject({
      params: {
        skills: {
          book: { input: { properties: { to: { type: 'string' } } }, output: { required: ['price'] } },
        },
      },
    });
    expect(schemasOn(client.card).required).toBeFalsy();
    await expect(client.send([{ data: { to: 'Oslo' } }])).rejects.toThrow('data.seats: ');
    expect(dataOf((await client.send([{ data: OSLO }])).task)).toEqual({ price: 100 });
  });

  test('checks a schema that has no JSON Schema, and warns that the card lacks it', async () => {
    const server = await start(desk({ input: v.object({ seats: v.number() }) }));
    await expect((await clientOf(server)).send([{ data: {} }])).rejects.toThrow('data.seats: ');
    expect(server.logs).toContainEqual(expect.objectContaining({ level: 'warn', skill: 'book' }));
  });

  test.each([
    [Trip, ' {"to":"Oslo","seats":2}\n', OSLO],
    [Trip, '```json\r\n{"to":"Oslo","seats":2}\r\n```', OSLO],
    [Trip, '\uFEFF{"to":"Oslo","seats":2}', OSLO],
    [z.string(), 'Oslo', 'Oslo'],
    [z.string(), '0150', '0150'],
    [z.string(), '42', '42'],
    [z.number(), '42', 42],
    [z.coerce.string(), '1.10', '1.10'],
  ])('reads text as the value: %#', async (input, text, value) => {
    const calls = await callsOn(
      await start(desk({ input, output: undefined, run: (task) => [task.input] })),
      RPC,
    );
    expect(dataOf(await calls.task(text))).toEqual([value]);
  });

  test.each([
    ['plain words', 'To Oslo, please', 'expected object, received string'],
    ['two data parts', [{ data: OSLO }, { data: OSLO }], 'several data parts'],
    ['text that nests too deep', `${'['.repeat(5000)}${']'.repeat(5000)}`, 'nests deeper'],
    ['broken JSON', '{"to":"Oslo",}', 'not valid JSON'],
    ['a file alone', [{ raw: 'AA==' }], 'received undefined'],
  ])('says what is wrong with %s', async (_what, content, problem) => {
    await expect((await callsOn(await start(desk()), RPC)).send(content)).rejects.toThrow(problem);
  });

  test('fails its task and logs the field if the output is wrong, unless the task has ended itself', async () => {
    const run = (task) => (task.input.to === 'Oslo' ? { price: 'dear' } : task.reject('Not there'));
    const server = await start(desk({ run }));
    const calls = await callsOn(server, RPC);
    expect(stateOf(await calls.task([{ data: { to: 'Mars', seats: 1 } }]))).toBe('REJECTED');
    const task = await calls.task([{ data: OSLO }]);
    expect([stateOf(task), task.artifacts]).toEqual(['FAILED', undefined]);
    expect(server.logs.filter(({ level }) => level === 'error')).toMatchObject([
      { taskId: task.id, err: { message: expect.stringMatching(/"book".*output schema: price/) } },
    ]);
  });

  test.each([
    [z.object({ tags: z.set(z.string()) }), { tags: new Set(['a']) }, ['FAILED', 'debug']],
    [Ticket.optional(), undefined, ['COMPLETED', null]],
  ])('never lets something else pass for its result: %#', async (output, result, outcome) => {
    const run = (task) => task.artifact({ parts: [{ data: 'debug' }] }).then(() => result);
    const task = await (await callsOn(await start(desk({ output, run })), RPC)).task([{ data: OSLO }]);
    expect([stateOf(task), dataOf(task)]).toEqual(outcome);
  });

  test("is chosen when it is the only one, even if the run is the agent's", async () => {
    const calls = await callsOn(
      await start({ ...desk({ run: undefined }), run: ({ input }) => ({ price: input.seats }) }),
      RPC,
    );
    expect(dataOf(await calls.task([{ data: OSLO }]))).toEqual({ price: 2 });
  });

  test('has the same input in every turn, whatever its schema would give by then', async () => {
    let isOpen = true;
    const input = z.object({
      id: z.string().default(() => crypto.randomUUID()),
      on: z.coerce.date().refine(() => isOpen),
    });
    const link = z.string().transform((text) => new URL(text));
    const seen = [];
    const run = (task) => seen.push(task.input) && task.ask('go', 'Go?').then(() => ({ price: 1 }));
    const skills = [...desk({ input, run }).skills, ...desk({ id: 'link', input: link, run }).skills];
    const calls = await callsOn(await start({ skills }), RPC);
    const first = await calls.task([{ data: { on: '2030-01-02' } }], { metadata: { skillId: 'book' } });
    isOpen = false;
    expect(stateOf(await calls.task('yes', { taskId: first.id }))).toBe('COMPLETED');
    await calls.task('yes', { taskId: (await calls.task('a2a:/x', { metadata: { skillId: 'link' } })).id });
    expect(seen).toEqual([
      { id: expect.any(String), on: new Date('2030-01-02') },
      seen[0],
      new URL('a2a:/x'),
      new URL('a2a:/x'),
    ]);
  });

  test('is on the extended card only for a caller who may use it', async () => {
    const client = await clientOf(
      await start({
        run: () => {},
        extendedSkills: [...desk().skills, ...desk({ id: 'fly', scopes: ['pilot'] }).skills],
      }),
    );
    expect(schemasOn(client.card).params).toBeUndefined();
    expect(Object.keys(schemasOn(await client.getExtendedCard()).params.skills)).toEqual(['book']);
  });

  test('works through the gateway and delegate', async () => {
    const gateway = await startRootGateway({ url: (await start(desk())).url, bearer: TOKENS.alice });
    const other = await clientOf(gateway);
    expect(schemasOn(other.card).params.skills.book.input.required).toEqual(['to', 'seats']);
    await expect(other.send([{ data: { to: 'Oslo' } }])).rejects.toMatchObject({
      code: -32602,
      message: expect.stringContaining('seats'),
    });
    const calls = await callsOn(
      await start(async (task) => (await task.delegate('book', other, [{ data: OSLO }])).data),
      RPC,
    );
    expect(dataOf(await calls.task('go'))).toEqual({ price: 100 });
  });
});

describe('a question with a schema', () => {
  const Seats = z.object({ seats: z.int().max(9), on: z.coerce.date().optional() });
  async function askSeats(task, options) {
    const { data } = await task.ask('seats', 'How many?', { schema: Seats, ...options });
    await task.ask('sure', 'Sure?');
    return { seats: data.seats, year: data.on?.getUTCFullYear() };
  }

  test.each(STORES)('stays open after a wrong answer, through restarts on $name', async ({ create }) => {
    const store = await create();
    let server = null;
    const restart = async () => {
      await server?.close();
      server = await start((task) => askSeats(task), { store });
      return callsOn(server, RPC);
    };
    const { id: taskId, status } = await (await restart()).task('go');
    expect([textOf(status.message), status.message.extensions]).toEqual(['How many?', [EXTENSION]]);
    expect(status.message.metadata[EXTENSION].schema.properties.seats).toMatchObject({ maximum: 9 });

    const named = { taskId, metadata: { inReplyTo: status.message.messageId } };
    for (const wrong of [[{ data: { seats: 12 } }], 'lots']) {
      const again = await (await restart()).task(wrong, named);
      expect(stateOf(again)).toBe('INPUT_REQUIRED');
      expect(textOf(again.status.message)).toMatch(
        /^That answer was not taken\. .*"seats": integer.*\nHow many\?$/,
      );
      expect(again.status.message.metadata).toEqual(status.message.metadata);
    }
    const calls = await restart();
    expect(textOf((await calls.task('{"seats":3,"on":"2031-05-05"}', named)).status.message)).toBe('Sure?');
    await expect(calls.send([{ data: { seats: 4 } }], named)).rejects.toThrow('no longer open');
    expect(dataOf(await (await restart()).task('yes', { taskId }))).toEqual({ seats: 3, year: 2031 });
  });

  test('keeps its first deadline after a wrong answer', async () => {
    const client = await clientOf(
      await start((task) => askSeats(task, { timeout: 700 }).catch(({ name }) => name)),
    );
    const { id: taskId } = (await client.send('go')).task;
    const answerWrongly = () => client.send('lots', { taskId }).catch(() => {});
    await expect
      .poll(
        () =>
          answerWrongly()
            .then(() => client.getTask(taskId))
            .then(stateOf),
        { interval: 100 },
      )
      .toBe('COMPLETED');
    expect(textOf((await client.getTask(taskId)).artifacts[0])).toBe('TimeoutError');
  });

  test("goes up through a delegation and the gateway, and a wrong answer of onQuestion's own is an error", async () => {
    const other = await clientOf(
      await startRootGateway({ url: (await start((task) => askSeats(task))).url, bearer: TOKENS.alice }),
    );
    const client = await clientOf(
      await start((task) => {
        const onQuestion = ({ schema }) => (schema ? (task.text === 'wrong' ? 'lots' : undefined) : 'yes');
        return task.delegate('seats', other, 'go', { onQuestion }).then(
          ({ data }) => data,
          ({ message }) => message,
        );
      }),
    );
    const { id: taskId, status } = (await client.send('go')).task;
    expect(status.message.metadata[EXTENSION].schema.required).toEqual(['seats']);
    expect(textOf((await client.send([{ data: { seats: 12 } }], { taskId })).task.status.message)).toContain(
      'not taken. seats: ',
    );
    expect(dataOf((await client.send([{ data: { seats: 3 } }], { taskId })).task)).toEqual({ seats: 3 });
    expect(textOf((await client.send('wrong')).task.artifacts[0])).toContain(
      'onQuestion gave an answer that was refused',
    );
  });

  test('is shown and answered on the command line', async () => {
    const { url } = await start(
      async (task) => (await task.ask('seats', 'How many?', { schema: z.int() })).data + 1,
      { auth: 'none' },
    );
    const { stderr } = await tasuki(['send', url, 'go']);
    expect(stderr).toContain('[the answer is JSON: integer]');
    const suggested = /Answer with: tasuki (.* --data) '<your answer>'/.exec(stderr)[1].split(' ');
    expect((await tasuki([...suggested, '3'])).stdout).toBe('4\n');
  });
});
