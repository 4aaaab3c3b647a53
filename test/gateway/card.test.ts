import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { ClientFactory } from 'a2a-js-sdk-0.3/client';
import { expect, test } from 'vitest';
import { Concealer } from '../../src/adapters/gateway/addresses.ts';
import { connect } from '../../src/client/index.ts';
import { badAgent } from '../support/bad-agent.ts';
import { callsOn, INTERFACES, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { callsThrough, startRootGateway } from '../support/gateways.ts';
import { cardWith, listed, mockAgent, mockServer, taskIn } from '../support/mock-agent.ts';
import { metric, start, TOKENS } from '../support/servers.ts';
import { http } from '../support/wire.ts';

const cardOf = ({ url }, version = '1.0') =>
  http(`${url}/.well-known/agent-card.json`, { headers: { 'a2a-version': version || undefined } });
const portOf = (url) => new RegExp(`:${new URL(url).port}\\b`);

test('no form of the card has an address, a scheme or an interface of the upstream', async () => {
  const upstream = await badAgent();
  const gateway = await startRootGateway({ url: upstream.url });
  const extended = INTERFACES.map(async (via) => (await callsOn(gateway, via)).call('GetExtendedAgentCard'));
  const cards = [
    (await cardOf(gateway)).json,
    (await cardOf(gateway, '')).json,
    ...(await Promise.all(extended)),
  ];
  const shown = JSON.stringify([cards, (await http(`${gateway.url}/agents`)).json]);
  for (const pattern of [portOf(upstream.url), portOf(upstream.dead), /theirs/])
    expect(shown).not.toMatch(pattern);
  expect(cards[0]).toMatchObject({
    name: 'Bad',
    description: 'Lives at [upstream]',
    capabilities: { streaming: true },
  });
  expect([cards[0], cards[2]].map(({ skills }) => skills.map(({ id }) => id))).toEqual([
    ['script'],
    ['script', 'secret'],
  ]);
});

test('nor has an error, or the reason for a failure', async () => {
  const failed = () => ({
    ...taskIn('FAILED'),
    status: {
      state: 'TASK_STATE_FAILED',
      message: { messageId: 'm', role: 'ROLE_AGENT', parts: [{ text: `No luck at ${upstream.url}/x` }] },
    },
  });
  const upstream = await mockAgent({
    SendStreamingMessage: ({ response, eventsThenEnd }, earlier) =>
      earlier === 0
        ? response.writeHead(400).end(JSON.stringify({ message: `Bad for ${upstream.url}` }))
        : eventsThenEnd({ task: failed() }),
  });
  const calls = await callsThrough(upstream);
  await expect(calls.send('x')).rejects.toMatchObject({ code: -32602, message: 'Bad for [upstream]' });
  expect((await calls.task('x')).status.message.parts).toEqual([{ text: 'No luck at [upstream]' }]);
  await upstream.close();
  await expect(calls.send('x')).rejects.toMatchObject({
    message: expect.stringMatching(/^The [a-z ]*upstream agent[a-zA-Z. ]*$/),
  });
});

test.each([
  [
    'http://billing:9000',
    'The billing desk, at http://billing/docs or billing:9001',
    'The billing desk, at [upstream] or [upstream]',
  ],
  [
    'https://a.internal',
    'See A.internal. Not ba.internal or a.internal.org',
    'See [upstream]. Not ba.internal or a.internal.org',
  ],
  [
    'http://127.0.0.1:900',
    'localhost:900/x, 0.0.0.0:900 and 127.0.0.1:9000',
    '[upstream] [upstream] and 127.0.0.1:9000',
  ],
])('the address %s is found in text', (address, text, concealed) => {
  expect(new Concealer([new URL(address)]).text(text)).toBe(concealed);
});

test('the official 0.3 client, having discovered the gateway, never contacts the backend', async () => {
  const upstream = await badAgent();
  const gateway = await startRootGateway(
    { url: upstream.url, headers: { 'x-from': 'gateway' } },
    { auth: 'none' },
  );
  const client = await new ClientFactory().createFromUrl(gateway.url);
  const message = { kind: 'message', messageId: 'm', role: 'user', parts: [{ kind: 'text', text: 'tea' }] };
  const task = await client.sendMessage({ message });
  expect((await client.getTask({ id: task.id })).status.state).toBe('completed');
  expect(new Set(upstream.requests.map(({ headers }) => headers['x-from']))).toEqual(new Set(['gateway']));
});

test('a card that names another origin is followed there only if that is trusted', async () => {
  const elsewhere = await mockServer(() => ({
    jsonrpc: '2.0',
    id: 1,
    result: { task: taskIn('COMPLETED', 'there') },
  }));
  const upstream = await mockServer(({ method }) =>
    method === 'GET'
      ? cardWith([listed(`${elsewhere.url}/rpc`)], { capabilities: {} })
      : { jsonrpc: '2.0', id: 1, result: { task: taskIn('COMPLETED', 'here') } },
  );
  const answer = async (entry) =>
    (await (await callsThrough(upstream, entry)).task('x')).artifacts[0].parts[0].text;
  expect([await answer({}), await answer({ trustedOrigins: elsewhere.url })]).toEqual(['here', 'there']);
});

test('the gateway starts while the upstream is down, and its card follows the upstream', async () => {
  const fields = { name: 'First' };
  const upstream = await mockAgent(
    { SendStreamingMessage: (reply) => reply.eventsThenEnd({ task: taskIn('COMPLETED') }) },
    fields,
  );
  await upstream.close();
  const calls = await callsThrough(upstream, { cardRefreshMs: 50 });
  const up = () => metric(calls.gateway, 'tasuki_upstream_up{agent="upstream"}');
  expect([(await cardOf(calls.gateway)).headers.get('cache-control'), await up()]).toEqual(['no-store', 0]);
  await expect(calls.send('x')).rejects.toMatchObject({
    httpStatus: 503,
    message: 'The upstream agent cannot be reached',
  });

  await once(upstream.server.listen(new URL(upstream.url).port, '127.0.0.1'), 'listening');
  await expect.poll(up).toBe(1);
  expect([stateOf(await calls.task('x')), (await cardOf(calls.gateway)).json.name]).toEqual([
    'COMPLETED',
    'First',
  ]);
  fields.name = 'Second';
  await expect.poll(async () => (await cardOf(calls.gateway)).json.name).toBe('Second');
});

test("the upstream's signature is verified, and replaced by ours or dropped", async () => {
  const [theirs, ours] = [1, 2].map(() =>
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ format: 'jwk' }),
  );
  const folder = tempFolder({ 'theirs.json': JSON.stringify(theirs), 'ours.json': JSON.stringify(ours) });
  const signing = (name) => ({ signing: { keyFiles: join(folder, name) } });
  const upstream = await start(() => 'ok', signing('theirs.json'));
  const entry = (name) => ({ bearer: TOKENS.bob, trustedKeys: join(folder, name) });

  const unsigned = await callsThrough(upstream, entry('theirs.json'));
  expect([stateOf(await unsigned.task('x')), (await cardOf(unsigned.gateway)).json.signatures]).toEqual([
    'COMPLETED',
    undefined,
  ]);
  const signed = await callsThrough(upstream, entry('theirs.json'), signing('ours.json'));
  expect((await connect(signed.gateway.url, { trustedKeys: ours })).card.name).toBe('Test agent');
  const wary = await callsThrough(upstream, entry('ours.json'));
  await expect(wary.send('x')).rejects.toMatchObject({
    message: expect.stringContaining('not signed by a trusted key'),
  });
});
