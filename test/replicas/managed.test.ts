import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { openReadOnly, openStore } from '../../src/store/open-store.ts';
import { taskLog } from '../../src/store/postgres/migrations/001-task-log.ts';
import { openPool } from '../../src/store/postgres/pool.ts';
import { stateOf } from '../support/calls.ts';
import { authority } from '../support/certificates.ts';
import { tempFolder } from '../support/folders.ts';
import { folderWith, freePort, sql, startPostgres } from '../support/postgres.js';
import { tasuki } from '../support/processes.ts';
import { listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { behindPgBouncer, newDatabase, POSTGRES } from '../support/stores.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';

const clientOf = ({ url }) => connect(url, { bearer: TOKENS.alice });
const readiness = async ({ url }) => (await fetch(`${url}/readyz`)).status;
const withHostFirst = (host, url) => url.replace('@', `@${host},`);
const count = async (url, table) => Number((await sql(url, `SELECT count(*) FROM ${table}`))[0].count);

async function cluster(options) {
  const database = await startPostgres({ fsync: false, ...options });
  onTestFinished(database.remove);
  return database;
}

async function useEveryTable(task) {
  for (const value of [1, 2]) await task.conversation.set('cart', value);
  await task.usage({ inputTokens: 1, outputTokens: 2, model: 'm' });
  await task.file('a.txt', new Blob(['a']));
  return (await task.ask('q', '?')).text;
}

async function serveEveryTable(store) {
  const server = await start(useEveryTable, { store, files: { folder: tempFolder() }, ...ALLOW_LOOPBACK });
  const [agent, hook] = [await clientOf(server), await webhook()];
  const { id } = (await agent.send('go', { taskPushNotificationConfig: { url: hook.url } })).task;
  expect(stateOf((await agent.send('yes', { taskId: id })).task)).toBe('COMPLETED');
  await expect.poll(() => server.listDeliveries()).toMatchObject([{ state: 'delivered' }]);
  expect(await readiness(server)).toBe(200);
  return server;
}

test.each([
  ['schema=a"b', 'schema must be a name'],
  ['connect_timeout=soon', 'connect_timeout must be a whole number'],
])('%s in the URL is refused', async (parameter, message) => {
  await expect(openStore(`postgres://127.0.0.1:${await freePort()}/a?${parameter}`)).rejects.toThrow(message);
});

test('each host that failed is named, without the password, and connect_timeout ends the wait for one', async () => {
  const silent = await listenOnLoopback();
  silent.server
    .removeAllListeners('connection')
    .on('connection', (socket) => socket.resume().on('end', () => socket.end()));
  const hosts = [new URL(silent.url).host, `127.0.0.1:${await freePort()}`];
  await expect(openStore(`postgres://me:hunter2@${hosts}/a?connect_timeout=1`)).rejects.toThrow(
    new Error(
      `Cannot open the store postgres://${hosts}/a: ${hosts[0]}: timeout expired; ${hosts[1]}: connect ECONNREFUSED ${hosts[1]}`,
    ),
  );
});

describe.skipIf(!POSTGRES)('a managed database', () => {
  test('a standby is unready until it is promoted, and a URL with both hosts follows the primary', async () => {
    const primary = await cluster();
    await (await start(() => 'done', { store: primary.url })).close();
    const standby = await cluster({ standbyOf: primary.url });
    const onStandby = await start(() => 'done', { store: standby.url });
    const onBoth = await start(() => 'done', {
      store: withHostFirst(new URL(standby.url).host, primary.url),
    });
    expect([await readiness(onStandby), await readiness(onBoth)]).toEqual([503, 200]);
    const agent = await clientOf(onBoth);
    const { task } = await agent.send('before');
    await expect.poll(() => count(standby.url, "tasuki_tasks WHERE state LIKE '%COMPLETED'")).toBe(1);

    await primary.crash();
    await expect.poll(() => readiness(onBoth)).toBe(503);
    await standby.promote();
    await expect.poll(() => Promise.all([onStandby, onBoth].map(readiness))).toEqual([200, 200]);
    expect(await agent.getTask(task.id)).toEqual(task);
    expect(stateOf((await agent.send('after')).task)).toBe('COMPLETED');
  });

  test('of two writable hosts, load moves nothing to the other, and a move leaves no connection behind', async () => {
    const [first, second] = await Promise.all([cluster(), cluster()]);
    const portOf = ({ url }) => Number(new URL(url).port);
    await sql(first.url, 'CREATE ROLE app LOGIN; GRANT ALL ON SCHEMA public TO app');
    await sql(second.url, 'CREATE ROLE app LOGIN');
    const both = withHostFirst(new URL(first.url).host, second.url).replace('tasuki@', 'app@');
    const pool = await openPool(`${both}?connect_timeout=1`);
    onTestFinished(() => pool.close());
    const portAfter = (seconds) =>
      pool.query('SELECT inet_server_port() AS port, pg_sleep($1)', [seconds]).then(
        ([{ port }]) => port,
        () => [],
      );
    const portsOf = async (length, seconds) =>
      new Set((await Promise.all(Array.from({ length }, () => portAfter(seconds)))).flat());

    await sql(first.url, 'ALTER ROLE app CONNECTION LIMIT 2');
    expect(await portsOf(5, 0.2)).toEqual(new Set([portOf(first)]));
    await sql(first.url, 'ALTER ROLE app CONNECTION LIMIT -1');
    expect(await portsOf(12, 1.5)).toEqual(new Set([portOf(first)]));
    expect(await pool.transaction((query) => query('SELECT inet_server_port() AS port'))).toEqual([
      { port: portOf(first) },
    ]);

    // The pool's connections stay writable, and only a new one sees the change.
    await sql(first.url, 'ALTER ROLE app SET default_transaction_read_only = on');
    await pool.transaction(async () => {});
    await sql(first.url, 'ALTER ROLE app RESET default_transaction_read_only');
    await expect
      .poll(() => count(first.url, "pg_stat_activity WHERE usename = 'app'"), { timeout: 3000 })
      .toBe(0);
    expect(await portsOf(10, 0.05)).toEqual(new Set([portOf(second)]));
  });

  test('once a read-only database takes writes again, no connection from that time is used', async () => {
    const store = await newDatabase();
    await (await start(() => 'done', { store })).close();
    const setReadOnly = (value) =>
      sql(POSTGRES, `ALTER DATABASE ${store.split('/').at(-1)} SET default_transaction_read_only = ${value}`);
    await setReadOnly('on');
    const server = await start(() => 'done', { store });
    const agent = await clientOf(server);
    await Promise.all(Array.from({ length: 10 }, () => agent.listTasks()));
    expect(await readiness(server)).toBe(503);
    await setReadOnly('off');
    await expect.poll(() => readiness(server)).toBe(200);
    const sent = await Promise.all(Array.from({ length: 10 }, () => agent.send('go')));
    expect(new Set(sent.map(({ task }) => stateOf(task)))).toEqual(new Set(['COMPLETED']));
  });

  test('a publication of every table replicates inserts, updates and deletes', async () => {
    const { url } = await cluster({ settings: ['wal_level=logical'] });
    const copy = await newDatabase();
    await sql(url, 'CREATE PUBLICATION everything FOR ALL TABLES');
    for (const store of [url, copy]) await (await openStore(store)).close();
    const tables = await sql(
      url,
      `SELECT relname, EXISTS (SELECT FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary) AS keyed
       FROM pg_class WHERE relkind = 'r' AND relname LIKE 'tasuki%'`,
    );
    expect(tables.filter(({ keyed }) => !keyed)).toEqual([]);
    await sql(
      copy,
      `CREATE SUBSCRIPTION copy CONNECTION '${url}' PUBLICATION everything WITH (copy_data = false)`,
    );
    onTestFinished(() => sql(copy, 'DROP SUBSCRIPTION copy'));
    const contents = (store) =>
      Promise.all(tables.map(({ relname }) => sql(store, `SELECT t::text FROM ${relname} AS t ORDER BY 1`)));
    const expectSame = () =>
      expect
        .poll(async () => JSON.stringify(await contents(copy)) === JSON.stringify(await contents(url)))
        .toBe(true);

    const server = await serveEveryTable(url);
    await expectSame();
    for (const table of [
      'memos',
      'conversation_values',
      'usage',
      'files',
      'file_refs',
      'signals',
      'webhooks',
    ])
      expect(await count(copy, `tasuki_${table}`), table).toBeGreaterThan(0);
    expect(await server.erase({ scheme: 'token', id: 'alice' })).toBe(1);
    await expectSame();
    expect(await count(copy, 'tasuki_memos')).toBe(0);
  });

  test.skipIf(!folderWith('pgbouncer'))(
    'two schemas stay apart through PgBouncer, and only transaction mode is warned of',
    async () => {
      const direct = await newDatabase();
      const [pooled, inSession] = [
        await behindPgBouncer(direct, 'transaction'),
        await behindPgBouncer(direct, 'session'),
      ];
      const other = await start(() => 'done', { store: `${inSession}?schema=other` });
      const servers = await Promise.all(
        ['one', 'user'].map((name) => serveEveryTable(`${pooled}?schema=${name}`)),
      );
      expect(
        await Promise.all(['one', '"user"', 'other'].map((name) => count(direct, `${name}.tasuki_tasks`))),
      ).toEqual([1, 1, 0]);
      expect(await count(direct, "pg_class WHERE relnamespace = 'public'::regnamespace")).toBe(0);
      const warnings = () =>
        [...servers, other].map(({ logs }) => logs.filter(({ msg }) => msg.startsWith('LISTEN')).length);
      await expect.poll(warnings).toEqual([1, 1, 0]);
      await sleep(200);
      expect(warnings()).toEqual([1, 1, 0]);
    },
  );

  test('the commands read the same URLs, with a role that owns only its schema', async () => {
    const direct = await newDatabase();
    const role = direct.split('/').at(-1);
    await sql(direct, `CREATE ROLE ${role} LOGIN; CREATE SCHEMA agents AUTHORIZATION ${role}`);
    const url = `${withHostFirst(`127.0.0.1:${await freePort()}`, direct.replace('tasuki@', `${role}@`))}?schema=agents&connect_timeout=5`;
    const run = (task) =>
      task.usage({ inputTokens: 1234, outputTokens: 2, model: 'm' }).then(() => task.ask('q', '?'));
    const cwd = tempFolder({
      'agent.mjs': `export default { name: 'Test agent', description: 'B', version: '1', run: ${run} }`,
    });
    const server = await start(run, { store: join(cwd, 'tasks.db') });
    await (await clientOf(server)).send('go');
    await server.close();

    await expect(openReadOnly(url)).rejects.toThrow('has no Tasuki store');
    expect((await tasuki(['store', 'copy', 'tasks.db', url], { cwd })).stdout).toBe('Copied 1 tasks\n');
    const [usage, replay] = await Promise.all(
      [['usage'], ['replay', 'agent.mjs']].map((args) => tasuki([...args, '--store', url], { cwd })),
    );
    expect([usage.stdout, replay.code, replay.stdout]).toEqual([
      expect.stringMatching(/1,?234/),
      0,
      expect.stringContaining('fits 1 of 1'),
    ]);
    const erased = await tasuki(['store', 'erase', 'alice', '--scheme', 'token', '--store', url], { cwd });
    expect(erased.stdout).toContain('Erased 1 tasks');
  });

  test('a schema that an earlier release ignored does not hide its store', async () => {
    const url = await newDatabase();
    await sql(url, `${taskLog}; CREATE TABLE tasuki_format AS SELECT 2 AS version`);
    await expect(openStore(`${url}?schema=agents`)).rejects.toThrow('has a store outside the schema agents');
    await (await openStore(`${url}?schema=public`)).close();
  });

  test('a failure of TLS says what to put in the URL, and that works', async () => {
    const { caFile, tls } = await authority('Provider');
    const { url } = await cluster({
      settings: ['ssl=on'],
      files: {
        'server.crt': readFileSync(tls.certFile),
        'server.key': readFileSync(tls.keyFile),
        'pg_hba.conf': 'hostssl all all 127.0.0.1/32 trust\n',
      },
    });
    await expect(openStore(url)).rejects.toThrow('add sslmode=verify-full');
    await expect(openStore(`${url}?sslmode=require`)).rejects.toThrow('Add sslrootcert=<file>');
    for (const store of [`${url}?sslmode=no-verify`, `${url}?sslmode=require&sslrootcert=${caFile}`])
      await (await openStore(store)).close();
  });
});
