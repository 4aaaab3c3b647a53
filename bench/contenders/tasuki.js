/** The agent that `tasuki serve` is given. */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { pacedTokens } from './tokens.js';

const { defineAgent } = await import(process.env.BUILD ?? 'tasuki');

/** The text at once, and then a token every 10 ms until the signal aborts. */
async function* tokens(text, signal) {
  yield text;
  while (await sleep(10, true, { signal }).catch(() => false)) yield ' and so on';
}

const BEHAVIOURS = {
  echo: { run: (task) => task.artifact({ name: 'echo', parts: [{ text: task.text }] }) },
  reply: { reply: ({ text }) => text },
  stream: {
    async run(task) {
      const chunks = Array.from({ length: Number(task.text) }, (_, index) => String(index).padStart(20, '0'));
      await task.stream('echo', chunks);
    },
  },
  tokens: { run: (task) => task.stream('answer', pacedTokens(Number(task.text)), { join: true }) },
  turns: {
    async run(task) {
      const [kind, count] = task.text.split(' ');
      let sum = 0;
      for (let turn = 1; turn <= Number(count); turn++) {
        const { number, text } = await task.step('think', () => ({
          number: turn,
          text: 'Well. '.repeat(16),
        }));
        sum += number;
        await (kind === 'chat' ? task.ask('next', text) : task.sleep('rest', 5));
      }
      return String(sum);
    },
  },
  live: {
    async run(task) {
      for (let { text } = task; text !== 'end'; ) {
        const stop = new AbortController();
        const answer = task.stream('echo', task.text === 'idle' ? [text] : tokens(text, stop.signal));
        ({ text } = await task.receive('correction'));
        stop.abort();
        await answer;
      }
    },
  },
  steps: {
    async run(task) {
      let sum = 0;
      for (let number = 1; number <= Number(task.text); number++) sum += await task.step('add', () => number);
      return String(sum);
    },
  },
  hold: { run: (task) => once(task.signal, 'abort') },
};

export default defineAgent({
  name: 'Echo',
  description: 'Says it back.',
  version: '1.0.0',
  ...BEHAVIOURS[process.env.BEHAVIOUR],
});
