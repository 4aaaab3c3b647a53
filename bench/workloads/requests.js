import { replyCall, sendCall, toolCall } from '../calls.js';
import { load } from '../load.js';
import { sendWithWrk } from '../wrk.js';

const CONNECTIONS = 32;

const COLUMNS = [
  { figure: 'perSecond', heading: 'A second', spread: true },
  { figure: 'p50', heading: 'p50 ms', spread: true },
  { figure: 'p99', heading: 'p99 ms' },
  { figure: 'cpuMicros', heading: 'CPU µs', spread: true },
  { figure: 'backendCpuMicros', heading: 'Backend µs' },
  { figure: 'loadCpuMicros', heading: 'Load µs' },
  { figure: 'requestBytes', heading: 'Bytes in' },
  { figure: 'responseBytes', heading: 'Bytes out' },
  { figure: 'residentBytes', heading: 'RSS MB', unit: 1e6 },
];

function requests({ title, behaviour, contenders, callFor }, connections) {
  return {
    contenders,
    columns: COLUMNS,
    title: () => `${title}, ${connections === 1 ? 'one connection' : `${connections} connections`}`,
    async measure(arena, workload) {
      const { warmup, seconds, wrk } = arena.options;
      const run = (server, settings) =>
        wrk && behaviour === 'echo' ? sendWithWrk(server, settings) : load(server, callFor(server), settings);
      const servers = await arena.servers(behaviour, contenders, (server) =>
        run(server, { connections: CONNECTIONS, seconds: warmup }),
      );
      const round = connections === 1 ? seconds / 2 : seconds;
      const settings = { connections, seconds: round, leadIn: round / 4 };
      return arena.interleave(
        workload,
        servers.map((server) => [server.name, () => run(server, settings)]),
      );
    },
  };
}

const SENDS = {
  title: 'Blocking sends',
  behaviour: 'echo',
  contenders: [
    'tasuki',
    'baseline',
    'official-memory',
    'gateway',
    'official-sqlite',
    'tasuki-postgres',
    'official-postgres',
    'python',
    'go',
  ],
  callFor: () => sendCall,
};

const REPLIES = {
  title: 'Direct replies',
  behaviour: 'reply',
  contenders: ['tasuki', 'baseline', 'bare', 'mcp', 'official-memory', 'python', 'go'],
  callFor: ({ name }) => (name === 'mcp' ? toolCall : replyCall),
};

export const send = requests(SENDS, CONNECTIONS);
export const sendSingle = requests(SENDS, 1);
export const reply = requests(REPLIES, CONNECTIONS);
export const replySingle = requests(REPLIES, 1);
