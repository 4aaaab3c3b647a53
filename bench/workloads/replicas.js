import { sendCall } from '../calls.js';
import { DATABASE_COLUMNS, withDatabaseCosts } from '../database.js';
import { load } from '../load.js';

const CONNECTIONS = 32;
const CONTENDERS = ['tasuki-postgres', 'baseline-postgres', 'tasuki-2-replicas', 'tasuki-4-replicas'];

const send = (server, seconds) => load(server, sendCall, { connections: CONNECTIONS, seconds });

/** The load is the same however many replicas share it. The figures are for one send. */
export const replicas = {
  contenders: CONTENDERS,
  title: () => `Blocking sends, ${CONNECTIONS} connections over the replicas of one database`,
  columns: [
    { figure: 'perSecond', heading: 'A second', spread: true },
    { figure: 'p50', heading: 'p50 ms' },
    { figure: 'cpuMicros', heading: 'Replicas µs' },
    ...DATABASE_COLUMNS,
  ],
  async measure(arena, workload) {
    const { warmup, seconds } = arena.options;
    await arena.clear();
    const servers = await arena.servers('echo', CONTENDERS, (server) => send(server, warmup));
    const measure = async (server) => {
      await send(server, seconds / 4);
      return withDatabaseCosts(server, () => send(server, seconds));
    };
    return arena.interleave(
      workload,
      servers.map((server) => [server.name, () => measure(server)]),
    );
  },
};
