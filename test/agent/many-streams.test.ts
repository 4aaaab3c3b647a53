import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { callsOn, collect, forever, gate, INTERFACES } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

const WORDS = Array.from({ length: 40 }, (_, index) => `word${index} `);

const textIn = (events) => events.map(({ artifactUpdate }) => textOf(artifactUpdate?.artifact)).join('');

test.each(STORES)(
  'on $name, many streams share commits, and each can be resumed exactly',
  async ({ create }) => {
    const [allBegun, streams] = [gate(), 60];
    let begun = 0;
    async function* words() {
      if (++begun === streams) allBegun.open();
      await allBegun.opened;
      for (const word of WORDS) yield sleep(1, word);
    }
    const server = await start((task) => task.stream('answer', words(), { join: task.text === 'join' }), {
      store: await create(),
    });
    const calls = await callsOn(server, INTERFACES[0]);
    const all = await Promise.all(
      Array.from({ length: streams }, (_, index) => collect(calls.stream(index > 0 ? 'join' : 'parts'))),
    );
    for (const events of all) expect(textIn(events)).toBe(WORDS.join(''));
    const [separate, ...joined] = all;
    expect(separate.filter(({ artifactUpdate }) => textOf(artifactUpdate?.artifact))).toHaveLength(
      WORDS.length,
    );
    expect(joined.flat().length).toBeLessThan(joined.length * WORDS.length);

    for (const events of [separate, joined[0]]) {
      for (const seq of [3, events.length - 2]) {
        const headers = {
          authorization: `Bearer ${TOKENS.alice}`,
          'a2a-version': '1.0',
          'last-event-id': String(seq),
        };
        const body = await (
          await fetch(`${server.url}/a2a/rest/tasks/${events[0].task.id}:subscribe`, { headers })
        ).text();
        expect([...body.matchAll(/^data: (.*)/gm)].map(([, json]) => JSON.parse(json))).toEqual(
          events.slice(seq),
        );
      }
    }
  },
);

test.each(['an outage', 'a slow report of usage'])(
  'after %s and a crash, a stream is not taken for finished before its chunks are stored',
  async (delay) => {
    async function* words(task) {
      if (delay !== 'an outage') await task.usage({ inputTokens: 1, outputTokens: 1 });
      yield 'Do';
      yield sleep(10, ' not pay.');
    }
    const server = await start(
      { resumable: true, run: (task) => task.stream('answer', words(task), { join: true }) },
      { leaseMs: 1000 },
    );
    const { store, runtime } = server.services;
    const [append, addUsage] = [store.append, store.usage.add];
    let [isDown, hasCrashed] = [delay === 'an outage', false];
    store.usage.add = (usage) => sleep(50).then(() => addUsage(usage));
    store.append = async (write) => {
      const chunks = write.events.flatMap(({ artifactUpdate }) => artifactUpdate ?? []);
      if (isDown && chunks.length > 0) {
        isDown = false;
        throw new Error('The connection was cut');
      }
      if (hasCrashed || !chunks.some(({ lastChunk }) => lastChunk)) return append(write);
      hasCrashed = true;
      runtime.cutOff(write.taskId);
      return forever();
    };
    const task = await (await callsOn(server, INTERFACES[0])).task('Go');
    expect([hasCrashed, task.artifacts.map(textOf)]).toEqual([true, ['Do not pay.']]);
  },
);
