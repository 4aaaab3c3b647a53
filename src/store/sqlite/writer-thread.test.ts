import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder } from '../../../test/support/folders.ts';
import { prepareCommit } from './commit.ts';
import { GroupCommit } from './group-commit.ts';
import { openMigrated } from './open.ts';
import { WriterThread } from './writer-thread.ts';

function setUp(threadFile = 'tasks.db') {
  const folder = tempFolder();
  const db = openMigrated(join(folder, 'tasks.db'), {});
  const thread = new WriterThread(join(folder, threadFile), {});
  const here = vi.fn(prepareCommit(db));
  const commits = new GroupCommit(here, () => thread);
  onTestFinished(() => commits.close().then(() => db.close()));
  const burst = (count, name = (index) => `n${index}`) =>
    Array.from({ length: count }, (_, index) => commits.write('settle', name(index), `v${index}`));
  const stored = () => db.prepare("SELECT count(*) AS count FROM settings WHERE name LIKE 'n%'").get().count;
  return { db, thread, here, commits, burst, stored };
}

async function ready() {
  const made = setUp();
  await expect.poll(() => made.thread.ready).toBe(true);
  return made;
}

test('writes that come together go to the thread, in order, and are readable once they resolve', async () => {
  const { here, burst, stored } = await ready();
  const results = await Promise.all(burst(100, (index) => `n${index % 50}`));
  expect(results).toEqual(Array.from({ length: 100 }, (_, index) => `v${index % 50}`));
  expect([stored(), here.mock.calls.length]).toEqual([50, 0]);
});

test('writes that come one by one are committed without it', async () => {
  const { here, commits, burst } = await ready();
  await Promise.all(burst(2));
  for (const name of ['a', 'b', 'c']) await commits.write('settle', name, 'v');
  expect(here).toHaveBeenCalledTimes(2);
});

test('a bad write fails alone, with its reason', async () => {
  const { burst, stored } = await ready();
  const results = await Promise.allSettled(burst(5, (index) => (index === 2 ? null : `n${index}`)));
  expect(results.map(({ reason }) => reason?.message)).toEqual([
    undefined,
    undefined,
    expect.stringContaining('NOT NULL'),
    undefined,
    undefined,
  ]);
  expect(stored()).toBe(4);
});

test('this thread is free while a write waits for a lock', async () => {
  const { db, burst, stored } = await ready();
  db.exec('BEGIN IMMEDIATE');
  const writes = burst(3);
  setTimeout(() => db.exec('COMMIT'), 50);
  await Promise.all(writes);
  expect(stored()).toBe(3);
});

test('closing commits what is pending, and refuses the rest', async () => {
  const { commits, burst, stored } = await ready();
  burst(30);
  await commits.close();
  expect(stored()).toBe(30);
  await expect(commits.write('settle', 'late', 'v')).rejects.toThrow('closed');
});

test('a thread that cannot start is reported, and loses no write', async () => {
  const warned = once(process, 'warning');
  const { burst, stored } = setUp('missing/tasks.db');
  await Promise.all(burst(20));
  expect((await warned)[0].message).toContain('writer thread failed');
  await Promise.all(burst(40));
  expect(stored()).toBe(40);
});
