import { once } from 'node:events';
import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { followText, textOf } from '../../src/client/index.ts';
import { callsOn, collect, forever, gate, stateOf, userMessage } from '../support/calls.ts';
import { listenOnLoopback, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { audio, cardThrough, cuttingProxy, listener, resultOf } from './live-support.ts';
import { BINDINGS, clientOf, HEADERS, numbered, preview, readUntil, SETUPS, tripPlanner } from './support.ts';

describe.each(SETUPS)('over $binding on $name', (setup) => {
  test('a caller corrects an agent in mid-answer, on one call, and another subscriber hears of it', async () => {
    const { client, calls, server } = await preview(async (task) => {
      const correction = task.receive('correction');
      async function* answer() {
        yield 'Kyoto is';
        yield ` no, ${(await correction).text}`;
      }
      return task.stream('answer', answer());
    }, setup);
    const live = client.live();
    await live.send('Describe Kyoto');
    const events = live[Symbol.asyncIterator]();
    const before = await readUntil(events, (event) => event.artifactUpdate);
    const others = calls.subscribe(live.task.id);
    await others.next();
    await live.send('Osaka');
    const after = await readUntil(events, () => false);
    expect(numbered([...before, ...after])).toEqual([
      '1 task',
      '2 WORKING',
      '3 chunk Kyoto is',
      '4 said Osaka',
      '5 chunk  no, Osaka',
      '6 COMPLETED',
    ]);
    expect(await collect(others)).toEqual(after);
    expect(live.task).toEqual(await calls.get(live.task.id));
    await expect
      .poll(() => server.logs.filter((line) => line['a2a.method'] === 'SendLiveMessage').length)
      .toBe(1);
    await expect(live.send('More')).rejects.toThrow('takes no more input');
  });

  test('cut connections to two replicas lose no input, repeat none and keep their order', async () => {
    const store = await setup.create();
    const options = { store, deduplicate: false, leaseMs: 1000 };
    const servers = [
      (await preview(listener, {}, options)).server,
      (await preview(listener, {}, options)).server,
    ];
    const proxy = await cuttingProxy(servers);
    const live = (await clientOf(proxy.card, setup.binding)).live();
    const numbers = Array.from({ length: 24 }, (_, number) => String(number));
    const sent = [live.send('Listen')];
    for (const number of numbers) {
      sent.push(number % 3 ? live.send(number) : live.sendChunk(audio(number)));
      if (number % 6 === 5) await sent.at(-3).then(proxy.cut);
    }
    await Promise.all([...sent, live.send('end')]);
    const generations = numbered(await collect(live)).map((line) => Number.parseInt(line, 10));
    expect(resultOf(live.task)).toBe(numbers.map((number) => (number % 3 ? number : `mic:${number}`)).join());
    expect(generations).toEqual(generations.map((_, index) => index + 1));
    expect(proxy.connections()).toBeGreaterThan(2);
  });
});

test.each(STORES)(
  "on $name, a caller's artifact outlasts a restart, and is neither output nor history",
  async ({ create }) => {
    const store = await create();
    const first = await preview({ run: listener, resumable: true }, {}, { store });
    const live = first.client.live();
    await Promise.all([
      live.send('Listen'),
      live.sendChunk(audio('a')),
      live.sendChunk(audio('b'), { lastChunk: true }),
    ]);
    for await (const _event of live) break;
    await first.server.close();

    const { client, server } = await preview({ run: listener, resumable: true }, {}, { store });
    const again = client.live({ taskId: live.task.id });
    await again.send('end');
    expect((await collect(followText(again))).map(({ delta }) => delta)).toEqual(['mic:a,mic:b.']);
    expect(again.task.artifacts).toMatchObject([
      {
        artifactId: 'mic',
        role: 'ROLE_USER',
        parts: [{ text: 'a' }, { text: 'b' }],
        startGeneration: '3',
        endGeneration: '4',
      },
      { name: 'result' },
    ]);
    const plain = await (await callsOn(server, { binding: 'JSONRPC', version: '1.0' })).get(live.task.id);
    expect([plain.artifacts.length, plain.history.map(textOf)]).toEqual([1, ['Listen', 'end']]);
  },
);

test('a message answers a question only if the program has read that question', async () => {
  const { client, calls } = await preview(async (task) => {
    const { text } = await task.ask('pay', 'Pay?');
    return `${text} after ${(await task.inbox('news')).map((one) => one.text)}`;
  });
  const live = client.live();
  await live.send('Buy');
  const events = live[Symbol.asyncIterator]();
  await events.next();
  await expect.poll(async () => stateOf(await calls.get(live.task.id))).toBe('INPUT_REQUIRED');
  await live.send('yes, the blue one');
  await readUntil(events, (event) => event.statusUpdate?.status.message);
  await live.send('no');
  await readUntil(events, () => false);
  expect(resultOf(live.task)).toBe('no after yes, the blue one');
});

test.each(BINDINGS)(
  'over %s, an input that is refused rejects with its cause, and the session goes on',
  async (binding) => {
    const rules = [
      { allow: 'true' },
      { deny: 'method in ["SendMessage", "SendStreamingMessage"] && has(metadata.amount)' },
    ];
    const { client, server } = await preview(listener, { binding }, { rules });
    const live = client.live();
    await live.send('Listen');
    const refusals = [
      [{ parts: [{ text: 'Pay' }], metadata: { amount: 5000 } }, 'PERMISSION_DENIED'],
      [[{ raw: 'AA==', mediaType: 'image/png' }], 'CONTENT_TYPE_NOT_SUPPORTED'],
      ['x'.repeat(1024 * 1024), 'REQUEST_TOO_LARGE'],
      [{ parts: [] }, 'INVALID_PARAMS'],
    ];
    for (const [input, reason] of refusals) {
      await live.send('ok');
      await expect(live.send(input)).rejects.toMatchObject({ reason });
    }
    await live.send('end');
    await collect(live);
    expect(resultOf(live.task)).toBe('ok,ok,ok,ok');

    const others = (await clientOf(server, binding, { bearer: TOKENS.bob })).live({ taskId: live.task.id });
    await expect(others.send('Mine')).rejects.toMatchObject({ reason: 'TASK_NOT_FOUND' });
    await expect(collect(others)).rejects.toMatchObject({ reason: 'TASK_NOT_FOUND' });
  },
);

test('credentials are checked for each input, and the client gets new ones', async () => {
  let valid = 'first';
  const verify = ({ header }) =>
    header('authorization') === `Bearer ${valid}` ? { id: 'alice' } : undefined;
  const { server } = await preview(listener, {}, { auth: { custom: { verify } } });
  const live = (await clientOf(server, 'GRPC', { bearer: () => valid })).live();
  await live.send('Listen');
  valid = 'second';
  await Promise.all([live.send('late'), live.send('end'), collect(live)]);
  expect([
    resultOf(live.task),
    server.logs.filter(({ outcome }) => outcome === 'UNAUTHENTICATED').length,
  ]).toEqual(['late', 1]);
});

test("a session works through a proxy that waits for a request's whole body", async () => {
  const { server } = await preview(listener);
  const proxy = await listenOnLoopback(async (incoming, response) => {
    const body = await buffer(incoming);
    const { method, url, headers } = incoming;
    const onward = request(server.url + url, { method, headers }, (answer) =>
      answer.on('error', () => {}).pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    response.once('close', () => onward.destroy());
    onward.on('error', () => {}).end(body);
  });
  const live = (await clientOf(await cardThrough(server, new URL(proxy.url).port))).live();
  for (const input of ['Listen', 'a', 'b']) await live.send(input);
  await Promise.all([live.sendChunk(audio('c')), live.send('end'), collect(live)]);
  expect(resultOf(live.task)).toBe('a,b,mic:c');
});

test('an input that the task has already is acknowledged, and a direct reply ends the session', async () => {
  const { client } = await preview({
    run: listener,
    reply: ({ text }) => (text === 'Hello' ? 'Hi' : undefined),
  });
  const live = client.live();
  await live.send('Listen');
  for (const _time of [1, 2]) await live.send('once', { messageId: 'same' });
  await Promise.all([live.send('end'), collect(live)]);
  expect(resultOf(live.task)).toBe('once');

  const greeting = client.live();
  await greeting.send('Hello');
  expect(await collect(greeting)).toMatchObject([{ message: { parts: [{ text: 'Hi' }] } }]);
});

describe('POST /live', () => {
  const frame = (content, fields) => ({ message: userMessage(content, fields) });
  const post = async ({ url }, body, headers) =>
    (
      await fetch(`${url}/a2a/rest/live`, { method: 'POST', headers: { ...HEADERS, ...headers }, body })
    ).text();
  const eventsIn = (body) => [...body.matchAll(/^data: (.*)/gm)].map(([, json]) => JSON.parse(json));
  const frames = () => ['Listen', 'a "}" \\', 'end'].map((content) => frame(content));

  test.each([
    [
      'lines',
      () =>
        frames()
          .map((one) => `${JSON.stringify(one)}\r\n`)
          .join(''),
    ],
    ['an indented list', () => JSON.stringify(frames(), null, 2)],
  ])('takes its inputs as %s', async (_form, body) => {
    const { server } = await preview(listener);
    expect(numbered(eventsIn(await post(server, body()))).at(-2)).toBe('5 chunk a "}" \\');
  });

  test('ends at a question once the inputs have ended, and at a bad input with its error', async () => {
    const { server } = await preview(tripPlanner);
    const asked = eventsIn(await post(server, JSON.stringify(frame('Plan'))));
    expect(numbered(asked).at(-1)).toBe('6 INPUT_REQUIRED Which day?');
    const taskId = asked[0].task.id;
    const note = () => JSON.stringify(frame('Note', { taskId, metadata: { inReplyTo: false } }));
    for (const [bad, cause] of [
      [JSON.stringify(frame('Go', { taskId: 'other' })), "taskId: is not the stream's task"],
      ['{"message": ', 'Invalid JSON'],
      ['nonsense', 'Invalid JSON'],
      ['{}', 'exactly one of message, artifactUpdate'],
    ])
      expect(eventsIn(await post(server, note() + bad)).at(-1).error.message).toContain(cause);
    expect(await post(server, JSON.stringify({ artifactUpdate: { artifact: audio('a') } }))).toContain(
      'only a message can start a task',
    );
    expect(await post(server, note(), { 'content-type': 'text/plain' })).toContain(
      'CONTENT_TYPE_NOT_SUPPORTED',
    );
  });

  test('is not read faster than its inputs are stored', async () => {
    const { server } = await preview(forever);
    const { store } = server.services;
    const [append, held] = [store.append.bind(store), gate()];
    store.append = (write) => held.opened.then(() => append(write));
    const outgoing = request(`${server.url}/a2a/rest/live`, { method: 'POST', headers: HEADERS });
    let written = 0;
    const drains = () => Promise.race([once(outgoing, 'drain'), sleep(300)]);
    while (written < 100 && (outgoing.write(JSON.stringify(frame('x'.repeat(500_000)))) || (await drains())))
      written++;
    expect(written).toBeLessThan(50);
    held.open();
    await once(outgoing, 'drain');
    outgoing.on('error', () => {}).destroy();
  });
});
