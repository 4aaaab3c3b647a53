import { forever } from '../support/calls.ts';

/** What every peer's server does too: it acts on the text of the first part. */
export const scriptedAgent = {
  inputModes: ['*/*'],
  reply: ({ text }) => (text === 'hi' ? 'Hello' : undefined),
  async run(task) {
    if (task.text === 'ask') return `To ${(await task.ask('city', 'Where?')).text}`;
    if (task.text === 'hang') return forever();
    if (task.text === 'stream') return task.stream('a', ['a', 'b', 'c']);
    return task.artifact({ parts: task.message.parts });
  },
};
