import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { Pool } from 'undici';
import { quantile } from './statistics.js';

async function post(pool, contender, method, text) {
  const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }] };
  const { body } = await pool.request({
    method: 'POST',
    path: new URL(contender.url).pathname,
    headers: { ...contender.headers, 'content-type': 'application/json', 'a2a-version': '1.0' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params: { message } }),
  });
  return body.text();
}

/** Blocking sends of 100 bytes for `seconds`. Every answer must be a completed task that echoes its message. */
export async function sends(contender, { connections, seconds }) {
  const pool = new Pool(new URL(contender.url).origin, { connections });
  const text = 'a'.repeat(100);
  const latencies = [];
  const before = await contender.usage();
  const start = performance.now();
  const sendInTurn = async () => {
    for (let sentAt = start; sentAt - start < seconds * 1000; sentAt = performance.now()) {
      const answer = await post(pool, contender, 'SendMessage', text);
      latencies.push(performance.now() - sentAt);
      const task = JSON.parse(answer).result?.task;
      assert(
        task?.status.state === 'TASK_STATE_COMPLETED' && task.artifacts[0].parts[0].text === text,
        answer,
      );
    }
  };
  await Promise.all(Array.from({ length: connections }, sendInTurn));
  const elapsed = (performance.now() - start) / 1000;
  const after = await contender.usage();
  await pool.close();
  return {
    perSecond: latencies.length / elapsed,
    cpuMicros: (after.cpuMicros - before.cpuMicros) / latencies.length,
    p50: quantile(latencies, 0.5),
    p99: quantile(latencies, 0.99),
  };
}

/** The milliseconds until one artifact has been streamed in `count` chunks of 20 bytes. */
export async function chunks(contender, count) {
  const pool = new Pool(new URL(contender.url).origin, { connections: 1, bodyTimeout: 0 });
  const start = performance.now();
  const stream = await post(pool, contender, 'SendStreamingMessage', `chunks ${count}`);
  const ms = performance.now() - start;
  await pool.close();
  const events = [...stream.matchAll(/^data: (.*)$/gm)].map(([, json]) => JSON.parse(json).result);
  const text = events.map((event) => event.artifactUpdate?.artifact.parts[0].text ?? '').join('');
  assert.equal(text.length, count * 20);
  assert.equal(events.at(-1).statusUpdate.status.state, 'TASK_STATE_COMPLETED');
  return { ms };
}
