/** What a large store costs: calls at a million tasks against ten thousand, and memory with many tasks waiting. */
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { connect } from '../dist/client/index.js';
import { serve } from '../dist/index.js';
import { UPDATE_COUNTS } from '../dist/store/postgres/functions/update-counts.js';
import { openDatabase } from '../dist/store/sqlite/driver.js';
import { sql, startPostgres } from '../test/support/postgres.js';
import { quantile } from './statistics.js';

const option = (fallback) => ({ type: 'string', default: fallback });
const { values: flags } = parseArgs({
  options: {
    store: option('sqlite'),
    tasks: option('1000000'),
    waiting: option('100000'),
    calls: option('1000'),
  },
});

const agent = {
  name: 'Echo',
  description: 'Says it back.',
  version: '1',
  run: (task) => (task.text === 'ask' ? task.ask('q', '?') : task.text),
};

/** Ids are ordered by time, so those of old tasks come before any new one. */
const idOf = (number) => `00000000-0000-7000-8000-${String(number).padStart(12, '0')}`;

/** Copies the first task's rows, since a million sends would take far longer than the measuring. */
async function fill(store, count) {
  const isPostgres = store.startsWith('postgres:');
  const t = isPostgres ? 'tasuki_' : '';
  const numbers = `WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})`;
  const id = `'${idOf('').slice(0, 24)}' || ${isPostgres ? "lpad(i::text, 12, '0')" : "printf('%012d', i)"}`;
  const copied = 'agent, owner, skill, state, status_seq, seq, fence, last_write, bytes';
  const statements = [
    `INSERT INTO ${t}tasks (pk, id, context_id, status_at, ${copied}) ${numbers}
     SELECT i, ${id}, ${id}, status_at - ${count} + i, ${copied} FROM n, ${t}tasks WHERE pk = 1`,
    isPostgres
      ? `INSERT INTO tasuki_events ${numbers} SELECT i, seq, kind, body FROM n, tasuki_events WHERE task = 1`
      : `INSERT INTO events ${numbers} SELECT (i << 32) | (key & 4294967295), kind, body FROM n CROSS JOIN events WHERE key < (2 << 32)`,
    `INSERT INTO ${t}sends ${numbers} SELECT substr(${isPostgres ? 'md5(i::text)' : 'hex(randomblob(11))'}, 1, 22), i FROM n ORDER BY 1`,
  ];
  if (isPostgres) {
    const count1 = `SELECT ${UPDATE_COUNTS.name}(jsonb_build_array(jsonb_build_array(agent, owner, state, ${count - 1}))) FROM tasuki_tasks WHERE pk = 1`;
    for (const statement of [
      ...statements,
      count1,
      `SELECT setval(pg_get_serial_sequence('tasuki_tasks', 'pk'), ${count})`,
      'VACUUM ANALYZE',
      'CHECKPOINT',
    ])
      await sql(store, statement);
    return;
  }
  const db = openDatabase(store);
  db.exec(
    `PRAGMA cache_size = -500000; PRAGMA temp_store = MEMORY; ${statements.join(';')}; UPDATE task_counts SET count = ${count} WHERE count = 1; PRAGMA wal_checkpoint(TRUNCATE)`,
  );
  db.close();
}

async function open(store) {
  const server = await serve(agent, { port: 0, store, auth: { tokens: { alice: 'a' } }, logLevel: 'silent' });
  return { server, client: await connect(server.url, { bearer: 'a' }) };
}

async function withTasks(store, count) {
  const first = await open(store);
  await first.client.send('a'.repeat(100));
  await first.server.close();
  await fill(store, count);
  const { server, client } = await open(store);
  const calls = {
    get: () => client.getTask(idOf(2 + Math.floor(Math.random() * (count - 1)))),
    list: async () => assert((await client.listTasks()).totalSize >= count),
    send: () => client.send('a'.repeat(100)),
  };
  return { server, calls };
}

async function compareSizes(newStore) {
  const sizes = [
    await withTasks(await newStore('small'), 10_000),
    await withTasks(await newStore('large'), Number(flags.tasks)),
  ];
  const rows = [];
  for (const call of ['get', 'list', 'send']) {
    const times = sizes.map(() => []);
    for (let round = 0; round < Number(flags.calls); round++) {
      for (const [index, { calls }] of sizes.entries()) {
        const start = performance.now();
        await calls[call]();
        times[index].push(performance.now() - start);
      }
    }
    const [small, large] = times.map((values) => quantile(values, 0.5));
    rows.push({
      call,
      '10000 tasks, ms': small.toFixed(2),
      [`${flags.tasks} tasks, ms`]: large.toFixed(2),
      ratio: (large / small).toFixed(2),
    });
  }
  console.table(rows);
  await Promise.all(sizes.map(({ server }) => server.close()));
}

async function measureWaiting(store) {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const { server, client } = await open(store);
  let count = 0;
  const heapAt = async (target) => {
    const ask = async () => {
      while (count++ < target) await client.send('ask');
      count--;
    };
    await Promise.all(Array.from({ length: 64 }, ask));
    collect();
    return `${(process.memoryUsage().heapUsed / 2 ** 20).toFixed(1)} MiB with ${count}`;
  };
  console.log(
    `Heap, with tasks waiting for input: ${await heapAt(flags.waiting / 20)}, and ${await heapAt(Number(flags.waiting))}`,
  );
  await server.close();
}

const folder = mkdtempSync(join(import.meta.dirname, '.run-'));
const database = flags.store === 'postgres' ? await startPostgres() : undefined;
const newStore = async (name) =>
  database
    ? sql(database.url, `CREATE DATABASE ${name}`).then(() => database.url.replace(/\w+$/, name))
    : join(folder, `${name}.db`);
try {
  console.log(`${flags.store}, Node ${process.version}`);
  await compareSizes(newStore);
  if (Number(flags.waiting) > 0) await measureWaiting(await newStore('waiting'));
} finally {
  await database?.remove();
  rmSync(folder, { recursive: true });
}
