import { describe, expect, onTestFinished, test } from 'vitest';
import { connect, textOf } from '../../src/client/index.ts';
import { openStore } from '../../src/store/open-store.ts';
import { WRITE_BATCH } from '../../src/store/postgres/functions/write-batch.ts';
import { callsOn, collect, gate, INTERFACES, outline, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { folderWith, sql, startPostgres } from '../support/postgres.js';
import { tasukiServe } from '../support/processes.ts';
import { closedUrl, start, TOKENS } from '../support/servers.ts';
import { behindPgBouncer, newDatabase, POSTGRES } from '../support/stores.ts';

const [RPC] = INTERFACES;
const asks = (task) => task.ask('q', '?').then(({ text }) => text);

async function expectReplicasToAgree(store, between = () => {}) {
  const [a, b] = await Promise.all([1, 2].map(async () => callsOn(await start(asks, { store }), RPC)));
  const { id } = await a.task('go');
  const events = b.subscribe(id);
  await events.next();
  await between();
  await expect
    .poll(() => a.task('nul \0', { taskId: id, messageId: 'answer' }).then(stateOf))
    .toBe('COMPLETED');
  expect(outline(await collect(events))).toEqual(['WORKING', 'artifact nul \0', 'COMPLETED']);
}

test('a database that cannot be reached is named, without its password', async () => {
  const store = (await closedUrl()).replace('http://', 'postgres://user:hunter2@');
  await expect(openStore(`${store}/tasks`)).rejects.toThrow(
    /^Cannot open the store postgres:\/\/127\.0\.0\.1:\d+\/tasks: connect ECONNREFUSED [\d.:]+$/,
  );
});

describe.skipIf(!POSTGRES)('on PostgreSQL', () => {
  test('a newer format is refused', async () => {
    const url = await newDatabase();
    await (await openStore(url)).close();
    await sql(url, 'UPDATE tasuki_format SET version = 99');
    await expect(openStore(url)).rejects.toThrow('a newer Tasuki wrote it in format 99');
  });

  test("replicas that start together add the functions that are missing, and keep another build's", async () => {
    const url = await newDatabase();
    await (await openStore(url)).close();
    await sql(url, `ALTER FUNCTION ${WRITE_BATCH.name} RENAME TO tasuki_write_batch_other`);
    await expectReplicasToAgree(url);
    await sql(url, 'DROP FUNCTION tasuki_write_batch_other');
  });

  test('a write is hinted to other processes and not to its own, and junk on the channel is ignored', async () => {
    const url = await newDatabase();
    const [writer, listener] = [await openStore(url), await openStore(url)];
    onTestFinished(() => Promise.all([writer.close(), listener.close()]));
    const [own, heard] = [[], []];
    writer.watch((positions) => own.push(...positions));
    listener.watch((positions) => heard.push(...positions));
    await writer.create({
      id: 't',
      agent: 'a',
      owner: 'o',
      contextId: 'c',
      events: [{ task: { id: 't', status: { state: 'TASK_STATE_WORKING' } } }],
    });
    const write = async () => {
      await sql(url, "NOTIFY tasuki, 'junk'");
      await writer.append({ taskId: 't', events: [], signal: { name: 'ping' } });
      return heard[0];
    };
    await expect.poll(write).toEqual({ taskId: 't', seq: 1, fence: 1, signals: expect.any(Number) });
    expect(own).toEqual([]);
  });

  test('losing every connection, the listener too, costs only time', async () => {
    const url = await newDatabase();
    await expectReplicasToAgree(url, () =>
      sql(
        url,
        'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()',
      ),
    );
  });

  test.skipIf(!folderWith('pgbouncer'))('replicas work through PgBouncer in transaction mode', async () => {
    await expectReplicasToAgree(await behindPgBouncer(await newDatabase(), 'transaction'));
  });

  test('while the database is down nothing is acknowledged, and afterwards even a turn that cannot resume goes on', async () => {
    const database = await startPostgres({ fsync: false });
    onTestFinished(database.remove);
    const { opened, open } = gate();
    let runs = 0;
    const server = await start((task) => task.step('book', () => opened.then(() => `run ${++runs}`)), {
      store: database.url,
      leaseMs: 5000,
    });
    const calls = await callsOn(server, RPC);
    const events = calls.stream('go');
    const { id } = (await events.next()).value.task;

    await database.crash();
    open();
    for (const attempt of [() => calls.begin('more'), () => calls.get(id), () => calls.cancel(id)]) {
      await expect(attempt()).rejects.toMatchObject({ reason: 'UNAVAILABLE', retryAfterSeconds: 1 });
    }
    expect([
      (await fetch(`${server.url}/readyz`)).status,
      (await fetch(`${server.url}/healthz`)).status,
    ]).toEqual([503, 200]);
    await database.start();
    expect(outline(await collect(events))).toEqual(['WORKING', 'artifact run 1', 'COMPLETED']);
    expect((await calls.call('ListTasks')).totalSize).toBe(1);
  });

  test('an agent that uses the store while it is down sees no error', async () => {
    const database = await startPostgres({ fsync: false });
    onTestFinished(database.remove);
    const [ready, down, called] = [gate(), gate(), gate()];
    async function* halves() {
      yield 'one ';
      ready.open();
      await down.opened;
      yield 'two';
    }
    async function run(task) {
      const first = await task.file('first', 'zero');
      const writing = task.file('second', halves());
      await down.opened;
      const all = Promise.all([
        writing,
        task.open(first),
        task.earlierTasks(),
        task.conversation.get('x'),
        task.checkBudget(),
      ]);
      setTimeout(called.open, 200);
      const [second, stream, earlier] = await all;
      const texts = [stream, await task.open(second)].map((body) => new Response(body).text());
      return [...(await Promise.all(texts)), earlier.length].join();
    }
    const server = await start(run, {
      store: database.url,
      files: { folder: tempFolder() },
      budget: { tokens: 1000 },
    });
    const client = await connect(server.url, { bearer: TOKENS.alice });
    const { task } = await client.send('go', { returnImmediately: true });
    await ready.opened;
    await database.crash();
    down.open();
    await called.opened;
    await database.start();
    await expect.poll(() => fetch(`${server.url}/readyz`).then(({ ok }) => ok)).toBe(true);
    expect(textOf((await client.wait(task.id)).artifacts.at(-1))).toBe('zero,one two,0');
  });

  test('a stall that outlasts the lease fails no task', async () => {
    const store = await newDatabase();
    const { opened, open } = gate();
    const replicas = await Promise.all(
      [1, 2].map(async () => callsOn(await start(() => opened, { store, leaseMs: 3000 }), RPC)),
    );
    const tasks = await Promise.all(replicas.map((calls) => calls.begin('go')));
    await sql(store, 'BEGIN; LOCK tasuki_tasks; SELECT pg_sleep(3.5); COMMIT; SELECT pg_sleep(0.5)');
    open();
    await expect
      .poll(() => Promise.all(tasks.map(({ id }) => replicas[0].get(id).then(stateOf))))
      .toEqual(['COMPLETED', 'COMPLETED']);
  });

  test('replicas on machines of their own share the generated token', async () => {
    const args = ['agent.mjs', '--store', await newDatabase()];
    const files = {
      'agent.mjs': `export default { name: 'A', description: 'B', version: '1', run: () => 'done' }`,
    };
    const servers = await Promise.all([1, 2].map(() => tasukiServe(args, { cwd: tempFolder(files) })));
    const [shown, ...others] = servers.flatMap(
      ({ output }) => /Bearer token: (\S+)/.exec(output.stdout)?.[1] ?? [],
    );
    expect(others).toEqual([]);
    for (const { url } of servers)
      expect(textOf((await (await connect(url, { bearer: shown })).send('go')).task.artifacts[0])).toBe(
        'done',
      );
  });
});
