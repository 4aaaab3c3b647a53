/** The goals, and how each is worked out from a run. A goal whose rows were not measured is left out. */
import { summarize } from './statistics.js';

/**
 * `combine` is applied to the medians of `[row, figure]` pairs. The range comes from applying it to each round, whose
 * figures were taken seconds apart.
 */
const derived =
  (combine) =>
  (workload, ...pairs) =>
  (results) => {
    const rows = pairs.map(([row]) => results[workload]?.[row]);
    if (rows.includes(undefined)) return undefined;
    const combined = (read) => combine(...pairs.map(([, figure], index) => read(rows[index], figure)));
    const byRound = rows[0].map((_, round) => combined((rounds, figure) => rounds[round][figure]));
    const value = combined((rounds, figure) => summarize(rounds, figure).value);
    return { value, low: Math.min(...byRound), high: Math.max(...byRound) };
  };

const between = (combine) => (workload, figure, one, other) =>
  derived(combine)(workload, [one, figure], [other, figure]);

const asIs = derived((value) => value);
const ratio = between((one, other) => one / other);
const difference = between((one, other) => one - other);

/** With a core each, the busier of the gateway and its upstream sets the pace. Waits for the disk are not counted. */
const gatewayWithCoreEach = derived((direct, gateway, upstream) => direct / Math.max(gateway, upstream))(
  'send',
  ['official-memory', 'cpuMicros'],
  ['gateway', 'cpuMicros'],
  ['gateway', 'backendCpuMicros'],
);

/** The last quarter of the samples against the second. The first is left to warming up. */
const growth = (figure) => (results) => {
  const samples = results.soak?.tasuki;
  if (!samples) return undefined;
  const quarter = (index) =>
    summarize(samples.slice((samples.length * index) / 4, (samples.length * (index + 1)) / 4), figure).value;
  return { value: quarter(3) / quarter(1) };
};

const sendRate = (one, other) => ratio('send', 'perSecond', one, other);
const loneSend = (other) => ratio('send-single', 'p50', 'tasuki', other);
const replyCpu = (other) => ratio('reply', 'cpuMicros', 'tasuki', other);
const start = (program) => ratio('startup', 'ms', program, 'empty node');

const targetsFor = (major) => [
  ['Sends ÷ JS SDK in memory', sendRate('tasuki', 'official-memory'), { atLeast: major < 24 ? 2 : 1.5 }],
  ['Sends ÷ JS SDK on SQLite', sendRate('tasuki', 'official-sqlite'), { atLeast: 10 }],
  ['Sends ÷ JS SDK, both on PostgreSQL', sendRate('tasuki-postgres', 'official-postgres'), { atLeast: 3 }],
  ['Sends ÷ Python SDK', sendRate('tasuki', 'python')],
  ['Sends ÷ Go SDK', sendRate('tasuki', 'go')],
  ['Send CPU ÷ JS SDK in memory', ratio('send', 'cpuMicros', 'tasuki', 'official-memory')],
  ['Lone p50 ÷ JS SDK on SQLite', loneSend('official-sqlite'), { atMost: 0.5 }],
  ['Lone p50 ÷ JS SDK in memory', loneSend('official-memory')],
  ['Reply CPU ÷ node:http', replyCpu('bare'), { atMost: 2.5 }],
  ['Reply CPU ÷ MCP echo', replyCpu('mcp'), { atMost: 1 }],
  ['Stream speed ÷ JS SDK in memory', ratio('stream', 'p50', 'official-memory', 'tasuki'), { atLeast: 20 }],
  ['Stream time, ten times the chunks', ratio('stream', 'p50', 'tasuki ×50', 'tasuki ×5'), { atMost: 12 }],
  ...['tasuki chat', 'tasuki loop', 'tasuki-postgres chat', 'tasuki-postgres loop'].map((row) => [
    `CPU, ten times the turns: ${row}`,
    ratio('turns', 'cpuMicros', `${row} ×10`, row),
    { atMost: 12 },
  ]),
  [
    'CPU a token, JS SDK in memory ÷ Tasuki',
    ratio('tokens', 'cpuMicros', 'official-memory', 'tasuki'),
    { atLeast: 12 },
  ],
  [
    'p99 delay of a token, twice the streams',
    asIs('tokens', ['tasuki ×2', 'p99']),
    { atMost: 100, unit: ' ms' },
  ],
  ['SQLite file ÷ the text of its streams', asIs('tokens', ['tasuki', 'fileRatio']), { atMost: 3 }],
  ['Tasks of 20 steps ÷ DBOS', ratio('steps', 'perSecond', 'tasuki-postgres', 'dbos'), { atLeast: 6 }],
  [
    "The database's CPU a send ÷ the baseline's",
    ratio('replicas', 'backendCpuMicros', 'tasuki-postgres', 'baseline-postgres'),
    { atMost: 0.5 },
  ],
  [
    'RSS of an idle subscriber',
    derived((bytes) => bytes / 1000)('subscribers', ['tasuki', 'residentBytesEach']),
    { atMost: 30, unit: ' KB' },
  ],
  ['Gateway ÷ direct, a core each, estimated from CPU', gatewayWithCoreEach],
  ['Gateway ÷ direct, measured on shared cores', sendRate('gateway', 'official-memory'), { atLeast: 0.7 }],
  [
    'Gateway, added lone p50',
    difference('send-single', 'p50', 'gateway', 'official-memory'),
    { unit: ' ms' },
  ],
  ['Soak RSS, last quarter ÷ second', growth('residentBytes'), { atMost: 1.1 }],
  ['Soak heap, last quarter ÷ second', growth('heapBytes'), { atMost: 1.1 }],
  ['tasuki --help ÷ empty Node', start('tasuki --help'), { atMost: 3 }],
  ['Importing the client ÷ empty Node', start('import the client'), { atMost: 3 }],
];

/** `isMet` is absent from a figure that has no goal. `isClose` means that rounds fell on both sides of the goal. */
export function judge({ node, results }) {
  return targetsFor(node.major).flatMap(([name, figureOf, { atLeast, atMost, unit = '×' } = {}]) => {
    const figure = figureOf(results);
    if (!figure) return [];
    const isMet = atLeast ? figure.value >= atLeast : atMost && figure.value <= atMost;
    const goal = atLeast ?? atMost;
    return {
      name,
      ...figure,
      unit,
      atLeast,
      atMost,
      isMet,
      isClose: figure.low < goal && goal < figure.high,
    };
  });
}
