import { expect, test } from 'vitest';
import * as z from 'zod';
import { gate } from '../support/calls.ts';
import { cardWith, listed, mockServer } from '../support/mock-agent.ts';
import { start } from '../support/servers.ts';
import { NEW, OLD, overHttp, overStdio, textIn } from './clients.ts';

test.each([
  [NEW, 'Late desk', /^ask_late_desk$/],
  [OLD, 'Test agent', /^ask_test_agent-\w{8}$/],
])('a %s host is told when the card of %s comes late', async (revision, name, expected) => {
  const [good, behind] = await Promise.all(
    ['good', 'late'].map((text) => start(() => text, { auth: 'none' })),
  );
  let isUp = false;
  const late = await mockServer((_request, response) =>
    isUp ? cardWith([listed(`${behind.url}/a2a/jsonrpc`)], { name }) : response.writeHead(503).end(),
  );
  const { client, toolNames, call } = await overStdio([late.url, good.url], { revision });
  const changed = gate();
  client.setNotificationHandler('notifications/tools/list_changed', changed.open);
  if (revision === NEW) await client.listen({ toolsListChanged: true });
  const [placeholder] = await toolNames();
  isUp = true;
  await changed.opened;

  const [renamed, other] = await toolNames();
  expect([renamed, other]).toEqual([expect.stringMatching(expected), 'ask_test_agent']);
  const results = await Promise.all(
    [renamed, placeholder, other].map((tool) => call(tool, { message: 'x' })),
  );
  expect(results.map(({ structuredContent }) => structuredContent.text)).toEqual(['late', 'late', 'good']);
});

test('no tool has a keyword that model APIs refuse, and the agent still checks its own schema', async () => {
  const Order = z.object({
    counts: z.record(z.string().regex(/^[a-z]+$/), z.int().positive()),
    at: z.tuple([z.number(), z.string()]),
    pay: z.discriminatedUnion('by', [
      z.object({ by: z.literal('card') }),
      z.object({ by: z.literal('cash') }),
    ]),
  });
  const order = { id: 'order', name: 'Order', description: 'Orders.', input: Order, output: Order };
  const { tools, call } = await overHttp(await start({ skills: [{ ...order, run: ({ input }) => input }] }));
  expect(JSON.stringify(await tools())).not.toMatch(
    /"(propertyNames|prefixItems|exclusiveMinimum|oneOf|allOf|const|\$\w+)":/,
  );
  const given = { counts: { tea: 2 }, at: [1, 'b'], pay: { by: 'cash' } };
  expect((await call('test_agent__order', given)).structuredContent).toEqual(given);
  expect(textIn(await call('test_agent__order', { ...given, counts: { tea: 0 } }))).toContain('counts.tea');
});

test('returned files are in the structured content', async () => {
  const parts = [
    { raw: btoa('a,b'), filename: 'list.csv', mediaType: 'text/csv' },
    { raw: 'AP8Q', filename: 'dot.png', mediaType: 'image/png' },
    { raw: 'AAAA'.repeat(10_000), filename: 'large.bin' },
    { url: 'https://files.example/a.pdf', filename: 'a.pdf' },
  ];
  const { call } = await overHttp(await start((task) => task.artifact({ parts })));
  expect((await call('ask_test_agent', { message: 'x' })).structuredContent.files).toEqual([
    { name: 'list.csv', mediaType: 'text/csv', size: 3, text: 'a,b' },
    { name: 'dot.png', mediaType: 'image/png', size: 3, base64: 'AP8Q' },
    { name: 'large.bin', size: 30_000 },
    { name: 'a.pdf', url: 'https://files.example/a.pdf' },
  ]);
});
