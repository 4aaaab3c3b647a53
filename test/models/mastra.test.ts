/** The sample in docs/models.md, against Mastra's real package. It is large, so this test installs it. */
import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { connect, textOf } from 'tasuki/client';
import { expect, test } from 'vitest';
import { forever } from '../support/calls.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { launch, tasukiServe } from '../support/processes.ts';
import { TOKENS } from '../support/servers.ts';
import { answered, endOf } from './desk.ts';
import { say, startModel, use } from './scripted-model.ts';
import { HAS_NODE_22 } from './stacks.ts';

test.skipIf(!HAS_NODE_22)(
  'Mastra, which needs Node 22, repeats only the call that a kill cut',
  { timeout: 400_000 },
  async () => {
    const [, sample] = /## Mastra[\s\S]*?```js\n([\s\S]*?)```/.exec(
      readFileSync(join(ROOT, 'docs/models.md'), 'utf8'),
    );
    const config = JSON.stringify({ auth: { tokens: TOKENS }, leaseMs: 1000 });
    const cwd = tempFolder({
      'package.json': '{"type":"module"}',
      'config.json': config,
      'agent.js': sample,
    });
    const packages = ['@mastra/core@1.85.0', 'ai@6', '@ai-sdk/openai-compatible@2', 'zod@4'];
    const install = ['install', '--prefer-offline', '--no-audit', '--ignore-scripts', ...packages];
    expect(await launch('npm', install, { cwd }).ended).toMatchObject({ code: 0 });
    symlinkSync(ROOT, join(cwd, 'node_modules/tasuki'));

    const { url, requests } = await startModel(async function* (results) {
      if (results.length === 0) return yield* use(['refund', { order: 'A' }]);
      yield* say('It is ');
      if (requests.length === 2) await forever();
      yield* say('refunded.');
    });
    async function serve() {
      const server = await tasukiServe(['agent.js', '--config', 'config.json'], {
        cwd,
        env: { LLM_URL: url },
      });
      return { ...server, client: await connect(server.url, { bearer: TOKENS.alice }) };
    }
    const first = await serve();
    const { id } = (await first.client.send('Refund A', { returnImmediately: true })).task;
    await expect
      .poll(async () => textOf((await first.client.getTask(id)).artifacts?.[0]), { timeout: 60_000 })
      .toBe('It is ');
    const before = await first.kill('SIGKILL');

    const { client, output } = await serve();
    expect(endOf(await client.wait(id))).toEqual(answered('It is refunded.'));
    expect(requests).toHaveLength(3);
    expect((before.stdout + output.stdout).match(/Refunding A/g)).toHaveLength(1);
  },
);
