import { expect, test } from 'vitest';
import { cardWith, listed, mockAgent, mockServer, statusUpdate, taskIn } from '../support/mock-agent.ts';
import { tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { OLD, overStdio, textIn } from './clients.ts';

const hostOf = ({ url }) => new URL(url).host;

test('an agent that is down or silent at the start leaves the others working, and works once it is back', async () => {
  const good = await start((task) => task.text, { auth: 'none' });
  let isUp = false;
  const late = await mockServer((_request, response) =>
    isUp ? cardWith([listed(`${good.url}/a2a/jsonrpc`)]) : response.writeHead(503).end(),
  );
  const silent = await mockServer(() => undefined);
  const { tools, call } = await overStdio([late.url, silent.url, good.url], { revision: OLD });
  const [{ name, description }] = await tools();
  expect(description).toContain('could not be read');
  expect((await call('ask_test_agent', { message: 'one' })).structuredContent.text).toBe('one');
  expect((await call(name, { message: 'two' })).isError).toBe(true);
  isUp = true;
  expect((await call(name, { message: 'two' })).structuredContent.text).toBe('two');
});

test('discovery stays on the allowed hosts, and sends no credentials', async () => {
  const given = await start((task) => task.caller.id);
  const outside = await mockServer(() => ({}));
  const inside = await mockServer(({ path, body }, response) => {
    if (path === '/moved.json' || path === '/moving')
      return response.writeHead(307, { location: `${outside.url}/card.json` }).end();
    if (path === '/outward.json') return cardWith([listed(outside.url)]);
    if (path === '/moving.json') return cardWith([listed(`${inside.url}/moving`)]);
    if (!body) return cardWith([listed(outside.url), listed(inside.url)], { capabilities: {} });
    const task = taskIn('COMPLETED', 'Found');
    return { jsonrpc: '2.0', id: body.id, result: body.method === 'GetTask' ? task : { task } };
  });
  const credentials = ['--bearer', TOKENS.alice, '-H', 'X-Secret: 1', '--trusted-origin', inside.url];
  const { call } = await overStdio([given.url, ...credentials, '--allow-host', hostOf(inside)]);

  expect((await call('ask_test_agent', { message: 'x' })).structuredContent.text).toBe('alice');
  expect(textIn(await call('discover_agent', { url: inside.url }))).toContain('"Mock"');
  const { handle } = (await call('message_agent', { url: inside.url, message: 'x' })).structuredContent;
  expect((await call('get_task', { handle })).structuredContent.text).toBe('Found');

  for (const [name, input] of [
    ['discover_agent', { url: outside.url }],
    ['discover_agent', { url: `${inside.url}/moved.json` }],
    ['discover_agent', { url: `${inside.url}/outward.json` }],
    ['message_agent', { url: `${inside.url}/moving.json`, message: 'x' }],
    ['get_task', { handle: `${outside.url}/#t` }],
  ]) {
    expect(textIn(await call(name, input))).toContain('not on an allowed host');
  }
  expect(outside.requests).toEqual([]);
  expect(inside.requests.filter(({ headers }) => headers.authorization || headers['x-secret'])).toEqual([]);
});

test('a call that is canceled before the agent has named its task still cancels it', async () => {
  const openings = [];
  const agent = await mockAgent({
    SendStreamingMessage: (reply) => openings.push(reply),
    CancelTask: (reply) => reply.result(taskIn('CANCELED')),
  });
  const { call, tools } = await overStdio([agent.url], { revision: OLD });
  const controller = new AbortController();
  const calling = call('ask_mock', { message: 'x' }, { signal: controller.signal });
  await expect.poll(() => openings).toHaveLength(1);
  controller.abort();
  await expect(calling).rejects.toThrow();
  await tools();
  await openings[0].events({ task: taskIn('WORKING') });
  await expect.poll(() => agent.calls).toEqual(['SendStreamingMessage', 'CancelTask']);
});

test('a snapshot from before the answer is not taken for a new question', async () => {
  const agent = await mockAgent({
    SendStreamingMessage: (reply, earlier) =>
      reply.events({ task: taskIn('INPUT_REQUIRED') }, ...(earlier > 0 ? [statusUpdate('COMPLETED')] : [])),
    GetTask: (reply) => reply.result(taskIn('INPUT_REQUIRED')),
  });
  const { call } = await overStdio([agent.url], { revision: OLD });
  const { handle } = (await call('ask_mock', { message: 'x' })).structuredContent;
  expect((await call('answer_task', { handle, message: 'y' })).structuredContent.state).toBe('completed');
});

test('a refusal for want of credentials says where they go', async () => {
  const { call } = await overStdio([(await start(() => 'Done')).url], { revision: OLD });
  expect(textIn(await call('ask_test_agent', { message: 'x' }))).toMatch(/UNAUTHENTICATED.*is configured/s);
});

test('a stream that breaks gives the failed task, or the handle of one that goes on', async () => {
  const agent = await mockAgent({
    SendStreamingMessage: (reply) =>
      reply.events({ task: taskIn('WORKING') }).then(() => reply.errorEvent(-32603)),
    GetTask: (reply, earlier) => reply.result(taskIn(earlier === 0 ? 'FAILED' : 'WORKING')),
  });
  const { call } = await overStdio([agent.url], { revision: OLD });
  expect((await call('ask_mock', { message: 'x' })).isError).toBe(true);
  expect((await call('ask_mock', { message: 'x' })).structuredContent).toMatchObject({
    state: 'working',
    handle: expect.any(String),
    next: expect.stringContaining('INTERNAL_ERROR'),
  });
});

test('it ends with its input, and warns only on standard error', async () => {
  const silent = await mockServer(() => undefined);
  expect(await tasuki(['mcp', silent.url])).toMatchObject({ code: 0, stdout: '', stderr: '' });
  const { stdout, stderr } = await tasuki(['mcp', silent.url], { input: '{"not":"MCP"}\n' });
  expect([stdout, stderr.length > 0]).toEqual(['', true]);
});

test.each([
  [[], "Give an agent's URL"],
  [['desk'], 'Expected a URL'],
  [['--allow-host', 'https://example.com'], 'Expected a host'],
  [['--allow-host', 'localhost', '--wait', 'long'], 'Expected seconds, or a time'],
  [['--allow-host', 'localhost', '--wait', '61m'], 'Expected at most 1h'],
])('%j is a usage error', async (args, cause) => {
  expect(await tasuki(['mcp', ...args])).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(cause),
  });
});
