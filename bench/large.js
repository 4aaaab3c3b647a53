/** Large tasks and large requests: the server's peak memory, and the longest that a small call took meanwhile. It needs Linux. */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { folderWith, startPostgres } from '../test/support/postgres.js';
import { withTasuki } from './server.js';

const { values: flags } = parseArgs({
  options: {
    megabytes: { type: 'string', default: '600' },
    sends: { type: 'string', default: '50' },
    cli: { type: 'string' },
  },
});
const MB = 1_000_000;
const SEND_BYTES = 10 * 1024 * 1024;

const AGENT = `import { randomBytes } from 'node:crypto';
export default { name: 'Writer', description: 'Writes megabytes.', version: '1', async run(task) {
  for (let left = task.metadata.megabytes ?? 0; left > 0; left--)
    await task.artifact({ parts: [{ raw: randomBytes(750_000).toString('base64') }] });
} };`;

/** Gives the size of the answer and how it begins, and keeps no more of it. */
async function call(url, path, body) {
  const headers = { 'a2a-version': '1.0', 'content-type': 'application/json' };
  const sending = request(`${url}/a2a/rest/${path}`, { method: body ? 'POST' : 'GET', headers });
  if (body) sending.setHeader('content-length', Buffer.byteLength(body[0]) + body[1].length + body[2].length);
  for (const piece of body ?? []) sending.write(piece);
  const [response] = await once(sending.end(), 'response');
  let [start, bytes] = ['', 0];
  for await (const chunk of response) {
    if (bytes < 200) start += chunk.subarray(0, 200);
    bytes += chunk.length;
  }
  assert.equal(response.statusCode, 200, start);
  return { start, bytes };
}

/** Every send shares `text`, so that this process stays idle enough to time the small calls. */
function send(url, text, metadata) {
  const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text: '@' }] };
  const [before, after] = JSON.stringify({ message, metadata }).split('@');
  return call(url, 'message:send', [before, text, after]);
}

/** Each case has a new process, since the peak cannot be reset. */
function measure(store, work) {
  return withTasuki({ cli: flags.cli, agent: AGENT, config: { store, auth: 'none' } }, async (server) => {
    const url = server.origin;
    await send(url, 'warm up');
    const [atStart, cpuAtStart, startedAt] = [server.residentBytes(), server.cpuMicros(), performance.now()];
    let [isOver, longest] = [false, 0];
    const probe = async () => {
      for (; !isOver; await sleep(20)) {
        const sentAt = performance.now();
        await send(url, 'small');
        longest = Math.max(longest, performance.now() - sentAt);
      }
    };
    await Promise.all([probe(), work(url).finally(() => (isOver = true))]);
    return {
      seconds: Math.round((performance.now() - startedAt) / 100) / 10,
      'CPU, s': Math.round((server.cpuMicros() - cpuAtStart) / 100_000) / 10,
      'RSS at start, MB': Math.round(atStart / MB),
      'peak RSS, MB': Math.round(server.peakResidentBytes() / MB),
      'longest small send, ms': Math.round(longest),
    };
  });
}

async function measureStore(name, store) {
  const megabytes = Number(flags.megabytes);
  const text = Buffer.alloc(SEND_BYTES, 'x');
  let id;
  const cases = {
    [`write and return ${megabytes} MB`]: async (url) => {
      const { start, bytes } = await send(url, 'write', { megabytes });
      assert(bytes > megabytes * MB);
      [, id] = /"id":"(.*?)"/.exec(start);
    },
    [`GetTask of ${megabytes} MB`]: async (url) =>
      assert((await call(url, `tasks/${id}`)).bytes > megabytes * MB),
    [`${flags.sends} sends of 10 MiB`]: (url) =>
      Promise.all(Array.from({ length: Number(flags.sends) }, () => send(url, text))),
  };
  const rows = [];
  for (const [what, work] of Object.entries(cases))
    rows.push({ store: name, what, ...(await measure(store, work)) });
  console.table(rows);
}

// The cases share a store, so it outlives each server's own folder.
const folder = mkdtempSync(join(import.meta.dirname, '.run-'));
await measureStore('SQLite', join(folder, 'tasks.db')).finally(() => rmSync(folder, { recursive: true }));
if (folderWith('initdb')) {
  const postgres = await startPostgres();
  await measureStore('PostgreSQL', postgres.url).finally(postgres.remove);
} else console.warn('PostgreSQL is not installed, so it is left out.');
