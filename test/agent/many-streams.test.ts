import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { callsOn, collect, gate, INTERFACES } from '../support/calls.ts';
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
