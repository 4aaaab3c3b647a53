/** A PostgreSQL cluster, and what work costs it. */
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { sql, startPostgres } from '../test/support/postgres.js';
import { cpuMicros, familyCpuMicros } from './usage.js';

const SAMPLE_MS = 10;

const TOTALS = `SELECT pg_backend_pid() AS pid, (pg_current_wal_insert_lsn() - '0/0')::float8 AS "walBytes",
  pg_snapshot_xmax(pg_current_snapshot())::text::float8 AS commits`;

/** `NOTIFY` takes the only lock on an object that a running server needs, and light locks of its own. */
const WAITING = `SELECT CASE WHEN wait_event = 'object' OR wait_event LIKE 'Notify%' THEN 'notifyWaitMicros'
    WHEN wait_event LIKE 'WAL%' THEN 'walWaitMicros' WHEN wait_event_type IN ('Lock', 'LWLock') THEN 'lockWaitMicros' END AS figure
  FROM pg_stat_get_activity(NULL) WHERE state = 'active'`;

export async function startCluster(atEnd) {
  const { url, remove } = await startPostgres();
  atEnd(remove);
  const [{ file }] = await sql(url, "SELECT pg_read_file('postmaster.pid') AS file");
  let databases = 0;
  return {
    cpuMicros: () => familyCpuMicros(Number.parseInt(file, 10)),
    async newDatabase() {
      const name = `bench_${++databases}`;
      await sql(url, `CREATE DATABASE ${name}`);
      return new URL(name, url).href;
    },
  };
}

/** The time that connections spend waiting until `work` ends, from samples of what each waits for. */
async function waitsDuring(client, work) {
  const waits = { lockWaitMicros: 0, notifyWaitMicros: 0, walWaitMicros: 0 };
  let isOver = false;
  const end = () => (isOver = true);
  work.then(end, end);
  const start = performance.now();
  let samples = 0;
  for (; !isOver; samples++, await sleep(SAMPLE_MS))
    for (const { figure } of (await client.query({ name: 'waiting', text: WAITING })).rows)
      if (figure) waits[figure]++;
  const microsEach = ((performance.now() - start) * 1000) / samples;
  return Object.entries(waits).map(([figure, count]) => [figure, count * microsEach]);
}

/** Adds the database's costs to the figures that `work` gives, for each of its `checked` operations. The sampling is not counted. */
export async function withDatabaseCosts(server, work) {
  const client = new pg.Client(server.database);
  await client.connect();
  const totals = async () => {
    const [{ pid, ...counters }] = (await client.query(TOTALS)).rows;
    return { ...counters, backendCpuMicros: server.backendCpuMicros() - cpuMicros(pid) };
  };
  try {
    const before = await totals();
    const working = work();
    const waits = await waitsDuring(client, working);
    const figures = await working;
    const used = Object.entries(await totals()).map(([figure, total]) => [figure, total - before[figure]]);
    const each = [...used, ...waits].map(([figure, total]) => [figure, total / figures.checked]);
    return { ...figures, ...Object.fromEntries(each) };
  } finally {
    await client.end();
  }
}

/** One round of each server. `run(server, seconds)` makes the load, which first runs unmeasured for a quarter of the time. */
export function databaseRounds(servers, run, seconds) {
  async function measure(server) {
    await run(server, seconds / 4);
    return withDatabaseCosts(server, () => run(server, seconds));
  }
  return servers.map((server) => [server.name, () => measure(server)]);
}

export const DATABASE_COLUMNS = [
  { figure: 'backendCpuMicros', heading: 'Database µs', spread: true },
  { figure: 'walBytes', heading: 'WAL bytes' },
  { figure: 'commits', heading: 'Commits' },
  { figure: 'lockWaitMicros', heading: 'Lock wait µs' },
  { figure: 'notifyWaitMicros', heading: 'NOTIFY wait µs' },
  { figure: 'walWaitMicros', heading: 'WAL wait µs' },
];
