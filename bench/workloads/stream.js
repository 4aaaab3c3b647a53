import { streamCall } from '../calls.js';
import { load } from '../load.js';

/** The others take seconds for one stream. */
const MOST_ROUNDS = 3;

const streams = (server, chunks, seconds) =>
  load(server, () => streamCall(chunks), { connections: 1, seconds });

/** Tasuki alone also streams 5 and 50 times as many chunks. */
export const stream = {
  contenders: ['tasuki', 'official-memory', 'go'],
  title: () => 'One artifact in chunks of 20 bytes',
  columns: [
    { figure: 'chunks', heading: 'Chunks' },
    { figure: 'p50', heading: 'ms', spread: true },
    { figure: 'cpuMicros', heading: 'CPU ms', unit: 1000 },
    { figure: 'responseBytes', heading: 'KB out', unit: 1000 },
    { figure: 'residentBytes', heading: 'RSS MB', unit: 1e6 },
  ],
  async measure(arena, workload) {
    const { warmup, chunks, rounds } = arena.options;
    const servers = await arena.servers('stream', this.contenders, (server) =>
      streams(server, Math.ceil(chunks / 10), warmup),
    );
    const measures = servers.flatMap((server) =>
      (server.name === 'tasuki' ? [1, 5, 50] : [1]).map((times) => [
        times === 1 ? server.name : `${server.name} ×${times}`,
        async () => ({ chunks: chunks * times, ...(await streams(server, chunks * times, 0)) }),
      ]),
    );
    return arena.interleave(workload, measures, Math.min(rounds, MOST_ROUNDS));
  },
};
