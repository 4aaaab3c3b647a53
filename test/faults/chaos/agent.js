/**
 * Three steps with some other calls between them, and a streamed artifact. Version 2 has one step more, behind a patch.
 * What it does and sees goes in a ledger that outlives it.
 */
import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const { AGENT_VERSION: version = '1' } = process.env;

/** Clients answer at about this time, so that either may come first. */
const LIMIT_MS = 600;

const note = (entry) => appendFileSync('ledger', `${JSON.stringify(entry)}\n`);

async function* chunks(results) {
  for (const result of results) yield sleep(20, `${result} `);
}

/** By the task's text. What each gives must be the same in every turn. */
const MIDDLES = {
  ask: async (task) => (await task.ask('go on', 'Go on?')).text,
  sleep: (task) => task.sleep('rest', 3000),
  race: async (task) =>
    (await Promise.race([task.ask('go on', 'Go on?'), task.sleep('limit', LIMIT_MS)]))?.text ?? 'late',
  timeout: (task) =>
    task.ask('go on', 'Go on?', { timeout: LIMIT_MS }).then(
      ({ text }) => text,
      (error) => (error.name === 'TimeoutError' ? 'late' : Promise.reject(error)),
    ),
  async event(task) {
    await task.progress([{ data: { callback: new URL(await task.callbackUrl('paid')).pathname } }]);
    return [await task.waitFor('paid'), await task.waitFor('paid')].join();
  },
  file: async (task, results) => new URL((await task.file('results', () => chunks(results))).url).pathname,
  count: (task) => task.conversation.update('count', (count = 0) => count + 1),
};

export default {
  name: 'Chaos',
  description: 'Works while its processes are killed.',
  version,
  resumable: true,
  async run(task) {
    const turn = randomUUID();
    const got = (step, result) => note({ task: task.id, step, turn, did: 'got', result }) ?? result;
    async function step(name, ms) {
      const work = ({ key }) => note({ task: task.id, step: name, turn, did: 'ran', key }) ?? sleep(ms, turn);
      return got(name, await task.step(name, work));
    }
    note({ task: task.id, turn, did: 'began' });
    const results = [await step('one', 100)];
    if (version === '2' && (await task.patched('fee'))) await step('fee', 20);
    results.push(await step('two', 100));
    got('middle', (await MIDDLES[task.text]?.(task, results)) ?? null);
    await task.progress('Nearly there');
    results.push(await step('three', 50));
    await task.stream('results', chunks(results));
  },
};
