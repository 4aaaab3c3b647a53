import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { replyCall, sendCall, streamCall, toolCall } from '../bench/calls.js';
import { load } from '../bench/load.js';
import { judge } from '../bench/targets.js';
import { ROOT, tempFolder } from './support/folders.ts';

const bench = (flags, cwd, script = 'run.js') =>
  promisify(execFile)(process.execPath, [join(ROOT, 'bench', script), ...flags.split(' ')], { cwd });

describe.runIf(process.platform === 'linux')('the command', () => {
  test('runs every workload, and reports the same from its JSON', { timeout: 180_000 }, async () => {
    const folder = tempFolder();
    const { stdout } = await bench(
      '--contenders tasuki,gateway,official-memory,bare,mcp --warmup 0.05 --seconds 0.1 --rounds 1 ' +
        '--chunks 30 --streams 5 --tokens 4 --turns 2 --subscribers 120 --minutes 0.005 --json run.json --chart chart.svg',
      folder,
    );
    const [{ results, targets }] = JSON.parse(readFileSync(join(folder, 'run.json'), 'utf8'));

    const senders = ['tasuki', 'official-memory', 'gateway'];
    const repliers = ['tasuki', 'bare', 'mcp', 'official-memory'];
    expect(Object.entries(results).map(([workload, rows]) => [workload, Object.keys(rows)])).toEqual([
      ['send', senders],
      ['send-single', senders],
      ['reply', repliers],
      ['reply-single', repliers],
      ['stream', ['tasuki', 'tasuki ×5', 'tasuki ×50', 'official-memory']],
      ['tokens', ['tasuki', 'tasuki ×2', 'official-memory']],
      ['turns', ['tasuki chat', 'tasuki chat ×10', 'tasuki loop', 'tasuki loop ×10']],
      [
        'live',
        ['GRPC streaming', 'GRPC idle', 'JSONRPC streaming', 'JSONRPC idle'].map((row) => `tasuki ${row}`),
      ],
      ['subscribers', ['tasuki', 'official-memory', 'bare']],
      ['startup', ['empty node', 'tasuki --help', 'import the client']],
      ['soak', ['tasuki']],
    ]);
    for (const [round] of Object.values(results.send)) {
      expect(round.checked).toBeGreaterThanOrEqual(32);
      expect(round.requestBytes).toBeGreaterThan(100);
      expect(round.responseBytes).toBeGreaterThan(100);
    }
    expect(results.stream['tasuki ×50'][0].responseBytes).toBeGreaterThan(1500 * 20);
    expect(Object.values(results.subscribers).map(([round]) => round.checked)).toEqual([120, 120, 120]);
    expect(targets).toHaveLength(20);
    expect(readFileSync(join(folder, 'chart.svg'), 'utf8')).toMatch(/^<svg (?!.*NaN).*Tasuki, SQLite/s);
    expect((await bench('--from run.json', folder)).stdout).toBe(stdout);
  });

  test.each([
    ['--only sends', 'Choose from send, send-single'],
    ['--rounds 1.5', 'a whole number above 0'],
    ['--node ./absent', 'not a Node binary'],
    ['--only send --contenders mcp', 'None of these contenders'],
  ])('refuses %s', async (flags, reason) => {
    await expect(bench(flags, tempFolder())).rejects.toThrow(reason);
  });
});

describe.runIf(process.platform === 'linux')('the other benchmarks run', { timeout: 60_000 }, () => {
  test.each([
    ['scale.js', '--tasks 20 --waiting 20 --calls 3', /'send'.*with 20\n/s],
    ['large.js', '--megabytes 1 --sends 1', /'SQLite' +│ '1 sends of 10 MiB'/],
    ['files.js', '--megabytes 1', /'folder' +│ \d+/],
  ])('%s', async (script, flags, figures) => {
    const { stdout } = await bench(flags, tempFolder(), script);
    expect(stdout).toMatch(figures);
  });
});

