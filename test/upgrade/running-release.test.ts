import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../src/store/open-store.ts';
import { openDatabase } from '../../src/store/sqlite/driver.ts';
import { sql } from '../support/postgres.js';
import { closedUrl } from '../support/servers.ts';
import { RELEASED_STORES } from './released-stores.ts';

const [sqlite, postgres] = RELEASED_STORES;

test.skipIf(!postgres)('the migration outlasts a deadlock with a replica of the release', async () => {
  const url = await postgres.create(await closedUrl());
  const replica = new pg.Client(url);
  await replica.connect();
  onTestFinished(() => replica.end());

  // A claim locks the leases first and the tasks second.
  await replica.query("BEGIN; SET LOCAL deadlock_timeout = '1min'; SELECT FROM tasuki_leases");
  const opening = openStore(url).catch((error) => error);
  const waiting = "SELECT FROM pg_locks WHERE relation = 'tasuki_leases'::regclass AND NOT granted";
  await expect.poll(() => sql(url, waiting)).toHaveLength(1);
  await replica.query('SELECT FROM tasuki_tasks; COMMIT');

  const store = await opening;
  expect(store).not.toBeInstanceOf(Error);
  await store.close();
});

test('a task that a process of the release deletes leaves no signal for the next task', async () => {
  const path = await sqlite.create(await closedUrl());
  const released = openDatabase(path);
  onTestFinished(() => released.close());
  const store = await openStore(path);
  onTestFinished(() => store.close());

  const { id: taskId } = sqlite.tasks.queued;
  await store.append({ taskId, events: [], signal: { name: 'grant' } });
  const countSignals = () => released.prepare('SELECT count(*) AS count FROM signals').get().count;
  expect(countSignals()).toBe(1);
  released.prepare('DELETE FROM tasks WHERE id = ?').run(taskId);
  expect(countSignals()).toBe(0);
});
