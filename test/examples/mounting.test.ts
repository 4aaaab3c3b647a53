import { connect, textOf } from 'tasuki/client';
import { describe, expect, test } from 'vitest';
import { collect, outline, stateOf } from '../support/calls.ts';
import { runExample, tokenIn } from './run-example.ts';

describe.each(['express', 'fastify', 'hono'])('%s', (host) => {
  async function startApp() {
    const app = runExample(`mounting/${host}.ts`);
    const [, url] = await app.printed(/is at (\S+)\n/);
    return { ...app, url, bearer: tokenIn(app.cwd) };
  }

  test('serves both bindings to those with the token, beside a route of its own', async () => {
    const { url, bearer } = await startApp();
    for (const binding of ['JSONRPC', 'HTTP+JSON']) {
      const desk = await connect(url, { bearer, bindings: [binding] });
      // Larger than Express's and Fastify's own parsers allow.
      const { task } = await desk.send('Book a flight'.padEnd(2 ** 21), { historyLength: 0 });
      expect(textOf(task.status.message)).toBe('From where to where?');
      const events = outline(await collect(desk.stream('Zürich to Oslo', { taskId: task.id })));
      expect(events).toEqual(expect.arrayContaining(['WORKING Booking TK114', 'append Zürich', 'COMPLETED']));

      const stranger = await connect(url, { bindings: [binding] });
      await expect(stranger.getTask(task.id)).rejects.toMatchObject({ reason: 'UNAUTHENTICATED' });
    }
    const feedback = await fetch(new URL('/feedback', url), {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: '{"stars":5}',
    });
    expect(await feedback.json()).toEqual({ received: { stars: 5 } });
  });

  test('stops on SIGTERM while a stream is open', async () => {
    const { url, bearer, kill } = await startApp();
    const desk = await connect(url, { bearer, reconnectTimeoutMs: 1 });
    const { task } = await desk.send('Book a flight');
    const events = desk.subscribe(task.id)[Symbol.asyncIterator]();
    expect(stateOf((await events.next()).value.task)).toBe('INPUT_REQUIRED');
    const [{ code }] = await Promise.all([kill('SIGTERM'), expect(events.next()).rejects.toThrow()]);
    expect(code).toBe(0);
  });
});
