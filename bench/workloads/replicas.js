import { sendCall } from '../calls.js';
import { DATABASE_COLUMNS, databaseRounds, withDatabaseCosts } from '../database.js';
import { load } from '../load.js';
import { streamTokens } from './tokens.js';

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
    return arena.interleave(workload, databaseRounds(servers, send, seconds));
  },
};

const MOST_ROUNDS = 3;

/** Few enough that the machine keeps pace, since tokens that wait are joined and cost less. */
const streamsOf = ({ streams }) => Math.ceil(streams / 5);

/** Each stream is read from the replica that runs it. The figures are for one token. */
export const replicaTokens = {
  contenders: CONTENDERS,
  title: (options) => `${streamsOf(options)} streams of tokens over the replicas of one database`,
  columns: [
    { figure: 'p50', heading: 'Delay p50 ms' },
    { figure: 'p99', heading: 'Delay p99 ms' },
    { figure: 'cpuMicros', heading: 'Replicas µs' },
    ...DATABASE_COLUMNS,
  ],
  async measure(arena, workload) {
    const { tokens, rounds } = arena.options;
    const stream = (server) => streamTokens(server, streamsOf(arena.options), tokens);
    await arena.clear();
    const servers = await arena.servers('tokens', CONTENDERS, stream);
    const measures = servers.map((server) => [
      server.name,
      () => withDatabaseCosts(server, () => stream(server)),
    ]);
    return arena.interleave(workload, measures, Math.min(rounds, MOST_ROUNDS));
  },
};
