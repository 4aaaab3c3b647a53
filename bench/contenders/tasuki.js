/** The agent that `tasuki serve` is given. */
import { once } from 'node:events';
import { defineAgent } from 'tasuki';

const BEHAVIOURS = {
  echo: { run: (task) => task.artifact({ name: 'echo', parts: [{ text: task.text }] }) },
  reply: { reply: ({ text }) => text },
  stream: {
    async run(task) {
      const chunks = Array.from({ length: Number(task.text) }, (_, index) => String(index).padStart(20, '0'));
      await task.stream('echo', chunks);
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
