import { once } from 'node:events';
import { request } from 'node:http';
import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { gate, outline, userMessage } from '../support/calls.ts';
import { cardWith, listed } from '../support/mock-agent.ts';
import { listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { eventsIn, rest, rpc } from '../support/wire.ts';

const story = (midway) => async (task) => {
  await task.progress('One');
  await midway;
  await task.progress('Two');
  await task.stream('story', ['a', 'b']);
};

test('Last-Event-ID gives exactly the events that followed, even after the end', async () => {
  const server = await start(story());
  const { text } = await rest(server, '/message:stream', { body: { message: userMessage('go') } });
  const [events, ids] = [eventsIn(text), [...text.matchAll(/^id: (.*)$/gm)].map(([, id]) => id)];
  const { id } = events[0].task;
  expect(ids).toEqual(['1', '2', '3', '4', '5', '6', '7']);
  for (const [index, lastId] of ids.slice(0, -1).entries()) {
    const headers = { 'last-event-id': lastId };
    expect(eventsIn((await rest(server, `/tasks/${id}:subscribe`, { headers })).text)).toEqual(
      events.slice(index + 1),
    );
    expect(
      eventsIn((await rpc(server, 'SubscribeToTask', { id }, headers)).text).map(({ result }) => result),
    ).toEqual(events.slice(index + 1));
  }
  for (const lastId of ['7', '99', 'junk']) {
    expect((await rpc(server, 'SubscribeToTask', { id }, { 'last-event-id': lastId })).json.error.code).toBe(
      -32004,
    );
  }
  expect(
    (
      await rest(server, `/tasks/${id}:subscribe`, {
        headers: { 'last-event-id': '1', authorization: `Bearer ${TOKENS.bob}` },
      })
    ).status,
  ).toBe(404);
});

test('across a cut, the client misses not even a progress note', async () => {
  const { opened, open } = gate();
  const server = await start(story(opened));
  const proxy = await listenOnLoopback(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const [answer] = await once(
      incoming.pipe(request(server.url + incoming.url, { method, headers })),
      'response',
    );
    answer.on('error', () => {}).pipe(outgoing.writeHead(answer.statusCode, answer.headers));
  });
  const agent = await connect(cardWith([listed(`${proxy.url}/a2a/jsonrpc`)]), { bearer: TOKENS.alice });
  const seen = [];
  for await (const event of agent.stream('go')) {
    if (seen.push(event) !== 3) continue;
    proxy.server.closeAllConnections();
    open();
  }
  expect(outline(seen)).toEqual([
    'task SUBMITTED',
    'WORKING',
    'WORKING One',
    'WORKING Two',
    'artifact a',
    'append b',
    'COMPLETED',
  ]);
});
