import { sendCall } from '../calls.js';
import { load, loadThrough, withPool } from '../load.js';

const SAMPLES = 20;
const CONNECTIONS = 32;

/** Its rounds are samples in time. RSS is read under load, and the heap after a collection. */
export const soak = {
  contenders: ['tasuki'],
  title: ({ minutes }) => `${minutes} minutes of sends, in ${SAMPLES} samples`,
  isSeries: true,
  columns: [
    { figure: 'perSecond', heading: 'A second' },
    { figure: 'p99', heading: 'p99 ms' },
    { figure: 'residentBytes', heading: 'RSS MB', unit: 1e6 },
    { figure: 'heapBytes', heading: 'Heap MB', unit: 1e6 },
  ],
  async measure(arena, workload) {
    const { warmup, minutes } = arena.options;
    await arena.clear();
    const [server] = await arena.servers('echo', this.contenders, (started) =>
      load(started, sendCall, { connections: CONNECTIONS, seconds: warmup }),
    );
    // The connections last throughout, or closing them would free whatever had piled up on them.
    return withPool(server, CONNECTIONS, (pool) => {
      const sample = async () => ({
        ...(await loadThrough(pool, server, sendCall, (minutes * 60) / SAMPLES)),
        heapBytes: await server.probe('collect'),
      });
      return arena.interleave(workload, [[server.name, sample]], SAMPLES);
    });
  },
};
