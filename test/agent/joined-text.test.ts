import fc from 'fast-check';
import { expect, test } from 'vitest';
import { connect, followText } from '../../src/client/index.ts';
import { missedUpdates } from '../../src/protocol/missed-updates.ts';
import { TaskFold } from '../../src/protocol/task-fold.ts';
import { testAgent } from '../../src/testing/index.ts';
import { callsOn, collect, gate, INTERFACES } from '../support/calls.ts';
import { callsThrough } from '../support/gateways.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

const CHUNKS = ['Hel', 'lo', { data: 1 }, 'a', 'b', { text: '*c*', mediaType: 'text/markdown' }];
const JOINED = [{ text: 'Hello' }, { data: 1 }, { text: 'ab' }, CHUNKS[5]];

test.each(STORES)(
  'with join, neighbouring text is one part wherever the task is read, on $name',
  async ({ create }) => {
    const server = await start((task) => task.stream('answer', CHUNKS, { join: true }), {
      store: await create(),
    });
    const client = await connect(server.url, { bearer: TOKENS.alice });
    const events = client.stream('go');
    expect((await collect(events)).filter(({ artifactUpdate }) => artifactUpdate)).toHaveLength(4);
    const read = [
      events.task,
      (await client.send('go')).task,
      await client.getTask(events.task.id),
      (await client.listTasks({ includeArtifacts: true })).tasks[0],
    ];
    for (const { artifacts } of read) expect(artifacts[0].parts).toEqual(JOINED);
  },
);

test.each([
  [true, JOINED],
  [false, CHUNKS],
])('a gateway with join: %s', async (join, parts) => {
  const upstream = await start(async (task) => {
    await task.stream('answer', CHUNKS);
    await task.ask('more', 'More?');
  });
  const calls = await callsThrough(upstream, { bearer: TOKENS.alice, join });
  const events = await collect(calls.stream('yes', { taskId: (await calls.task('go')).id }));
  expect(events.filter(({ artifactUpdate }) => artifactUpdate)).toEqual([]);
  expect(events[0].task.artifacts[0].parts).toEqual(
    parts.map((part) => (typeof part === 'string' ? { text: part } : part)),
  );
});

test('a reader that comes back in the middle of a joined text gets only the rest', async () => {
  const rest = gate();
  async function* words() {
    yield* ['one ', 'two '];
    yield await rest.opened;
  }
  const calls = await callsOn(
    await start((task) => task.stream('answer', words(), { join: true })),
    INTERFACES[0],
  );
  const { id } = await calls.begin('go');
  await expect.poll(async () => (await calls.get(id)).artifacts?.[0].parts).toEqual([{ text: 'one two ' }]);
  const seen = new TaskFold(await calls.get(id));
  rest.open('three');
  await expect
    .poll(async () => missedUpdates(seen, await calls.get(id))[0]?.artifactUpdate)
    .toMatchObject({ append: true, artifact: { parts: [{ text: 'three' }] } });
});

test.each([
  ['the same', ['Hel', 'lo the', 're'], ['Hello ', 'there']],
  ['something else', ['Help ', 'is here'], ['Hello ', 'replaced: Help is here']],
  ['less', ['Hell'], ['Hello ', 'replaced: Hell']],
])('followText shows nothing twice if the agent says %s after a crash', async (_what, second, shown) => {
  let runs = 0;
  async function* words(task) {
    yield* runs++ === 0 ? ['Hello '] : second;
    await task.step('cut', () => {});
  }
  const agent = await testAgent(
    agentWith({ resumable: true, run: (task) => task.stream('answer', words(task), { join: true }) }),
  );
  agent.crash({ after: 'cut' });
  const updates = await collect(followText(agent.stream('go')));
  await agent.close();
  expect(updates.map(({ delta, replaced }) => (replaced ? `replaced: ${delta}` : delta))).toEqual(shown);
  expect(updates.at(-1)).toMatchObject({ name: 'answer', text: second.join('') });
});

test('followText ends with the last attempt, whatever the attempts and whatever was shown before', async () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b'), maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(
      text,
      fc.array(fc.array(text, { minLength: 1 }), { minLength: 1 }),
      async (before, attempts) => {
        const artifactOf = (chunk) => ({ artifactId: 'a', parts: [{ text: chunk }] });
        const events = attempts.flatMap((chunks) =>
          chunks.map((chunk, index) => ({
            artifactUpdate: { artifact: artifactOf(chunk), append: index > 0 },
          })),
        );
        let screen = before;
        for await (const { delta, replaced } of followText(events, {
          after: { artifacts: [artifactOf(before)] },
        }))
          screen = replaced ? delta : screen + delta;
        expect(screen).toBe(attempts.at(-1).join(''));
      },
    ),
  );
});
