import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { retryDelayMs } from '../../src/push/sender.ts';
import { forever, gate, outline } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';
import { http } from '../support/wire.ts';

const ALL = ['task SUBMITTED', 'WORKING', 'artifact done', 'COMPLETED'];
const clientOf = ({ url }) => connect(url, { bearer: TOKENS.alice, cardCache: false });
const sendWith = async (server, config) =>
  (await (await clientOf(server)).send('go', { taskPushNotificationConfig: config })).task;
const pushing = (push, options) => ({ push: { ...ALLOW_LOOPBACK.push, ...push }, ...options });

test('the first retry is within a second, and later ones at most ten minutes apart', () => {
  expect(retryDelayMs(0)).toBeLessThanOrEqual(1000);
  expect(retryDelayMs(5)).toBeGreaterThanOrEqual(16_000);
  expect(retryDelayMs(5000)).toBeLessThanOrEqual(600_000);
});

test('a failure is retried in order, under the same id, and shows in the status and the log', async () => {
  const server = await start(() => 'done', ALLOW_LOOPBACK);
  const hook = await webhook((earlier) => (earlier === 1 ? 503 : 204));
  const { id } = await sendWith(server, { url: `${hook.url}/secret-path`, token: 'secret-token' });
  const lastError = 'answered with HTTP status 503';
  await expect
    .poll(() => server.listDeliveries())
    .toMatchObject([
      { taskId: id, origin: hook.url, state: 'retrying', attempts: 1, pendingEvents: 3, lastError },
    ]);
  await expect
    .poll(() => server.listDeliveries({ taskId: id }))
    .toMatchObject([{ state: 'delivered', attempts: 0, pendingEvents: 0, lastError }]);
  expect(outline(hook.accepted)).toEqual(ALL);
  const ids = hook.requests.map(({ headers }) => headers['webhook-id']);
  expect(ids.map((one) => ids.indexOf(one))).toEqual([0, 1, 1, 3, 4]);
  expect(server.logs.filter(({ level }) => level === 'warn')).toMatchObject([
    { msg: 'a webhook failed', taskId: id, error: lastError },
  ]);
  expect(JSON.stringify(server.logs)).not.toContain('secret-');
});

test('a webhook that never answers times out, and delays no other', async () => {
  const server = await start((task) => task.ask('q', '?').then(() => 'done'), pushing({ timeoutMs: 1500 }));
  const [stuck, quick] = [await webhook(forever), await webhook()];
  const { id } = await sendWith(server, { url: stuck.url });
  const agent = await clientOf(server);
  await agent.createPushConfig(id, { url: quick.url });
  await agent.send('yes', { taskId: id });
  await expect.poll(() => outline(quick.accepted)).toEqual(ALL.slice(1));
  expect(stuck.requests).toHaveLength(1);
  await expect
    .poll(() => server.listDeliveries({ state: 'retrying' }))
    .toMatchObject([{ lastError: 'gave no answer in 1500 ms' }]);
});

test('a webhook that is registered again during a retry keeps one sender, and a retried send may bring one', async () => {
  const server = await start((task) => task.ask('q', '?').then(() => 'done'), ALLOW_LOOPBACK);
  const { opened, open } = gate();
  const hook = await webhook((earlier) => [503, opened][earlier] ?? 204);
  const agent = await clientOf(server);
  const taskPushNotificationConfig = { url: hook.url };
  const { id } = (await agent.send('go', { messageId: 'm' })).task;
  await agent.send('go', { messageId: 'm', taskPushNotificationConfig });
  await agent.send('yes', { taskId: id });
  await expect.poll(() => hook.requests).toHaveLength(2);
  await agent.send('go', { messageId: 'm', taskPushNotificationConfig });
  await sleep(100);
  open(204);
  await expect.poll(() => outline(hook.accepted)).toEqual(ALL.slice(1));
});

test('a dead origin with many webhooks does not take every place', async () => {
  const server = await start(() => 'done', pushing({ timeoutMs: 60_000 }));
  const [dead, healthy] = [await webhook(forever), await webhook()];
  const agent = await clientOf(server);
  await Promise.all(
    Array.from({ length: 150 }, () => agent.send('go', { taskPushNotificationConfig: { url: dead.url } })),
  );
  await sendWith(server, { url: healthy.url });
  await expect.poll(() => outline(healthy.accepted)).toEqual(ALL);
  expect(dead.requests.length).toBeLessThan(100);
});

test('its owner alone can see a given-up webhook and retry it, and a redirect is not followed', async () => {
  const server = await start(() => 'done', pushing({ giveUpAfterMs: 0 }));
  const hook = await webhook((earlier) => (earlier === 0 ? 307 : 204));
  const { id: taskId } = await sendWith(server, { id: 'w', url: hook.url });
  const as = (name) => ({ authorization: `Bearer ${TOKENS[name]}` });
  const givenUp = async (name) =>
    (await http(`${server.url}/push/deliveries?state=given-up`, { headers: as(name) })).json.deliveries;
  const retry = async (name) =>
    (await http(`${server.url}/push/retry`, { body: { taskId, id: 'w' }, headers: as(name) })).status;

  await expect
    .poll(() => givenUp('alice'))
    .toMatchObject([{ taskId, id: 'w', lastError: 'answered with HTTP status 307' }]);
  expect(server.logs.filter(({ level }) => level === 'error')).toMatchObject([
    { msg: 'gave up on a webhook' },
  ]);
  expect([await givenUp('bob'), await retry('bob'), await retry('nobody'), await retry('alice')]).toEqual([
    [],
    404,
    401,
    200,
  ]);
  await expect.poll(() => outline(hook.accepted)).toEqual(ALL);
  expect(new Set(hook.requests.map(({ path }) => path))).toEqual(new Set(['/']));
});

