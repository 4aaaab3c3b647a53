import { sendCall } from '../calls.js';
import { load } from '../load.js';

const SAMPLES = 20;

const sends = (server, seconds) => load(server, sendCall, { connections: 32, seconds });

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
    const [server] = await arena.servers('echo', this.contenders, (started) => sends(started, warmup));
    const sample = async () => ({
      ...(await sends(server, (minutes * 60) / SAMPLES)),
      heapBytes: await server.probe('collect'),
    });
    return arena.interleave(workload, [[server.name, sample]], SAMPLES);
  },
};
