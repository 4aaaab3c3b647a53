import { describe, expect, test } from 'vitest';
import { callsOn, collect, forever, gate, INTERFACES, outline, stateOf } from '../support/calls.ts';
import { metric, start } from '../support/servers.ts';

describe.each(INTERFACES)('canceling over $binding $version', (via) => {
  test.each([
    ['waits for input', (task) => task.ask('q', '?')],
    ['has said nothing', forever],
    [
      'ignores its signal',
      async (task) => {
        for (let count = 0; count < 3000; count++) await task.progress('Still here');
        await forever();
      },
    ],
  ])('a task that %s is canceled, twice with the same result', async (_what, run) => {
    const server = await start(async (task) => {
      await run(task);
    });
    const calls = await callsOn(server, via);
    const { id } = await calls.begin('go');
    const canceled = await calls.cancel(id);
    expect(stateOf(canceled)).toBe('CANCELED');
    expect(await calls.cancel(id)).toEqual(canceled);
    expect(await metric(server, 'tasuki_running_turns')).toBe(0);
  });

  test('the signal aborts, streams end, and what the agent does afterwards is dropped', async () => {
    const finished = gate();
    const server = await start(async (task) => {
      await new Promise((resolve) => task.signal.addEventListener('abort', resolve));
      await task.artifact({ parts: [{ text: 'late' }] });
      finished.open(await task.step('book', () => 'booked').catch((error) => error.name));
      return 'late';
    });
    const calls = await callsOn(server, via);
    const events = calls.stream('go');
    const { id } = (await events.next()).value.task;
    const canceled = await calls.cancel(id);
    expect(outline(await collect(events))).toEqual(['WORKING', 'CANCELED']);
    expect(await finished.opened).toBe('AbortError');
    expect(await calls.get(id)).toEqual(canceled);
  });

  test('a finished task gives -32002, and an unknown one -32001', async () => {
    const calls = await callsOn(await start(() => 'done'), via);
    await expect(calls.cancel((await calls.task('go')).id)).rejects.toMatchObject({
      code: -32002,
      reason: 'TASK_NOT_CANCELABLE',
    });
    await expect(calls.cancel('nope')).rejects.toMatchObject({ code: -32001, reason: 'TASK_NOT_FOUND' });
  });
});