test('nothing is sent after deletion, and a webhook for a finished task gets its last status', async () => {
  const server = await start(() => 'done', ALLOW_LOOPBACK);
  const { opened, open } = gate();
  const [deleted, late] = [await webhook(() => opened), await webhook()];
  const { id } = await sendWith(server, { id: 'w', url: deleted.url });
  const agent = await clientOf(server);
  await expect.poll(() => deleted.requests).toHaveLength(1);
  await agent.deletePushConfig(id, 'w');
  open(204);
  await agent.createPushConfig(id, { url: late.url });
  await expect.poll(() => outline(late.accepted)).toEqual(['COMPLETED']);
  await server.close();
  expect(deleted.requests).toHaveLength(1);
});

test('a task has at most ten webhooks, and their secrets must fit a header', async () => {
  const agent = await clientOf(await start((task) => task.ask('q', '?'), ALLOW_LOOPBACK));
  const { id } = (await agent.send('go')).task;
  const { url } = await webhook();
  await expect(agent.createPushConfig(id, { url, token: 'a\r\nX: y' })).rejects.toThrow(
    'token: must be printable ASCII',
  );
  await Promise.allSettled(Array.from({ length: 20 }, () => agent.createPushConfig(id, { url })));
  await expect(agent.createPushConfig(id, { url })).rejects.toThrow('limit of 10 webhooks');
  const page = await agent.listPushConfigs(id, { pageSize: 7 });
  expect(
    (await agent.listPushConfigs(id, { pageSize: 7, pageToken: page.nextPageToken })).configs,
  ).toHaveLength(3);
});

test('a name is checked again when it is connected to', async () => {
  const hook = await webhook();
  let lookups = 0;
  const resolve = async () =>
    lookups++ === 0 ? Promise.reject(new Error('No such name yet')) : ['127.0.0.1'];
  const server = await start(() => 'done', {}, { resolve });
  await sendWith(server, { url: hook.url.replace('127.0.0.1', 'hooks.example') });
  await expect
    .poll(() => server.listDeliveries())
    .toMatchObject([{ lastError: expect.stringContaining('not public') }]);
  expect(hook.requests).toEqual([]);
});

test('a literal address is checked again too, as push.allow may have changed', async () => {
  const store = join(tempFolder(), 'tasks.db');
  const hook = await webhook(() => 503);
  const first = await start(() => 'done', pushing({ giveUpAfterMs: 0 }, { store }));
  const { id: taskId } = await sendWith(first, { id: 'w', url: hook.url });
  await expect.poll(() => first.listDeliveries({ state: 'given-up' })).toHaveLength(1);
  await first.close();
  const second = await start(() => 'done', { store });
  await second.retryDelivery({ taskId, id: 'w' });
  await expect
    .poll(() => second.listDeliveries())
    .toMatchObject([{ lastError: expect.stringContaining('not public') }]);
  expect(hook.requests).toHaveLength(1);
});

test('with a key, no secret is on disk, and an old key still opens what it sealed', async () => {
  const folder = tempFolder();
  const [oldKey, newKey] = ['a', 'b'].map((letter) => letter.repeat(32));
  const open = (encryptionKeys) =>
    start((task) => task.ask('q', '?'), pushing({ encryptionKeys }, { store: join(folder, 'tasks.db') }));
  const config = { id: 'w', url: `${(await webhook()).url}/secret-path`, token: 'secret-token' };
  const first = await open(oldKey);
  const { id } = await sendWith(first, config);
  await first.close();
  expect(readdirSync(folder).filter((name) => readFileSync(join(folder, name)).includes('secret-'))).toEqual(
    [],
  );
  expect(await (await clientOf(await open([newKey, oldKey]))).getPushConfig(id, 'w')).toMatchObject(config);
});

test('what is owed survives kill -9', async () => {
  const cwd = tempFolder({
    'agent.mjs': `export default { name: 'A', description: 'B', version: '1', run: () => 'done' }`,
    'tasuki.yaml': `auth: none\npush: { allow: [127.0.0.1], timeoutMs: 500 }`,
  });
  const boot = () => tasukiServe(['agent.mjs', '--config', 'tasuki.yaml'], { cwd });
  let status = 503;
  const hook = await webhook(() => status);
  const server = await boot();
  await sendWith(server, { url: hook.url });
  await server.kill('SIGKILL');
  status = 204;
  await boot();
  await expect.poll(() => outline(hook.accepted)).toEqual(ALL);
});
