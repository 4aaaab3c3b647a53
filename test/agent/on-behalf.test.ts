import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect, dataOf } from '../../src/client/index.ts';
import { generateSigningKey } from '../../src/protocol/signing/sign-card.ts';
import { stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { startRootGateway } from '../support/gateways.ts';
import { freePort } from '../support/postgres.js';
import { start, TOKENS } from '../support/servers.ts';

const onBehalf = { audience: 'billing' };

test.each(['delegate', 'the gateway'])(
  '%s calls as each of its callers, with an assertion that it signs',
  async (way) => {
    const port = await freePort();
    const issuer = `http://127.0.0.1:${port}`;
    const keyFiles = join(
      tempFolder({ 'key.json': JSON.stringify(await generateSigningKey('ES256')) }),
      'key.json',
    );
    const billing = await start(
      async (task) => {
        await task.ask('sure', 'Sure?');
        const { sub, act, caller } = task.caller.claims;
        return { sub, act, caller, file: await new Response(await task.open(task.message.parts[0])).text() };
      },
      {
        auth: {
          tokens: { front: 'token-of-front' },
          jwt: { issuer, ...onBehalf, jwksUrl: `${issuer}/.well-known/jwks.json` },
        },
      },
    );
    const client = await connect(billing.url, { bearer: 'token-of-front' });
    const options = { port, signing: { keyFiles } };
    const front = await (way === 'delegate'
      ? start(async (task) => (await task.delegate('bill', client, task.message, { onBehalf })).data, options)
      : startRootGateway({ url: billing.url, bearer: 'token-of-front', onBehalf }, options));

    for (const [id, bearer] of Object.entries(TOKENS)) {
      const caller = await connect(front.url, { bearer, cardCache: false });
      const begin = async () =>
        (await caller.send([await caller.upload(id, { mediaType: 'text/plain' })])).task.id;
      expect(dataOf((await caller.send('yes', { taskId: await begin() })).task)).toEqual({
        sub: `token::${id}`,
        act: { sub: expect.any(String) },
        caller: { id, scheme: 'token' },
        file: id,
      });
      await caller.cancelTask(await begin());
    }
    const states = async () => (await billing.services.store.overview({ limit: 10 })).counts;
    await expect.poll(states).toEqual([
      { state: 'TASK_STATE_CANCELED', count: 2 },
      { state: 'TASK_STATE_COMPLETED', count: 2 },
    ]);
    expect((await client.listTasks()).tasks).toEqual([]);
  },
);

test("without a signing key, nothing is sent under the agent's own credentials", async () => {
  const other = await start(() => 'done');
  const client = await connect(other.url, { bearer: TOKENS.bob });
  await expect(startRootGateway({ url: other.url, onBehalf })).rejects.toThrow('onBehalf needs');
  const front = await start((task) => task.delegate('bill', client, 'go', { onBehalf }));
  expect(stateOf((await (await connect(front.url, { bearer: TOKENS.alice })).send('go')).task)).toBe(
    'FAILED',
  );
  expect([JSON.stringify(front.logs), (await client.listTasks()).tasks]).toEqual([
    expect.stringContaining('onBehalf needs'),
    [],
  ]);
});
