import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ROOT, tempFolder } from '../../../test/support/folders.ts';
import { launch } from '../../../test/support/processes.ts';
import { prepareCommit } from './commit.ts';
import { GroupCommit } from './group-commit.ts';
import { openMigrated } from './open.ts';
import { openSqliteStore } from './sqlite-store.ts';
import { WriterThread } from './writer-thread.ts';

function setUp(threadFile = 'tasks.db') {
  const folder = tempFolder();
  const db = openMigrated(join(folder, 'tasks.db'), {});
  const thread = new WriterThread(join(folder, threadFile), {});
  const here = vi.fn(prepareCommit(db));
  const commits = new GroupCommit(here, () => thread);
  onTestFinished(() => commits.close().then(() => db.close()));
  const burst = (count, name = (index) => `n${index}`) =>
    Array.from({ length: count }, (_, index) => commits.write('initSetting', name(index), `v${index}`));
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
  for (const name of ['a', 'b', 'c']) await commits.write('initSetting', name, 'v');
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
  await expect(commits.write('initSetting', 'late', 'v')).rejects.toThrow('closed');
});

test('a thread that cannot start is reported, and loses no write', async () => {
  const warned = once(process, 'warning');
  const { burst, stored } = setUp('missing/tasks.db');
  await Promise.all(burst(20));
  expect((await warned)[0].message).toContain('writer thread failed');
  await Promise.all(burst(40));
  expect(stored()).toBe(40);
});

test('a process that may have no thread is told so once, and loses no write', async () => {
  const warned = once(process, 'warning');
  const db = openMigrated(':memory:', {});
  onTestFinished(() => db.close());
  const start = vi.fn(() => {
    throw new Error('threads are forbidden');
  });
  const commits = new GroupCommit(prepareCommit(db), start);
  const pair = () => Promise.all(['a', 'b'].map((name) => commits.write('initSetting', name, name)));
  expect([...(await pair()), ...(await pair())]).toEqual(['a', 'b', 'a', 'b']);
  expect((await warned)[0].message).toContain('threads are forbidden');
  expect(start).toHaveBeenCalledOnce();
});

test('a list has each task once, while the thread moves them between states', async () => {
  const store = openSqliteStore(join(tempFolder(), 'tasks.db'), { synchronous: 'normal' });
  onTestFinished(() => store.close());
  const scope = { agent: 'a', owner: 'o' };
  const ids = Array.from({ length: 20 }, (_, index) => `t${index}`).sort();
  const status = (step) => ({ state: step % 2 ? 'TASK_STATE_INPUT_REQUIRED' : 'TASK_STATE_WORKING' });
  for (const id of ids)
    await store.create({ ...scope, id, contextId: 'c', events: [{ task: { id, status: status(0) } }] });

  const seen = new Set();
  for (let step = 1; step <= 1000; step++) {
    const writes = ids.map((taskId) =>
      store.append({ taskId, events: [{ statusUpdate: { taskId, status: status(step) } }] }),
    );
    for (let again = 0; again < 3; again++) {
      const { tasks } = await store.list({ ...scope, limit: 100, maxBytes: 1e6, artifacts: false });
      seen.add(String(tasks.map(({ id }) => id).sort()));
    }
    await Promise.all(writes);
  }
  expect([...seen]).toEqual([String(ids)]);
});

test('an exit in the middle of a commit keeps its code', async () => {
  const script = `import { WriterThread } from './dist/store/sqlite/writer-thread.js';
    import { openMigrated } from './dist/store/sqlite/open.js';
    const file = process.env.STORE;
    openMigrated(file, {});
    const thread = new WriterThread(file, {});
    await thread.commit([['initSetting', 'first', 'v']]);
    thread.commit(Array.from({ length: 50_000 }, (_, index) => ['initSetting', 'n' + index, 'v']));
    setTimeout(() => process.exit(7), 150);`;
  const options = { cwd: ROOT, input: script, env: { STORE: join(tempFolder(), 'tasks.db') } };
  expect(await launch(process.execPath, ['--input-type=module'], options).ended).toMatchObject({ code: 7 });
});

test('an erasure waits for another connection, and then leaves nothing in the files', async () => {
  const file = join(tempFolder(), 'tasks.db');
  const store = openSqliteStore(file);
  const other = openMigrated(file, {});
  onTestFinished(() => store.close().then(() => other.close()));
  const task = { id: 't', status: { state: 'TASK_STATE_WORKING' }, metadata: { note: 'a secret' } };
  await store.create({ id: 't', agent: 'a', owner: 'o', contextId: 'c', events: [{ task }] });
  other.exec('BEGIN; SELECT * FROM tasks');
  const erased = store.erase('o', 100);
  setImmediate(() => setTimeout(() => other.exec('COMMIT')));
  expect(await erased).toBe(1);
  expect([file, `${file}-wal`].filter((path) => readFileSync(path).includes('a secret'))).toEqual([]);
});
