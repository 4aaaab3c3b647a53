import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CURRENT_DIALECT as dialect } from '../../src/protocol/dialect.ts';
import { jsonPieces } from '../../src/protocol/json-pieces.ts';
import { isLarge, wholeTask } from '../../src/protocol/large-task.ts';
import { readFromLog } from '../../src/store/from-log.ts';
import { collect } from '../support/calls.ts';
import { BINDINGS, clientOf, entriesOf, preview } from './support.ts';

const some = (...values) => fc.constantFrom(...values);

test('a task with a timeline is the same whether it is read whole or in pieces', async () => {
  const parts = fc.array(fc.record({ text: some('a', 'b"') }), { minLength: 1, maxLength: 2 });
  const message = (role) =>
    fc.record({ messageId: some('1', '2', '3'), taskId: some('t'), role: some(role), parts });
  const chunk = fc.record({
    artifact: fc.record({ artifactId: some('x', 'y'), parts }),
    append: fc.boolean(),
    lastChunk: fc.boolean(),
  });
  const state = some(
    ...['WORKING', 'WORKING', 'INPUT_REQUIRED', 'SUBMITTED'].map((name) => `TASK_STATE_${name}`),
  );
  const questions = fc.record(
    { open: fc.array(message('ROLE_AGENT'), { maxLength: 2 }), closed: some('1', '2') },
    { requiredKeys: [] },
  );
  const status = fc.record({ state, message: fc.option(message('ROLE_AGENT'), { nil: undefined, freq: 2 }) });
  const event = fc.oneof(
    fc.record({ artifactUpdate: chunk }),
    fc.record({ callerChunk: chunk }),
    fc.record({ message: message('ROLE_USER'), elicitationIds: some(undefined, ['1']) }),
    fc.record({ statusUpdate: fc.record({ status }), questions }, { requiredKeys: ['statusUpdate'] }),
    fc.record({
      task: fc.record({
        id: some('t'),
        status: some({ state: 'TASK_STATE_WORKING' }),
        metadata: some({ a: 1 }, { a: 2 }),
      }),
    }),
  );
  const first = fc.record({
    task: fc.record({
      id: some('t'),
      status: some({ state: 'TASK_STATE_SUBMITTED' }),
      history: fc.tuple(message('ROLE_USER')),
    }),
  });
  const last = some([], [{ statusUpdate: { status: { state: 'TASK_STATE_COMPLETED' } } }]);
  const view = fc.record({
    artifacts: fc.boolean(),
    historyLength: some(undefined, 0, 2),
    timelineLength: some(undefined, 0, 3),
  });

  await fc.assert(
    fc.asyncProperty(
      fc.tuple(first, fc.array(event, { maxLength: 25, size: 'max' }), last),
      some(1, 3, 100),
      view,
      async (given, pageSize, lengths) => {
        const events = JSON.parse(JSON.stringify(given.flat()));
        const store = {
          events: async (_id, after) => events.slice(after, after + pageSize),
          eventsAt: async (_id, seqs) => seqs.slice(0, pageSize).map((seq) => events[seq - 1]),
        };
        const read = (maxBytes) =>
          readFromLog(
            store,
            { id: 't', seq: events.length },
            { ...lengths, timeline: true, inPieces: true },
            maxBytes,
          );
        const [small, large] = [await read(1e9), await read(0)];
        expect([isLarge(small), isLarge(large)]).toEqual([false, true]);
        expect(await wholeTask(large)).toEqual(small);
        const pieces = await collect(
          jsonPieces(large, { dialect, encode: JSON.stringify, present: (same) => same }),
        );
        expect(JSON.parse(pieces.join(''))).toEqual(small);
      },
    ),
    { seed: 1, numRuns: 200 },
  );
});

test('a large task has its timeline on every binding, with links to its files', async () => {
  const { server, client } = await preview(
    async (task) => {
      await task.progress([await task.file('draft.txt', 'draft')]);
      for (const letter of 'abc') await task.artifact({ parts: [{ text: letter.repeat(1024 * 1024) }] });
    },
    {},
    { files: { signUrls: true } },
  );
  const { task } = await client.send('Write');
  expect(entriesOf(task)).toEqual(['1 said Write', '2 WORKING', '4 WORKING', '8 COMPLETED']);
  expect(await (await fetch(task.timeline[2].status.message.parts[0].url)).text()).toBe('draft');
  for (const binding of BINDINGS) {
    const read = await (await clientOf(server, binding)).getTask(task.id);
    expect([entriesOf(read), read.artifacts.map((one) => one.endGeneration)]).toEqual([
      entriesOf(task),
      ['3', '5', '6', '7'],
    ]);
  }
});
