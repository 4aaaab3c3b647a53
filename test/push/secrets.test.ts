import { copyFileSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { copyToPostgres } from '../../src/store/copy.ts';
import { outline, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { sql } from '../support/postgres.js';
import { tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { newDatabase, POSTGRES } from '../support/stores.ts';
import { webhook } from '../support/webhooks.ts';

const KEY = 'k'.repeat(32);
const serve = (store, encryptionKeys) =>
  start((task) => task.ask('q', '?').then(() => 'done'), {
    store,
    push: { allow: ['127.0.0.1'], encryptionKeys },
  });
const clientOf = ({ url }) => connect(url, { bearer: TOKENS.alice });
const said = ({ logs }, level) => logs.filter((line) => line.level === level).map(({ msg }) => msg);

/** Leaves a task that waits for an answer, and has a webhook. */
async function waitingTask(store) {
  const [server, hook] = [await serve(store), await webhook()];
  const authentication = { scheme: 'Bearer', credentials: 'secret-credentials' };
  const taskPushNotificationConfig = {
    url: `${hook.url}/secret-path`,
    token: 'secret-token',
    authentication,
  };
  const { id } = (await (await clientOf(server)).send('go', { taskPushNotificationConfig })).task;
  await expect.poll(() => server.listDeliveries()).toMatchObject([{ state: 'delivered' }]);
  await server.close();
  return {
    server,
    answerAt: async (later) =>
      expect(stateOf((await (await clientOf(later)).send('yes', { taskId: id })).task)).toBe('COMPLETED'),
    async expectDelivered() {
      await expect
        .poll(() => outline(hook.accepted).slice(3))
        .toEqual(['WORKING', 'artifact done', 'COMPLETED']);
      expect(hook.requests.at(-1).headers.authorization).toBe('Bearer secret-credentials');
    },
  };
}

test('SQLite holds no secret by default, and a backup has the key, which still opens once another is configured', async () => {
  const [store, backup] = [join(tempFolder(), 'tasks.db'), join(tempFolder(), 'backup.db')];
  const { answerAt, expectDelivered } = await waitingTask(store);
  expect([readFileSync(store).includes('secret-'), statSync(`${store}.key`).mode & 0o077]).toEqual([
    false,
    0,
  ]);
  expect((await tasuki(['store', 'backup', backup, '--store', store])).stdout).toContain(`${backup}.key`);
  const restored = await serve(backup, KEY);
  await answerAt(restored);
  await expectDelivered();
  expect(said(restored, 'error')).toEqual([]);
});

test('a copy without its key says so, keeps its tasks, and delivers once the key is back', async () => {
  const [store, copy] = [1, 2].map(() => join(tempFolder(), 'tasks.db'));
  const { answerAt, expectDelivered } = await waitingTask(store);
  copyFileSync(store, copy);
  const server = await serve(copy);
  await expect
    .poll(() => server.logs)
    .toContainEqual(
      expect.objectContaining({ file: `${copy}.key`, msg: expect.stringContaining('key is missing') }),
    );
  await answerAt(server);
  await expect
    .poll(() => server.listDeliveries())
    .toMatchObject([{ lastError: expect.stringContaining('.key file') }]);
  copyFileSync(`${store}.key`, `${copy}.key`);
  await expectDelivered();
});

test('if the key file cannot be made, the server warns, and what it stored in clear is delivered later', async () => {
  const [store, moved] = [1, 2].map(() => join(tempFolder(), 'tasks.db'));
  // Permissions would not stop a test that runs as root.
  mkdirSync(`${store}.key`);
  const { server, answerAt, expectDelivered } = await waitingTask(store);
  expect(said(server, 'warn')).toEqual([expect.stringContaining('stored in clear')]);
  copyFileSync(store, moved);
  await answerAt(await serve(moved));
  await expectDelivered();
});

test.skipIf(!POSTGRES).each([KEY, undefined])(
  'a copy to PostgreSQL has its webhooks under the key %s',
  async (key) => {
    const cwd = tempFolder({ 'tasuki.yaml': JSON.stringify({ push: { encryptionKeys: key } }) });
    const url = await newDatabase();
    const { answerAt, expectDelivered } = await waitingTask(join(cwd, 'tasks.db'));
    const { stderr } = await tasuki(['store', 'copy', 'tasks.db', url, '--config', 'tasuki.yaml'], { cwd });
    const [{ config }] = await sql(url, 'SELECT config FROM tasuki_webhooks');
    const replica = await serve(url, key);
    expect([
      config.includes('secret-'),
      stderr.includes('in clear'),
      said(replica, 'warn').join().includes('in clear'),
    ]).toEqual([!key, !key, !key]);
    await answerAt(replica);
    await expectDelivered();
  },
);

test.skipIf(!POSTGRES)('a copy to PostgreSQL outlasts a garbage collection', async () => {
  const store = join(tempFolder(), 'tasks.db');
  await waitingTask(store);
  setFlagsFromString('--expose-gc');
  async function reseal(config) {
    runInNewContext('gc')();
    return sleep(20, config);
  }
  expect(await copyToPostgres(store, await newDatabase(), {}, reseal)).toBe(1);
});
