import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect, textOf } from '../../src/client/index.ts';
import { generateSigningKey } from '../../src/protocol/signing/sign-card.ts';
import { resultsOf } from '../check/subjects.ts';
import { tempFolder } from '../support/folders.ts';
import { startRootGateway } from '../support/gateways.ts';
import { cardWith, listed, mockServer } from '../support/mock-agent.ts';
import { tasuki } from '../support/processes.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';
import { http } from '../support/wire.ts';

const [CARD, OLD_CARD] = ['/.well-known/agent-card.json', '/.well-known/agent.json'];
const REPLY = {
  jsonrpc: '2.0',
  id: 1,
  result: { message: { messageId: 'm', role: 'ROLE_AGENT', parts: [{ text: 'Hi' }] } },
};

/** Serves a card at one path, and answers every other GET by `otherwise`. */
async function site(cardPath, otherwise, rpcPath = '/desk', fields = {}) {
  const server = await mockServer(({ method, path }, response) => {
    if (method === 'POST') return REPLY;
    return path === cardPath ? cardWith([listed(server.url + rpcPath)], fields) : otherwise(response);
  });
  return server;
}

const refusing = (status) => (response) => response.writeHead(status).end();
const homePage = (response) => response.setHeader('content-type', 'text/html').end('<html>');

test.each([refusing(401), refusing(403), homePage, () => ({ status: 'ok' })])(
  'discovery goes on past an obstacle (%#), and names it if there is no card',
  async (otherwise) => {
    const [old, atOrigin, none] = await Promise.all(
      [OLD_CARD, CARD, '/none'].map((path) => site(path, otherwise)),
    );
    expect((await connect(old.url)).cardUrl).toBe(old.url + OLD_CARD);
    expect((await connect(`${atOrigin.url}/desk`)).cardUrl).toBe(atOrigin.url + CARD);
    await expect(connect(none.url)).rejects.toThrow(
      /HTTP status 40[13]|agent-card.json serves is not usable JSON/,
    );
  },
);

test("the origin's agent does not stand in for one whose card needs credentials", async () => {
  const { url } = await site(CARD, refusing(401), '/rpc');
  await expect(connect(`${url}/agents/billing`)).rejects.toMatchObject({ reason: 'UNAUTHENTICATED' });
});

test("the command line and the gateway say when they use the origin's card for another path", async () => {
  const { url } = await site(CARD, refusing(404));
  const notice = `There is no card under ${url}/agents/biling, so this is the agent "Mock", from ${url}${CARD}`;
  const [mistyped, right] = await Promise.all(
    ['/agents/biling', '/desk'].map((path) => tasuki(['send', url + path, 'go'])),
  );
  expect([mistyped.stdout, mistyped.stderr, right.stderr]).toEqual(['Hi\n', `${notice}\n`, '']);
  const { logs } = await startRootGateway({ url: `${url}/agents/biling` });
  await expect.poll(() => logs.map(({ msg }) => msg)).toContain(notice);
});

test('a flawed card serves the client, and fails the checker', async () => {
  const { url } = await site(CARD, refusing(404), '/desk', {
    capabilities: ['streaming'],
    skills: [{ name: 'Book' }],
  });
  const client = await connect(url);
  expect(textOf((await client.send('go')).message)).toBe('Hi');
  const results = await resultsOf(url, { only: ['card-*'], readOnly: true });
  const failures = Object.values(results).filter(({ verdict }) => verdict === 'fail');
  expect(failures.map(({ detail }) => detail).join()).toMatch(
    /capabilities.*skills\[0\]\.id|skills\[0\]\.id.*capabilities/s,
  );
});

const bindingsOn = ({ json }) => [
  ...new Set(json.supportedInterfaces.map(({ protocolBinding }) => protocolBinding)),
];

test('a card can be narrowed to one binding, by its query or its path', async () => {
  const { url } = await start(() => 'Done', { tenants: ['north'] });
  const paths = [
    CARD,
    `${CARD}?binding=JSONRPC`,
    `${CARD}?binding=HTTP+JSON`,
    `/a2a/jsonrpc${CARD}`,
    `/tenants/north/a2a/blocking${CARD}`,
  ];
  const cards = await Promise.all(paths.map((path) => http(url + path)));
  expect(cards.map(bindingsOn)).toEqual([
    ['JSONRPC', 'HTTP+JSON', 'GRPC'],
    ['JSONRPC'],
    ['HTTP+JSON'],
    ['JSONRPC'],
    ['JSONRPC'],
  ]);
  expect(cards.map(({ json }) => json.capabilities.streaming)).toEqual([true, true, true, true, false]);
  const hybrid = await (await fetch(`${url}${CARD}?binding=JSONRPC`)).json();
  expect(hybrid.additionalInterfaces).toEqual([{ url: `${url}/a2a/jsonrpc`, transport: 'JSONRPC' }]);
  expect((await http(`${url}${CARD}?binding=SOAP`)).status).toBe(400);
});

test("an old client finds agent.json, and may post to the agent's own URL with credentials", async () => {
  const desk = agentWith({ name: 'Desk', run: () => 'From the desk' });
  const { url } = await start(() => 'From the root', { agents: { desk: { agent: desk } } });
  const post = (path, headers) =>
    fetch(url + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...headers },
      body: JSON.stringify({
        jsonrpc: '2.0',
        id: 1,
        method: 'message/send',
        params: { message: { messageId: path, role: 'user', parts: [{ kind: 'text', text: 'go' }] } },
      }),
    });
  const answerAt = async (path) =>
    textOf(
      (await (await post(path, { authorization: `Bearer ${TOKENS.alice}` })).json()).result.artifacts[0],
    );
  expect(await Promise.all(['/', '/agents/desk', '/agents/desk/'].map(answerAt))).toEqual([
    'From the root',
    'From the desk',
    'From the desk',
  ]);
  expect([(await post('/')).status, (await post('/agents/dsk')).status]).toEqual([401, 404]);
  expect((await (await fetch(`${url}/agents/desk${OLD_CARD}`)).json()).name).toBe('Desk');
  expect((await fetch(`${url}/agents/dsk${OLD_CARD}`)).status).toBe(404);
});

test('with extendedCard, the extended card replaces the public one, and is verified like it', async () => {
  const folder = tempFolder({ 'key.json': JSON.stringify(await generateSigningKey('ES256')) });
  const extendedSkills = [{ id: 'audit', name: 'Audit', description: 'Looks closely.', tags: ['audit'] }];
  const { url } = await start(
    { run: () => 'Done', extendedSkills },
    { signing: { keyFiles: [join(folder, 'key.json')] } },
  );
  const options = { bearer: TOKENS.alice, trustedKeys: `${url}/.well-known/jwks.json` };
  const [plain, extended] = [
    await connect(url, options),
    await connect(url, { ...options, extendedCard: true }),
  ];
  expect([plain, extended].map(({ card }) => card.skills.some(({ id }) => id === 'audit'))).toEqual([
    false,
    true,
  ]);
  expect(extended.signature.kid).toBe(plain.signature.kid);
});
