import { describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { collect } from '../support/calls.ts';
import { cardWith, listed, mockServer, taskIn } from '../support/mock-agent.ts';
import { closedUrl } from '../support/servers.ts';

const CARD = '/.well-known/agent-card.json';
const notFound = (response) => response.writeHead(404).end('<html>');

describe('finding the card', () => {
  test.each([
    ['/shop', `/shop${CARD}`],
    ['/shop/', `/shop${CARD}`],
    ['/shop/rpc', CARD],
    ['/cards/shop.json', '/cards/shop.json'],
    ['/cards/shop', '/cards/shop'],
    ['', '/.well-known/agent.json'],
  ])('from %j it finds %s, and says so', async (given, served) => {
    const { url } = await mockServer(({ path }, response) =>
      path === served ? cardWith([listed('/rpc')]) : notFound(response),
    );
    expect((await connect(url + given, { cardCache: false })).cardUrl).toBe(url + served);
  });

  test('each failure has its own reason', async () => {
    const { url } = await mockServer(({ path }, response) =>
      path === '/bad.json' ? { name: 5 } : notFound(response),
    );
    await expect(connect(url)).rejects.toMatchObject({
      reason: 'CARD_NOT_FOUND',
      message: expect.stringContaining(url + CARD),
    });
    await expect(connect(`${url}/bad.json`)).rejects.toMatchObject({ reason: 'INVALID_AGENT_RESPONSE' });
    await expect(connect(await closedUrl())).rejects.toMatchObject({ reason: 'UNREACHABLE' });
    await expect(connect('localhost:4100')).rejects.toThrow('begins with http://');
  });

  test.each([
    ['max-age=60', [undefined]],
    ['no-cache', [undefined, '"v1"']],
    ['no-store, max-age=60', [undefined, undefined]],
  ])('Cache-Control: %s is obeyed, for each set of credentials', async (directives, conditions) => {
    const { url, requests } = await mockServer(({ headers }, response) => {
      response.setHeader('cache-control', directives).setHeader('etag', '"v1"');
      return headers['if-none-match'] ? response.writeHead(304).end() : cardWith([listed('/rpc')]);
    });
    for (const bearer of ['a', 'a', 'b'])
      expect((await connect(url, { bearer: directives[3] + bearer })).card.name).toBe('Mock');
    expect(requests.map(({ headers }) => headers['if-none-match'])).toEqual([...conditions, undefined]);
  });
});

describe('choosing an interface', () => {
  test('it skips what it cannot speak, and carries the tenant and the version', async () => {
    const { url, requests } = await mockServer(() => taskIn('WORKING'));
    const agent = await connect(
      cardWith([
        listed(url, 'SMOKE'),
        listed(url, 'JSONRPC', { protocolVersion: '7.0' }),
        listed(url, 'HTTP+JSON', { tenant: 'north' }),
      ]),
    );
    await agent.getTask('a/b', { historyLength: 0 });
    expect(requests).toMatchObject([
      { path: '/north/tasks/a%2Fb?historyLength=0', headers: { 'a2a-version': '1.0' } },
    ]);
  });

  test('it moves on from an interface that is down or missing, and stays with the one that works', async () => {
    const { url, requests } = await mockServer(({ path }, response) =>
      path === '/gone' ? notFound(response) : { task: taskIn('COMPLETED') },
    );
    const agent = await connect(
      cardWith([listed(await closedUrl()), listed(`${url}/gone`), listed(url, 'HTTP+JSON')]),
    );
    await agent.send('one');
    await agent.send('two');
    expect(requests.map(({ path }) => path)).toEqual(['/gone', '/message:send', '/message:send']);
    expect(agent.interface.protocolBinding).toBe('HTTP+JSON');
  });

  test.each([
    ['a cut connection', (response) => response.destroy()],
    ['a gateway error', (response) => response.writeHead(502).end()],
  ])('after %s a send goes to no other interface', async (_what, fail) => {
    const { url, requests } = await mockServer((_request, response) => fail(response));
    await expect(
      (await connect(cardWith([listed(url), listed(url, 'HTTP+JSON')]))).send('go'),
    ).rejects.toThrow();
    expect(requests).toHaveLength(1);
  });

  test('subscribe tries GET after POST is refused', async () => {
    const { url, requests } = await mockServer(({ method }, response) =>
      method === 'POST' ? response.writeHead(405).end() : { task: taskIn('COMPLETED') },
    );
    await collect((await connect(cardWith([listed(url, 'HTTP+JSON')]))).subscribe('t'));
    expect(requests.map(({ method }) => method)).toEqual(['POST', 'GET']);
  });
});

describe('credentials', () => {
  const credentials = { bearer: 'secret-1', apiKey: 'secret-2', headers: { 'X-Team': 'secret-3' } };
  const secretsSeen = ({ requests }) => [...new Set(JSON.stringify(requests).match(/secret-\d/g))].sort();

  test('another origin that the card names gets them only if it is trusted', async () => {
    const other = await mockServer(() => taskIn('WORKING'));
    const { url } = await mockServer(() => cardWith([listed(other.url, 'HTTP+JSON')]));
    await expect(connect(url, credentials)).rejects.toMatchObject({
      reason: 'UNTRUSTED_ORIGIN',
      message: expect.stringContaining(other.url),
    });
    await (await connect(url)).getTask('t');
    expect(secretsSeen(other)).toEqual([]);
    await (await connect(url, { ...credentials, trustedOrigins: [other.url] })).getTask('t');
    expect(secretsSeen(other)).toEqual(['secret-1', 'secret-2', 'secret-3']);
  });

  test.each([[undefined], [fetch]])(
    'a redirect takes none to another origin (fetch: %s)',
    async (fetcher) => {
      const other = await mockServer(({ path }) =>
        path === CARD ? cardWith([listed(url, 'HTTP+JSON')]) : taskIn('WORKING'),
      );
      const { url } = await mockServer(({ path }, response) =>
        response.writeHead(307, { location: other.url + path }).end(),
      );
      await (await connect(url, { ...credentials, fetch: fetcher })).cancelTask('t');
      expect([other.requests.map(({ method }) => method), secretsSeen(other)]).toEqual([['GET', 'POST'], []]);
    },
  );

  test.each([
    ['header', { headers: { 'x-key': 'k' } }],
    ['query', { path: '/tasks/t?X-Key=k' }],
    ['cookie', { headers: { cookie: 'X-Key=k' } }],
  ])('an API key goes in the %s that the card names', async (location, expected) => {
    const { url, requests } = await mockServer(() => taskIn('WORKING'));
    const securitySchemes = { key: { apiKeySecurityScheme: { location, name: 'X-Key' } } };
    await (await connect(cardWith([listed(url, 'HTTP+JSON')], { securitySchemes }), { apiKey: 'k' })).getTask(
      't',
    );
    expect(requests).toMatchObject([expected]);
  });

  test('a token that no header can hold is refused without being shown', async () => {
    await expect(connect(await closedUrl(), { bearer: 'secret\r\nX: y' })).rejects.toThrow(
      /^bearer must be printable ASCII on one line$/,
    );
  });
});
