import { describe, expect, onTestFinished, test } from 'vitest';
import { Core } from '../../src/server/core.ts';
import { readOptions, serveSchema } from '../../src/server/options.ts';
import { listen } from '../../src/server/serve.ts';
import { openSqliteStore } from '../../src/store/sqlite/sqlite-store.ts';
import { callsOn, collect, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { agentWith, capturedLog, TOKENS } from '../support/servers.ts';

/** A server whose store refuses every write while `disk.full` is set. */
async function startOnDisk(run) {
  const store = openSqliteStore(':memory:');
  const disk = { full: false };
  const guarded = (write) => (given) =>
    disk.full ? Promise.reject(new Error('disk full at /secret')) : write(given);
  const settings = readOptions(serveSchema, {
    auth: { tokens: TOKENS },
    leaseMs: 200,
    drainMs: 0,
    logger: capturedLog().logger,
  });
  const core = new Core(settings, { ...store, create: guarded(store.create), append: guarded(store.append) });
  const server = await listen(core, agentWith({ run }), '127.0.0.1', 0);
  onTestFinished(() => server.close());
  return { server, disk };
}

describe.each(INTERFACES)('a failing store, over $binding $version', (via) => {
  const unavailable = { reason: 'UNAVAILABLE', message: 'The task store is not available' };

  test('nothing is acknowledged or run, in any mode', async () => {
    let runs = 0;
    const { server, disk } = await startOnDisk(() => runs++);
    const calls = await callsOn(server, via);
    disk.full = true;
    for (const attempt of [calls.send, calls.begin, (text) => collect(calls.stream(text))]) {
      await expect(attempt('go')).rejects.toMatchObject(unavailable);
    }
    expect(runs).toBe(0);
  });

  test('a stream ends with an error, and the task is failed once the store is back', async () => {
    const { opened, open } = gate();
    const { server, disk } = await startOnDisk(() => opened);
    const calls = await callsOn(server, via);
    const events = calls.stream('go');
    const { id } = (await events.next()).value.task;
    disk.full = true;
    open('lost');
    await expect(collect(events)).rejects.toMatchObject(unavailable);
    disk.full = false;
    await expect.poll(async () => stateOf(await calls.get(id))).toBe('FAILED');
  });
});
