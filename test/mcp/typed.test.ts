import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { start } from '../support/servers.ts';
import { NEW, overHttp, overStdio, REVISIONS, textIn } from './clients.ts';

const Tree = z.lazy(() => z.array(z.union([z.number(), Tree])));
const Seats = z.object({
  seats: z.int().max(9),
  class: z.enum(['economy', 'business']),
  code: z.string().regex(/^\d+$/).optional(),
});

const skill = (id, members) => ({ id, name: id, description: `Does\u200b ${id}.`, ...members });
const desk = {
  name: 'Desk',
  skills: [
    skill('book', {
      input: z.object({ to: z.string().describe('A\u200b city') }),
      output: z.object({ to: z.string(), seats: z.int() }),
      run: async (task) => ({
        ...task.input,
        ...(await task.ask('seats', 'How many?', { schema: Seats })).data,
      }),
    }),
    skill('合計', {
      input: Tree,
      output: z.number(),
      run: ({ input }) => input.flat(9).reduce((a, b) => a + b),
    }),
    skill('nested', {
      input: z.object({}),
      run: async (task) =>
        (await task.ask('who', 'Who?', { schema: z.object({ who: z.object({ name: z.string() }) }) })).data,
    }),
    skill('private', { input: z.object({}), scopes: ['staff'], run: () => {} }),
  ],
};

const HOSTS = [
  ['/mcp', async (options) => overHttp(await start(desk), options)],
  [
    'tasuki mcp',
    async (options) => overStdio([(await start(desk)).url, '--bearer', 'token-of-alice'], options),
  ],
];

describe.each(HOSTS)('at %s', (_where, open) => {
  test('each typed skill that the caller may use is a tool with its schemas', async () => {
    const host = await open();
    const [book, sum, ...rest] = (await host.tools()).filter(({ name }) => name.startsWith('desk__'));
    expect(rest.map(({ name }) => name)).toEqual(['desk__nested']);
    expect(book).toMatchObject({
      name: 'desk__book',
      description: expect.stringContaining('"Does book."'),
      inputSchema: { properties: { to: { description: 'A city' } }, required: ['to'] },
      outputSchema: { required: ['to', 'seats'] },
    });
    expect((await host.call(sum.name, { input: [1, [2, [3]]] })).structuredContent).toEqual({ result: 6 });
    expect(textIn(await host.call('desk__book', { to: 7 }))).toContain('data.to: ');
  });

  test('a model gets the schema of a question that no form can show, and answers with data', async () => {
    const host = await open({ respond: () => ({ action: 'decline' }) });
    const { handle, schema } = (await host.call('desk__nested', {})).structuredContent;
    expect([host.forms, schema.required]).toEqual([[], ['who']]);
    const { structuredContent } = await host.call('answer_task', { handle, data: { who: { name: 'Ada' } } });
    expect(structuredContent.data).toEqual([{ who: { name: 'Ada' } }]);
  });

  test('a tool with an output schema gives its handle as text while it has no result', async () => {
    const host = await open();
    await host.tools();
    const result = await host.call('desk__book', { to: 'Oslo' });
    expect([result.isError, textIn(result)]).toEqual([
      true,
      expect.stringMatching(/How many\?.*answer_task.*"handle"/s),
    ]);
  });
});

test.each([
  ['/mcp', NEW, HOSTS[0][1]],
  ...REVISIONS.map((revision) => ['tasuki mcp', revision, HOSTS[1][1]]),
])(
  'at %s in %s, a question with a schema is a form, which comes again after a wrong answer',
  async (_where, revision, open) => {
    const asked = [];
    function respond({ requestedSchema }) {
      asked.push(requestedSchema);
      return {
        action: 'accept',
        content: { seats: 2, class: 'economy', code: asked.length === 1 ? 'x' : '1' },
      };
    }
    const host = await open({ revision, respond });
    await host.tools();
    expect((await host.call('desk__book', { to: 'Oslo' })).structuredContent).toEqual({
      to: 'Oslo',
      seats: 2,
    });
    expect(asked[0].properties).toMatchObject({
      seats: { type: 'integer', maximum: 9 },
      class: { enum: ['economy', 'business'] },
    });
    expect(host.forms).toEqual(['Desk asks: How many?', expect.stringContaining('not taken. code: ')]);
  },
);
