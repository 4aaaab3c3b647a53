/** Three steps, a question or a sleep, and a streamed artifact. What it does goes in a ledger that outlives it. */
import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const note = (entry) => appendFileSync('ledger', `${JSON.stringify(entry)}\n`);

async function* chunks(results) {
  for (const result of results) yield sleep(20, `${result} `);
}

export default {
  name: 'Chaos',
  description: 'Works while its processes are killed.',
  version: '1',
  resumable: true,
  async run(task) {
    const turn = randomUUID();
    const step = async (name, ms) => {
      const result = await task.step(name, async () => {
        note({ task: task.id, step: name, turn, did: 'ran' });
        return sleep(ms, turn);
      });
      note({ task: task.id, step: name, turn, did: 'got', result });
      return result;
    };
    note({ task: task.id, turn, did: 'began' });
    const results = [await step('one', 100), await step('two', 100)];
    if (task.text === 'ask') await task.ask('go on', 'Go on?');
    if (task.text === 'sleep') await task.sleep('rest', 3000);
    await task.progress('Nearly there');
    results.push(await step('three', 50));
    await task.stream('results', chunks(results));
  },
};
