import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { startContender } from './contender.js';
import { median, withSpread } from './statistics.js';
import { chunks, sends } from './workloads.js';

const { values: flags } = parseArgs({
  options: {
    rounds: { type: 'string', default: '5' },
    seconds: { type: 'string', default: '4' },
    warmup: { type: 'string', default: '8' },
  },
});
const seconds = Number(flags.seconds);

/** Takes the measures in turn, round after round, so that a change in the machine falls on all alike. */
async function interleaved(measures) {
  const results = measures.map(() => []);
  for (let round = 0; round < Number(flags.rounds); round++) {
    for (const [index, measure] of measures.entries()) results[index].push(await measure());
  }
  return results;
}

const ratio = (one, other, figure) => `${(median(one, figure) / median(other, figure)).toFixed(2)}×`;

async function compareSends(contenders, connections) {
  const results = await interleaved(
    contenders.map((contender) => () => sends(contender, { connections, seconds })),
  );
  console.log(`\nBlocking sends, ${connections} connection(s)`);
  console.table(
    results.map((rounds, index) => ({
      server: contenders[index].name,
      'sends/s': withSpread(rounds, 'perSecond'),
      ratio: ratio(rounds, results.at(-1), 'perSecond'),
      'CPU µs': median(rounds, 'cpuMicros').toFixed(0),
      'p50 ms': median(rounds, 'p50').toFixed(2),
      'p99 ms': median(rounds, 'p99').toFixed(2),
    })),
  );
}

async function compareChunks(ours, theirs) {
  const cases = [
    [ours, 1000],
    [ours, 10_000],
    [theirs, 1000],
  ];
  await chunks(ours, 50_000);
  const results = await interleaved(
    cases.map(
      ([contender, count]) =>
        () =>
          chunks(contender, count),
    ),
  );
  console.log('\nOne artifact, streamed in chunks of 20 bytes');
  console.table(
    results.map((rounds, index) => ({
      server: cases[index][0].name,
      chunks: cases[index][1],
      ms: withSpread(rounds, 'ms', 1),
      ratio: ratio(rounds, results[0], 'ms'),
    })),
  );
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`);
const contenders = [await startContender('tasuki'), await startContender('official-memory')];
try {
  for (const contender of contenders)
    await sends(contender, { connections: 32, seconds: Number(flags.warmup) });
  await compareSends(contenders, 32);
  await compareSends(contenders, 1);
  await compareChunks(...contenders);
} finally {
  await Promise.all(contenders.map((contender) => contender.stop()));
}
