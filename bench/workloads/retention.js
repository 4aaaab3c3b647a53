import { sql } from '../../test/support/postgres.js';
import { sendCall } from '../calls.js';
import { withDatabaseCosts } from '../database.js';
import { load } from '../load.js';

const SAMPLES = 12;
const CONNECTIONS = 32;

const TABLES = `SELECT sum(n_dead_tup)::float8 AS "deadRows", sum(pg_total_relation_size(relid))::float8 AS "storeBytes",
    sum(n_dead_tup) FILTER (WHERE relname = 'tasuki_leases')::float8 AS "deadLeases", sum(autovacuum_count)::float8 AS vacuums,
    (SELECT sum(count)::float8 FROM tasuki_task_counts) AS tasks
  FROM pg_stat_user_tables`;

const send = (server, seconds) => load(server, sendCall, { connections: CONNECTIONS, seconds });

/** Its rounds are samples in time. `contenders/retention.json` has few worker slots, so nearly every task is queued. */
export const retention = {
  contenders: ['tasuki-retention'],
  title: ({ retentionMinutes }) => `${retentionMinutes} min of queued sends, each deleted after 10 s`,
  isSeries: true,
  columns: [
    { figure: 'perSecond', heading: 'A second' },
    { figure: 'p50', heading: 'p50 ms' },
    { figure: 'p99', heading: 'p99 ms' },
    { figure: 'cpuMicros', heading: 'CPU µs' },
    { figure: 'backendCpuMicros', heading: 'Database µs' },
    { figure: 'tasks', heading: 'Tasks' },
    { figure: 'deadRows', heading: 'Dead rows' },
    { figure: 'deadLeases', heading: 'Dead leases' },
    { figure: 'vacuums', heading: 'Vacuums' },
    { figure: 'storeBytes', heading: 'Store MB', unit: 1e6 },
  ],
  async measure(arena, workload) {
    const { warmup, retentionMinutes } = arena.options;
    await arena.clear();
    const [server] = await arena.servers('echo', this.contenders, (started) => send(started, warmup));
    const sample = async () => ({
      ...(await withDatabaseCosts(server, () => send(server, (retentionMinutes * 60) / SAMPLES))),
      ...(await sql(server.database, TABLES))[0],
    });
    const results = await arena.interleave(workload, [[server.name, sample]], SAMPLES);
    await arena.clear();
    return results;
  },
};