describe('a wrong answer ends the load', () => {
  const json = (result) => JSON.stringify({ result });
  const task = (state, text) => json({ task: { status: { state }, artifacts: [{ parts: [{ text }] }] } });
  const chunk = (index, append = true) => ({
    artifactUpdate: { append, artifact: { parts: [{ text: `${index}`.padStart(20, 0) }] } },
  });
  const completed = { statusUpdate: { status: { state: 'TASK_STATE_COMPLETED' } } };
  const events = (...results) => results.map((result) => `data: ${json(result)}\n\n`).join('');

  test.each([
    ['a refusal', sendCall('a'), task('TASK_STATE_COMPLETED', 'a'), 429],
    ['an error', sendCall('a'), '{"error":{"code":-32603}}', 200],
    ['an unfinished task', sendCall('a'), task('TASK_STATE_WORKING', 'a'), 200],
    ["another request's text", sendCall('a'), task('TASK_STATE_COMPLETED', 'b'), 200],
    ['a task for a reply', replyCall('a'), task('TASK_STATE_COMPLETED', 'a'), 200],
    ["a tool's failure", toolCall('a'), json({ isError: true, content: [{ text: 'No' }] }), 200],
    ['a lost chunk', streamCall(2), events(chunk(0), completed), 200],
    ['chunks out of order', streamCall(2), events(chunk(1), chunk(0), completed), 200],
    ['a chunk that replaces the rest', streamCall(2), events(chunk(0), chunk(1, false), completed), 200],
    ['a cut stream', streamCall(2), events(chunk(0), chunk(1)), 200],
  ])('%s', async (_name, call, body, status) => {
    const mock = createServer((_, response) => response.writeHead(status).end(body)).listen(0, '127.0.0.1');
    onTestFinished(() => mock.close());
    await once(mock, 'listening');
    const server = { origin: `http://127.0.0.1:${mock.address().port}`, cpuMicros: () => 0 };
    await expect(load(server, () => call, { connections: 1, seconds: 0 })).rejects.toThrow(/^Expected /);
  });
});

describe('targets', () => {
  const rounds = (...rates) => rates.map((perSecond) => ({ perSecond }));

  test.each([
    [20, false],
    [24, true],
  ])('1.8 times the sends on Node %i meets the goal: %s', (major, isMet) => {
    const send = { tasuki: rounds(170, 180, 400), 'official-memory': rounds(100, 100, 200) };
    expect(judge({ node: { major }, results: { send } })[0]).toMatchObject({
      value: 1.8,
      low: 1.7,
      high: 2,
      isMet,
      isClose: false,
    });
  });

  test('a goal that lies among the rounds is marked as close', () => {
    const send = { tasuki: rounds(190, 210, 220), 'official-memory': rounds(100, 100, 100) };
    expect(judge({ node: { major: 20 }, results: { send } })[0]).toMatchObject({
      isMet: true,
      isClose: true,
    });
  });

  test.each([
    [1000, 500, 0.9],
    [500, 1800, 0.5],
  ])(
    'a gateway of %i µs before an upstream of %i µs is estimated at %d',
    (cpuMicros, backendCpuMicros, value) => {
      const send = { gateway: [{ cpuMicros, backendCpuMicros }], 'official-memory': [{ cpuMicros: 900 }] };
      expect(
        judge({ node: { major: 20 }, results: { send } }).find(({ name }) => name.includes('estimated')),
      ).toMatchObject({ value });
    },
  );

  test('a heap that keeps growing is a miss, and RSS that grows only at first is not', () => {
    const tasuki = Array.from({ length: 20 }, (_, i) => ({
      residentBytes: Math.min(i, 5),
      heapBytes: 20 + i,
    }));
    const verdicts = judge({ node: { major: 20 }, results: { soak: { tasuki } } });
    expect(verdicts.map(({ isMet }) => isMet)).toEqual([true, false]);
  });
});
