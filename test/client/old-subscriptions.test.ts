import { once } from 'node:events';
import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { connect, textOf } from '../../src/client/index.ts';
import { collect, stateOf } from '../support/calls.ts';
import { listenOnLoopback } from '../support/servers.ts';

const ids = { taskId: 't', contextId: 'c' };
const artifactOf = (chunks) => ({ artifactId: 'a', parts: chunks.map((text) => ({ kind: 'text', text })) });

/** A 0.3 agent whose subscriptions have no snapshot. It has written `a`, and writes the rest when `finish` is called. */
async function agentWithoutSnapshots(onSubscribe = () => {}) {
  const chunks = ['a'];
  const status = { state: 'working' };
  const agent = {};
  const { url } = await listenOnLoopback(async (request, response) => {
    const { id, method } = await json(request);
    const envelope = (result) => JSON.stringify({ jsonrpc: '2.0', id, result });
    if (method === 'tasks/get')
      return response.end(
        envelope({ kind: 'task', id: 't', contextId: 'c', status, artifacts: [artifactOf(chunks)] }),
      );
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    const emit = (event) => response.write(`data: ${envelope({ ...ids, ...event })}\n\n`);
    agent.closed = once(response, 'close');
    agent.cutAsFinished = () => {
      status.state = 'completed';
      response.socket.end();
    };
    agent.finish = () => {
      for (const chunk of 'bc') {
        chunks.push(chunk);
        emit({ kind: 'artifact-update', append: true, artifact: artifactOf([chunk]) });
      }
      status.state = 'completed';
      emit({ kind: 'status-update', status, final: true });
    };
    onSubscribe(agent);
  });
  const client = await connect({
    name: 'Old',
    protocolVersion: '0.3.0',
    url,
    capabilities: { streaming: true },
  });
  return { agent, stream: client.subscribe('t') };
}

const textIn = (events) =>
  events.map(({ task, artifactUpdate }) => textOf(task?.artifacts[0] ?? artifactUpdate?.artifact)).join('');

test('a silent 0.3 subscription still starts with the task', async () => {
  const { agent, stream } = await agentWithoutSnapshots();
  const events = [];
  for await (const event of stream) if (events.push(event) === 1) agent.finish();
  expect([stateOf(events[0].task), textIn(events), stateOf(stream.task)]).toEqual([
    'WORKING',
    'abc',
    'COMPLETED',
  ]);
});

test('a 0.3 subscription that starts with a chunk gives each chunk once', async () => {
  const { stream } = await agentWithoutSnapshots((agent) => agent.finish());
  expect(textIn(await collect(stream))).toBe('abc');
});

test('a 0.3 subscription that is cut because the task has finished ends with that task', async () => {
  const { stream } = await agentWithoutSnapshots((agent) => agent.cutAsFinished());
  expect([textIn(await collect(stream)), stateOf(stream.task)]).toEqual(['a', 'COMPLETED']);
});

test('leaving a silent 0.3 subscription closes it', async () => {
  const { agent, stream } = await agentWithoutSnapshots();
  for await (const _event of stream) break;
  await expect(agent.closed).resolves.toEqual([]);
});
