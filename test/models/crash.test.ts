/** The refund desk in a process of its own, which is killed at each kind of point and comes back as a new version. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { connect, textOf } from 'tasuki/client';
import { describe, expect, test } from 'vitest';
import { forever, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';
import { listenOnLoopback, TOKENS } from '../support/servers.ts';
import { answered, endOf, questionOf } from './desk.ts';
import { say, startModel, use } from './scripted-model.ts';
import { STACKS } from './stacks.ts';

const ANSWER = 'Order A is refunded in full.';

describe.for(STACKS)('$name', ({ file }) => {
  test.skipIf(!file)(
    'after each kill only the call that was cut runs again',
    { timeout: 120_000 },
    async () => {
      const ledger = [];
      const timesOf = (call) => ledger.filter((entry) => entry.call === call).length;
      const tools = await listenOnLoopback(async (request, response) => {
        const entry = await json(request);
        ledger.push(entry);
        if (entry.call !== 'look_up B' || timesOf(entry.call) > 1) response.end(`Done: ${entry.call}`);
      });
      const model = await startModel(async function* (results) {
        const call = `model with ${results.length} results`;
        ledger.push({ call });
        if (results.length === 0)
          yield* use(['look_up', { order: 'A' }, 'a'], ['look_up', { order: 'B' }, 'b']);
        else if (results.length === 2)
          yield* [...say('One moment.'), ...use(['refund', { order: 'A' }, 'c'])];
        else {
          yield* say('Order A is ');
          if (timesOf(call) === 1) await forever();
          yield* say('refunded in full.');
        }
      });

      const cwd = tempFolder();
      writeFileSync(join(cwd, 'config.json'), JSON.stringify({ auth: { tokens: TOKENS }, leaseMs: 1000 }));
      let [server, client, version] = [undefined, undefined, 0];
      const logs = [];
      async function restart() {
        logs.push((await server?.kill('SIGKILL'))?.stderr);
        const env = { STACK: file, MODEL_URL: model.url, LEDGER_URL: tools.url, VERSION: String(++version) };
        server = await tasukiServe([join(import.meta.dirname, 'refund-desk.js'), '--config', 'config.json'], {
          cwd,
          env,
        });
        client = await connect(server.url, { bearer: TOKENS.alice });
      }

      await restart();
      const { id } = (await client.send('Refund order A', { returnImmediately: true })).task;
      await expect.poll(() => timesOf('look_up A') + timesOf('look_up B')).toBe(2);
      // Nothing shows from outside when a tool's result is stored.
      await new Promise((resolve) => setTimeout(resolve, 1000));
      await restart();

      expect(questionOf(await client.wait(id))).toContain(
        'INPUT_REQUIRED Approve refund with {"order":"A"}?',
      );
      await restart();

      await client.send('yes', { taskId: id, returnImmediately: true });
      await expect.poll(async () => textOf((await client.getTask(id)).artifacts?.[0])).toBe('Order A is ');
      await restart();

      await expect.poll(async () => stateOf(await client.getTask(id))).toBe('COMPLETED');
      expect(endOf(await client.getTask(id))).toEqual(answered(ANSWER));
      expect(ledger.map(({ call }) => call).sort()).toEqual([
        'look_up A',
        'look_up B',
        'look_up B',
        'model with 0 results',
        'model with 2 results',
        'model with 3 results',
        'model with 3 results',
        'refund A',
      ]);
      expect(new Set(ledger.map(({ key }) => key).filter(Boolean)).size).toBe(3);
      expect(model.requests.at(-1)).toMatchObject({
        model: 'model-4',
        results: ['Done: look_up A', 'Done: look_up B', 'Done: refund A'],
      });
      expect(logs.join('') + server.output.stderr).not.toContain('does not fit');
    },
  );
});
