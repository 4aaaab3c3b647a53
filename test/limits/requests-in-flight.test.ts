import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { text as readAll } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../src/store/open-store.ts';
import { overHttp } from '../mcp/clients.ts';
import { callsOn, gate, INTERFACES, stateOf, userMessage } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';

const KB = 1024;
const filler = (kilobytes) => 'x'.repeat(kilobytes * KB);
const limits = { requestBytesInFlight: 1024 * KB };
const HEADERS = {
  authorization: `Bearer ${TOKENS.alice}`,
  'a2a-version': '1.0',
  'content-type': 'application/json',
};
const measure = async (task) => String(task.text.length);

/** A send of `kilobytes` that stops after `first` of them, until `finish`. */
function stalledSend({ url }, kilobytes, first) {
  const body = JSON.stringify({ message: userMessage(filler(kilobytes)) });
  const headers = { ...HEADERS, 'content-length': body.length };
  const sending = request(`${url}/a2a/rest/message:send`, { method: 'POST', headers, agent: false });
  onTestFinished(() => void sending.destroy());
  sending.on('error', () => {}).write(body.slice(0, first * KB));
  const response = new Promise((resolve) => sending.once('response', resolve));
  return { response, finish: () => sending.end(body.slice(first * KB)), leave: () => sending.destroy() };
}

test('large sends on HTTP, gRPC and MCP share one budget, and small calls pass them', async () => {
  const store = await openStore(':memory:');
  const disk = gate();
  let storing = 0;
  const create = async (task) => {
    if (JSON.stringify(task.events).length > 100 * KB && ++storing) await disk.opened;
    return store.create(task);
  };
  const agent = (task) => (task.text === 'ask' ? task.ask('q', 'Sure?').then(() => 'ok') : measure(task));
  const server = await start(agent, { limits, mcp: true }, { store: { ...store, create } });
  const ways = await Promise.all(INTERFACES.slice(0, 3).map((way) => callsOn(server, way)));
  const mcp = await overHttp(server);
  const [tool] = await mcp.toolNames();

  const sends = [1, 2, 3].flatMap(() => [
    ...ways.map(async (calls) => (await calls.task(filler(400))).artifacts[0].parts[0].text),
    mcp.call(tool, { message: filler(400) }).then(({ structuredContent }) => structuredContent.text),
  ]);
  await expect.poll(() => storing).toBe(2);
  for (const calls of ways) {
    const [one, other] = [await calls.task('ask'), await calls.task('ask')];
    expect(stateOf(await calls.task('yes', { taskId: one.id }))).toBe('COMPLETED');
    expect(stateOf(await calls.cancel(other.id))).toBe('CANCELED');
  }
  expect(storing).toBe(2);
  disk.open();
  expect(await Promise.all(sends)).toEqual(Array(12).fill(String(400 * KB)));
});

test('requests larger than the budget go one at a time, though their tasks wait for each other', async () => {
  const all = gate();
  let running = 0;
  const server = await start(
    async () => {
      if (++running === 3) all.open();
      await all.opened;
    },
    { limits },
  );
  const calls = await callsOn(server, INTERFACES[0]);
  const tasks = await Promise.all([1, 2, 3].map(() => calls.task(filler(1500))));
  expect(tasks.map(stateOf)).toEqual(Array(3).fill('COMPLETED'));
});

test('uploads that stall or leave block nobody, and can still finish', async () => {
  const server = await start(measure, { limits });
  const stalled = [1, 2, 3, 4].map(() => stalledSend(server, 900, 100));
  await sleep(50);
  stalled.pop().leave();
  const calls = await callsOn(server, INTERFACES[2]);
  expect(stateOf(await calls.task(filler(1000)))).toBe('COMPLETED');
  for (const { finish } of stalled) finish();
  for (const { response } of stalled) expect((await response).statusCode).toBe(200);
});

test('an upload that stalls with too much in memory is refused once another waits', async () => {
  const server = await start(measure, { limits });
  const { response } = stalledSend(server, 900, 800);
  await sleep(200);
  const calls = await callsOn(server, INTERFACES[0]);
  expect(stateOf(await calls.task(filler(900)))).toBe('COMPLETED');
  const refusal = await response;
  expect([refusal.statusCode, refusal.headers['retry-after']]).toEqual([429, '1']);
  expect(await readAll(refusal)).toContain('stalled while others were waiting');
});

test.each(['transfer-encoding: chunked', `content-length: ${8000 * KB}`])(
  'a request that is too large, with %s, is told that the connection closes, and is not reset',
  async (framing) => {
    const { url } = await start(measure, { limits: { requestBytes: 100 * KB } });
    const { hostname, port, host } = new URL(url);
    const socket = connect(Number(port), hostname);
    const headers = Object.entries({ host, ...HEADERS }).map(([name, value]) => `${name}: ${value}\r\n`);
    socket.write(`POST /a2a/rest/message:send HTTP/1.1\r\n${headers.join('')}${framing}\r\n\r\n`);
    const isChunked = framing.includes('chunked');
    // Many clients read nothing until they have sent everything.
    for (let count = 0; count < 8; count++) {
      const chunk = isChunked ? `${(1000 * KB).toString(16)}\r\n${filler(1000)}\r\n` : filler(1000);
      if (!socket.write(chunk)) await once(socket, 'drain');
      await sleep(100);
    }
    if (isChunked) socket.write('0\r\n\r\n');
    expect(await readAll(socket)).toMatch(/^HTTP\/1.1 413 .*connection: close.*limit of 102400 bytes/s);
  },
);
