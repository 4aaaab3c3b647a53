import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { connect, createPushReceiver } from '../../src/client/index.ts';
import { TaskFold } from '../../src/protocol/task-fold.ts';
import { mergeChunks } from '../../src/push/merge-chunks.ts';
import { gate, outline } from '../support/calls.ts';
import { mockServer } from '../support/mock-agent.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';

const tokens = (from, to) => Array.from({ length: to - from }, (_, index) => `token ${from + index}, `);

function folded(events) {
  const fold = new TaskFold({ id: 't', status: { state: 'TASK_STATE_WORKING' } });
  for (const event of events) fold.apply(event);
  return fold.task.artifacts;
}

test('merging changes no artifact, whatever the chunks', () => {
  const metadata = fc.constantFrom({ a: 1 }, { a: 2 }, { 'tasuki/joined': true });
  const parts = fc.array(fc.constantFrom({ text: '' }, { text: 'a' }, { data: 1 }), {
    minLength: 1,
    maxLength: 2,
  });
  const artifact = fc.record(
    { artifactId: fc.constantFrom('x', 'y'), parts, name: fc.constantFrom('m', 'n'), metadata },
    { requiredKeys: ['artifactId', 'parts'] },
  );
  const chunk = fc.record({
    artifactUpdate: fc.record({ artifact, append: fc.boolean(), lastChunk: fc.boolean() }),
  });
  fc.assert(
    fc.property(fc.array(chunk, { maxLength: 2 }), chunk, chunk, (before, first, next) => {
      const merged = mergeChunks(first, next);
      if (merged) expect(folded([...before, merged])).toEqual(folded([...before, first, next]));
    }),
    { numRuns: 5000 },
  );
});

describe.each(STORES)('on $name', ({ create }) => {
  const serve = async (run, options) => {
    const server = await start(run, { store: await create(), ...ALLOW_LOOPBACK, ...options });
    return { server, agent: await connect(server.url, { bearer: TOKENS.alice }) };
  };

  test('5,000 waiting tokens go in a few small posts, and in order with the other events', async () => {
    const { agent } = await serve(async (task) => {
      await task.stream('one', tokens(0, 5000));
      await task.progress('halfway');
      await task.stream('two', ['a', 'b'], { join: true });
    });
    const { opened, open } = gate();
    const hook = await webhook(() => opened);
    const { task } = await agent.send('go', { taskPushNotificationConfig: { url: hook.url } });
    open(204);
    await expect
      .poll(() => outline(hook.accepted).slice(-3))
      .toEqual(['WORKING halfway', 'artifact ab', 'COMPLETED']);
    expect(folded(hook.accepted)).toEqual(task.artifacts);
    expect(hook.accepted.length).toBeLessThanOrEqual(11);
    expect(hook.accepted.filter(({ artifactUpdate }) => artifactUpdate?.lastChunk)).toHaveLength(2);
    expect(Math.max(...hook.accepted.map((event) => JSON.stringify(event).length))).toBeLessThan(100_000);
  });

  test.each([1, 50])(
    'a post of %i chunks whose answer is lost is repeated as it was, though more have come',
    async (count) => {
      const [emitted, lost] = [gate(), gate()];
      async function* story() {
        yield* tokens(0, count);
        await lost.opened;
        yield* tokens(count, 100);
      }
      const { agent } = await serve((task) => task.stream('story', story()).then(() => {}));
      const events = [];
      const receiver = createPushReceiver({
        token: 't',
        expects: () => true,
        onEvent: (event) => void events.push(event),
      });
      let isLost = false;
      const hook = await mockServer(async ({ body, headers }, response) => {
        await emitted.opened;
        await receiver.fetch(new Request(hook.url, { method: 'POST', headers, body: JSON.stringify(body) }));
        const loses = body.artifactUpdate && !isLost;
        isLost ||= loses;
        if (loses) lost.open();
        response.writeHead(loses ? 502 : 204).end();
      });
      const stream = agent.stream('go', { taskPushNotificationConfig: { url: hook.url, token: 't' } });
      for await (const event of stream)
        if (JSON.stringify(event).includes(`token ${count - 1},`)) emitted.open();
      await expect.poll(() => outline(events).at(-1)).toBe('COMPLETED');
      expect(folded(events)[0].parts.map(({ text }) => text)).toEqual(tokens(0, 100));
      expect(events.length).toBeLessThanOrEqual(6);
    },
  );

  test('an idle sender leaves the store alone', async () => {
    const { server } = await serve(() => 'done');
    const [next, claim] = ['nextDueInMs', 'claimDue'].map((name) =>
      vi.spyOn(server.services.store.webhooks, name),
    );
    await sleep(1600);
    expect(next.mock.calls.length + claim.mock.calls.length).toBeLessThanOrEqual(1);
  });
});
