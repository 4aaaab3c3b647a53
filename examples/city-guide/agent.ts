import { defineAgent } from 'tasuki';
import { complete } from './model.ts';

/** An answer that was stopped on purpose has not failed. */
async function* answerTo(said: string[], signal: AbortSignal): AsyncGenerator<string> {
  try {
    yield* complete(said, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

export default defineAgent({
  name: 'City guide',
  description: 'Plans a day in a city, and can be corrected while it answers.',
  version: '1.0.0',
  resumable: true,
  async run(task) {
    for (let said = [task.text]; ; ) {
      const stop = new AbortController();
      const answer = task.stream('answer', answerTo(said, AbortSignal.any([task.signal, stop.signal])));
      const correction = await Promise.race([answer.then(() => undefined), task.receive('correction')]);
      if (!correction) return;
      stop.abort();
      await answer;
      said = [...said, correction.text];
    }
  },
});
