import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { a2a, check, messageOf } from '../calls.js';
import { ageOf, indexOf, PACE_MS, TOKEN_BYTES } from '../contenders/tokens.js';
import { withPool } from '../load.js';
import { quantile } from '../statistics.js';

const MOST_ROUNDS = 3;

/** The streams begin one after another over this time, as calls do. */
const RAMP_MS = 1000;

/** Reads one stream, checks each token's place, and adds how late each was to `delays`. */
async function readStream(connection, count, delays) {
  let [unread, seen] = ['', 0];
  const answer = await connection.post(
    a2a('SendStreamingMessage', { message: messageOf(String(count)) }),
    (piece) => {
      const now = Date.now();
      const received = unread + piece.latin1Slice();
      const end = received.lastIndexOf('\n') + 1;
      unread = received.slice(end);
      for (const [, text] of received.slice(0, end).matchAll(/"text": ?"([^"]{6,})"/g)) {
        for (let at = 0; at < text.length; at += TOKEN_BYTES) {
          if (indexOf(text, at) === seen % 36 ** 2) seen++;
          else seen = Number.NaN;
          delays.push(ageOf(text, at, now));
        }
      }
    },
  );
  check(
    seen === count && answer.includes('TASK_STATE_COMPLETED'),
    `${count} tokens in order and then completion`,
    answer.slice(-500),
  );
}

/** Many streams at once, each of `count` tokens at a model's pace. */
export function streamTokens(server, streams, count) {
  return withPool(server, streams, async (pool) => {
    const delays = [];
    const cpu = () => [server.cpuMicros(), server.backendCpuMicros?.()];
    const [before, start] = [cpu(), performance.now()];
    const rampMs = Math.min(RAMP_MS, count * PACE_MS);
    await Promise.all(
      pool.map((connection, index) =>
        sleep((index * rampMs) / streams).then(() => readStream(connection, count, delays)),
      ),
    );
    const [cpuMicros, backendCpuMicros] = cpu().map(
      (total, index) => (total - before[index]) / delays.length,
    );
    return {
      streams,
      checked: delays.length,
      seconds: (performance.now() - start - rampMs) / 1000,
      p50: quantile(delays, 0.5),
      p99: quantile(delays, 0.99),
      cpuMicros,
      ...(server.backendCpuMicros && { backendCpuMicros }),
      responseBytes: pool.reduce((sum, connection) => sum + connection.bytes('bytesRead'), 0) / delays.length,
      residentBytes: server.residentBytes(),
    };
  });
}

/** The size of a new store after one round and a clean stop. */
async function fileSize(arena, streams, count) {
  await arena.clear();
  const [server] = await arena.servers('tokens', ['tasuki'], (started) =>
    streamTokens(started, streams, count),
  );
  await server.stop();
  const { size } = statSync(join(server.folder, '.tasuki/tasuki.db'));
  await arena.clear();
  return size;
}

/** The others hold no more than a fifth of Tasuki's streams. Tasuki also takes twice as many. */
export const tokens = {
  contenders: ['tasuki', 'tasuki-postgres', 'baseline', 'official-memory', 'go'],
  title: ({ tokens: count }) => `Streams of ${count} tokens of ${TOKEN_BYTES} bytes, one every ${PACE_MS} ms`,
  columns: [
    { figure: 'streams', heading: 'Streams' },
    { figure: 'seconds', heading: 'Seconds' },
    { figure: 'p50', heading: 'Delay p50 ms' },
    { figure: 'p99', heading: 'Delay p99 ms', spread: true },
    { figure: 'cpuMicros', heading: 'CPU µs a token', spread: true },
    { figure: 'backendCpuMicros', heading: 'Backend µs' },
    { figure: 'responseBytes', heading: 'Bytes out' },
    { figure: 'residentBytes', heading: 'RSS MB', unit: 1e6 },
    { figure: 'fileRatio', heading: 'File ÷ text' },
  ],
  async measure(arena, workload) {
    const { streams, tokens: count, rounds } = arena.options;
    const streamsOf = ({ name }) =>
      ['official-memory', 'go'].includes(name) ? Math.ceil(streams / 5) : streams;
    const servers = await arena.servers('tokens', this.contenders, (server) =>
      streamTokens(server, streamsOf(server), Math.ceil(count / 2)),
    );
    const measures = servers.flatMap((server) =>
      (server.name === 'tasuki' ? [1, 2] : [1]).map((times) => [
        times === 1 ? server.name : `${server.name} ×${times}`,
        () => streamTokens(server, streamsOf(server) * times, count),
      ]),
    );
    const results = await arena.interleave(workload, measures, Math.min(rounds, MOST_ROUNDS));
    const fileRatio =
      results.tasuki && (await fileSize(arena, streams, count)) / (streams * count * TOKEN_BYTES);
    for (const round of results.tasuki ?? []) round.fileRatio = fileRatio;
    return results;
  },
};
