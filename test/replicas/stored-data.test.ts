import { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import fixtureAgent from '../fixtures/agent.js';
import { callsOn, INTERFACES } from '../support/calls.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { newDatabase, POSTGRES } from '../support/stores.ts';

const [RPC] = INTERFACES;

/** Written by format 2, and never to be made again: every later version must open it. */
const FIXTURE = join(ROOT, 'test/fixtures/format-2');
const { tasks, webhook } = JSON.parse(readFileSync(`${FIXTURE}.json`, 'utf8'));

function copyOfFixture() {
  const path = join(tempFolder(), 'tasks.db');
  copyFileSync(`${FIXTURE}.db`, path);
  return path;
}

async function expectFixtureWhole(store) {
  const server = await start(fixtureAgent, { store, leaseMs: 500, push: { encryptionKeys: 'k'.repeat(32) } });
  const calls = await callsOn(server, RPC);
  const resultOf = async ({ id }) => (await calls.get(id)).artifacts.map(textOf);
  for (const name of ['done', 'ask', 'authorize'])
    expect(await calls.get(tasks[name].id)).toEqual(tasks[name]);
  expect(await calls.task('done', { messageId: 'done' })).toEqual(tasks.done);
  expect(await calls.call('GetTaskPushNotificationConfig', webhook)).toEqual(webhook);
  expect(await server.listDeliveries()).toMatchObject([{ state: 'given-up' }]);

  await calls.task('Oslo', { taskId: tasks.ask.id });
  await server.grant(tasks.authorize.id, 'bank', 'approved');
  const note = 'Grüße 🌱\0';
  await expect
    .poll(() => Promise.all([tasks.ask, tasks.authorize, tasks.sleep, tasks.running].map(resultOf)))
    .toEqual([
      [note, '12A Oslo'],
      [note, '12A approved alice'],
      [note, '12A'],
      [note, '12A'],
    ]);
  await calls.task('new');
  expect((await calls.call('ListTasks', { status: 'TASK_STATE_COMPLETED' })).totalSize).toBe(6);
}

test('a store of format 2 opens whole, and its unfinished tasks go on', () =>
  expectFixtureWhole(copyOfFixture()));

test.skipIf(!POSTGRES)('tasuki store copy takes all of it to PostgreSQL, once', async () => {
  const args = ['store', 'copy', copyOfFixture(), await newDatabase()];
  expect(await tasuki(args)).toMatchObject({ code: 0, stdout: 'Copied 5 tasks\n' });
  expect(await tasuki(args)).toMatchObject({ code: 1, stderr: expect.stringContaining('already has tasks') });
  await expectFixtureWhole(args[3]);
});

test('tasuki store backup copies a store that is being written to, and overwrites nothing', async () => {
  const cwd = tempFolder();
  const calls = await callsOn(await start(() => 'ok', { store: join(cwd, 'tasks.db') }), RPC);
  const before = await calls.task('go');
  const backUp = () => tasuki(['store', 'backup', 'backup.db', '--store', 'tasks.db'], { cwd });
  let ended = null;
  const backup = backUp().then((result) => {
    ended = result;
  });
  while (!ended) await calls.task('go');
  await backup;
  expect([ended.code, statSync(join(cwd, 'backup.db')).mode & 0o777, (await backUp()).code]).toEqual([
    0, 0o600, 2,
  ]);
  expect(
    await (await callsOn(await start(() => 'ok', { store: join(cwd, 'backup.db') }), RPC)).get(before.id),
  ).toEqual(before);
});

test("tasuki store erase leaves nothing of one caller in the files, and all of another's", async () => {
  const cwd = tempFolder();
  const server = await start((task) => task.text, { store: join(cwd, 'tasks.db') });
  const [alice, bob] = await Promise.all(
    [TOKENS.alice, TOKENS.bob].map((bearer) => callsOn(server, RPC, { bearer })),
  );
  const [, kept] = await Promise.all([alice.task('private words'), bob.task('other words')]);
  writeFileSync(join(cwd, 'tasuki.yaml'), 'store: tasks.db');
  const erase = (...flags) => tasuki(['store', 'erase', 'alice', ...flags], { cwd });
  expect(await erase('--scheme', 'basic', '--store', 'tasks.db')).toMatchObject({
    stdout: 'Erased 0 tasks from tasks.db\n',
    stderr: expect.stringContaining('must be exact'),
  });
  expect(await erase('--scheme', 'token', '--config', 'tasuki.yaml')).toMatchObject({
    stdout: expect.stringMatching(/^Erased 1 tasks from .*tasks\.db\n$/),
    stderr: '',
  });
  expect(await bob.get(kept.id)).toEqual(kept);
  await server.close();
  expect(
    readdirSync(cwd).filter((name) => /private words|alice/.test(readFileSync(join(cwd, name), 'latin1'))),
  ).toEqual([]);
});
