import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openLocalConsole } from '../../src/console/local/local-console.ts';
import { ROOT } from '../support/folders.ts';
import { launch, tasuki } from '../support/processes.ts';
import { closedUrl, start, TOKENS } from '../support/servers.ts';
import { attach, test as browserTest, goTo, openPage, press, say, textIn, textsIn } from './browser.ts';
import { ask, askAsHost, clientOf } from './callers.ts';

// A test here starts a process and a browser window.
vi.setConfig({ testTimeout: 90_000 });

async function desk(task) {
  if (task.text === 'slow') await once(task.signal, 'abort');
  const route = await task.ask('route', 'Where to?');
  return `${task.caller.id} goes to ${route.text}`;
}

const taskIdOf = async (server) => (await (await clientOf(server, 'alice')).listTasks()).tasks[0].id;

async function consoleOn({ url }, ...flags) {
  const args = [join(ROOT, 'dist/cli/main.js'), 'console', url, '--bearer', TOKENS.alice, ...flags];
  const [, link] = await launch(process.execPath, args).printed(/is at (\S+)\n/);
  return openPage(link);
}

browserTest(
  'it talks to an agent by gRPC, lists its tasks and checks it, and the page never has the token',
  async () => {
    const server = await start(desk);
    const page = await consoleOn(server, '--transport', 'grpc');
    await say(page, 'slow');
    await press(page, 'Cancel task');
    await textIn(page.getByRole('log')).toContain('canceled');
    await say(page, 'book');
    await page.getByPlaceholder('Answer the question').waitFor();
    await say(page, '那覇');
    await textIn(page.getByRole('log')).toContain('alice goes to 那覇');
    expect(page.url()).not.toContain('key');
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain(TOKENS.alice);

    await goTo(page, 'Tasks');
    await textsIn(page.locator('.task-list li bdi')).toEqual(['book', 'slow']);
    expect(new Set(server.logs.flatMap(({ binding }) => binding ?? []))).toEqual(new Set(['GRPC']));
    await page.getByRole('link', { name: /^book/ }).click();
    await textIn(page.locator('.timeline')).toMatch(/input required.*working.*result.*completed/s);
    await goTo(page, 'Checks');
    await press(page, 'Run checks');
    await textIn(page.getByRole('region', { name: 'Report' })).toMatch(/fail 0.*pass [1-9]/s);
  },
);

browserTest('for a 0.3 agent, which cannot list, it shows the tasks of the page', async () => {
  const page = await consoleOn(await start(desk, { versions: ['0.3'] }));
  await say(page, 'book');
  await page.getByPlaceholder('Answer the question').waitFor();
  await goTo(page, 'Timeline');
  await textIn(page.locator('.task-list')).toMatch(/cannot list tasks.*book/s);
  await press(page, 'Cancel task');
  await textIn(page.locator('.timeline')).toContain('canceled');
});

browserTest('it uploads, keeps its order through a reload, and says when the agent is down', async () => {
  async function run(task) {
    const { size } = await new Response(await task.open(task.message.parts[1])).blob();
    await task.artifact({ parts: [{ text: `${size} bytes` }] });
    await task.ask('more', 'More?');
    await once(task.signal, 'abort');
  }
  const server = await start({ run, inputModes: ['*/*'], resumable: true });
  const { link, close } = await openLocalConsole(server.url, { bearer: TOKENS.alice }, 0);
  onTestFinished(close);
  const page = await openPage(link);
  const log = page.getByRole('log');
  await attach(page, 'a.txt', 'x'.repeat(2e6));
  await say(page, 'count');
  await page.getByPlaceholder('Answer the question').waitFor();
  await (await clientOf(server, 'alice')).send('yes', {
    taskId: await taskIdOf(server),
    returnImmediately: true,
  });
  await textIn(log).toContain('working');
  await page.reload();
  await textIn(log).toMatch(/count.*2000000 bytes.*More\?.*yes.*working/s);
  await server.close();
  await textIn(log).toMatch(/reconnecting.*Cannot reach/s);
});

browserTest('a refusal for want of credentials says where they go', async () => {
  const { link, close } = await openLocalConsole((await start(desk)).url, {}, 0);
  onTestFinished(close);
  const page = await openPage(link);
  await say(page, 'book');
  await textIn(page.getByRole('alert')).toMatch(/--bearer \(UNAUTHENTICATED\)$/);
});

test('it answers only its own page, with its key', async () => {
  const server = await start(desk);
  const { link, oneUseLink, close } = await openLocalConsole(server.url, { bearer: TOKENS.alice }, 0);
  onTestFinished(close);
  const { origin, hostname, port } = new URL(link);
  const [key, oneUseKey] = [link, oneUseLink].map((one) => one.split('#key=')[1]);
  const list = async (headers) =>
    (await askAsHost(`${origin}/a2a/jsonrpc`, headers, { jsonrpc: '2.0', id: 1, method: 'ListTasks' }))
      .status;
  const authorization = `Bearer ${key}`;

  expect(hostname).toBe('127.0.0.1');
  expect(await list({})).toBe(401);
  expect(await list({ authorization: `Bearer ${oneUseKey}` })).toBe(401);
  expect(await list({ authorization, origin: server.url })).toBe(403);
  expect(await list({ authorization, host: `rebound.example:${port}` })).toBe(403);
  expect(server.logs.filter(({ msg }) => msg === 'call')).toEqual([]);
  expect(await list({ authorization, origin })).toBe(200);

  expect((await ask({ url: origin }, 'session', oneUseKey)).session.key).toBe(key);
  expect(await ask({ url: origin }, 'session', oneUseKey)).toEqual({
    status: 200,
    signIn: [{ kind: 'link' }],
  });
});

test('it says why it cannot start', async () => {
  const { url } = await start(desk);
  expect((await tasuki(['console', await closedUrl()])).code).toBe(3);
  expect((await tasuki(['console', url, '--port', 'x'])).code).toBe(2);
  expect(await tasuki(['console', url, '--port', new URL(url).port])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('address already in use'),
  });
});
