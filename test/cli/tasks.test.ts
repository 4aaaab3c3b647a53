import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { callsOn, forever, gate, INTERFACES } from '../support/calls.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { mockServer } from '../support/mock-agent.ts';
import { HAS_PYTHON } from '../support/optional-tools.ts';
import { launch, tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';

// A test here starts up to ten processes.
vi.setConfig({ testTimeout: 90_000 });

const env = { TASUKI_BEARER: TOKENS.alice };
const run = (args, options) => tasuki(args, { env, ...options });
const json = async (args, options) => JSON.parse((await run([...args, '-o', 'json'], options)).stdout);
const asks = async (task) => `To ${(await task.ask('q', 'Where?')).text}`;
const CLI = `${process.execPath} ${join(ROOT, 'dist/cli/main.js')}`;

test('parts keep their order, and come from files, JSON and standard input', async () => {
  const { url } = await start({ inputModes: ['*/*'], run: () => 'ok' });
  const cwd = tempFolder({ 'a.png': Buffer.from([0, 255]), 'd.json': '\ufeff[1]\r\n' });
  const flags = [
    '--file',
    'a.png',
    '--data',
    '-',
    '--text',
    '# B',
    '--media-type',
    'text/markdown',
    '--data',
    'd.json',
    '--metadata',
    '{"k":1}',
  ];
  const [given, piped, pipedFile, ...wrong] = await Promise.all([
    json(['send', url, 'A', ...flags], { cwd, input: '{"n":1}' }),
    json(['send', url], { input: 'piped' }),
    json(['send', url, '--file', '-', '--media-type', 'image/png'], { input: Buffer.from([0, 255]) }),
    run(['send', url]),
    run(['send', url, '--data', '{oops']),
    run(['send', url, '--file', 'missing']),
  ]);
  expect(given.task.history[0]).toMatchObject({
    metadata: { k: 1 },
    parts: [
      { text: 'A' },
      { raw: 'AP8=', filename: 'a.png', mediaType: 'image/png' },
      { data: { n: 1 } },
      { text: '# B', mediaType: 'text/markdown' },
      { data: [1] },
    ],
  });
  expect(piped.task.history[0].parts).toEqual([{ text: 'piped' }]);
  expect(pipedFile.task.history[0].parts).toEqual([{ raw: 'AP8=', mediaType: 'image/png' }]);
  expect(wrong).toMatchObject(
    ['no message', 'not JSON', 'Cannot read the file missing'].map((words) => ({
      code: 2,
      stderr: expect.stringContaining(words),
    })),
  );
});

test('a waiting task prints a command that continues it, and no secret', async () => {
  const { url } = await start(asks);
  const { stderr } = await tasuki(['send', url, 'Book', '--bearer', TOKENS.alice, '--transport', 'grpc']);
  const [, command] = /Answer with: tasuki (.*)/.exec(stderr);
  expect([stderr.includes(TOKENS.alice), command.includes('--transport grpc')]).toEqual([false, true]);
  expect(stderr).toContain('First set TASUKI_BEARER to the value that you gave with --bearer.');
  expect(
    (await launch('sh', ['-c', `${CLI} ${command.replace('<your answer>', 'Oslo')}`], { env }).ended).stdout,
  ).toBe('To Oslo\n');
});

test('Ctrl-C leaves a stream, and says how to get back to its task', async () => {
  const { url } = await start(forever);
  const [node, main] = CLI.split(' ');
  const sender = launch(node, [main, 'send', url, 'go', '--stream', '-o', 'json'], { env });
  const [, id] = await sender.printed(/"task":\{"id":"([^"]+)"/);
  expect(await sender.kill('SIGINT')).toMatchObject({
    code: null,
    stderr: expect.stringContaining(`task subscribe ${url} ${id}`),
  });
});

test('history shows a waiting question once', async () => {
  const { url } = await start(asks);
  const { task } = await json(['send', url, 'Book']);
  expect((await run(['task', 'get', url, task.id, '--history', '5'])).stdout).toBe('You: Book\nWhere?\n');
});

test('a task that was begun with --async is listed, followed, read and canceled', async () => {
  const { opened, open } = gate();
  const { url } = await start((task) => (task.text === 'slow' ? opened : forever()));
  const [slow, endless] = await Promise.all(
    ['slow', 'endless'].map(async (text) => (await json(['send', url, text, '--async'])).task.id),
  );
  expect((await json(['task', 'cancel', url, endless])).status.state).toBe('TASK_STATE_CANCELED');
  expect((await run(['task', 'list', url, '--status', 'working', '--since', '1h'])).stdout).toMatch(
    new RegExp(`^TASK .*\\n${slow} +working .* slow\\n$`),
  );

  const subscriber = launch('sh', ['-c', `exec ${CLI} task subscribe ${url} ${slow} -o json`], { env });
  await subscriber.printed(/\n/);
  open('done');
  const lines = (await subscriber.ended).stdout.trim().split('\n');
  expect(lines.flatMap((line) => Object.keys(JSON.parse(line)))).toEqual([
    'task',
    'artifactUpdate',
    'statusUpdate',
  ]);
  const [got, late, failed] = await Promise.all([
    run(['task', 'get', url, slow, '--history', '5']),
    run(['task', 'subscribe', url, slow]),
    run(['task', 'get', url, endless, '--fail']),
  ]);
  expect([got.stdout, late.stdout, late.code, failed.code]).toEqual(['You: slow\ndone\n', 'done\n', 0, 1]);
});

test('chat answers the waiting task, and keeps the context until /new', async () => {
  const { url } = await start(async (task) =>
    task.text === 'ask' ? asks(task) : `${(await task.earlierTasks()).length} earlier`,
  );
  const { stdout, code } = await run(['chat', url], {
    input: 'ask\r\nOslo\n\nask\n/cancel\ncount\n/new\ncount\n/quit\nunread\n',
  });
  expect([stdout, code]).toEqual(['Where?\nTo Oslo\nWhere?\n2 earlier\n0 earlier\n', 0]);
});

test.runIf(HAS_PYTHON)('on a terminal, long work shows its progress', async () => {
  const { opened, open } = gate();
  const { url } = await start((task) => task.progress('Brewing').then(() => opened));
  const terminal = launch(
    'python3',
    ['-c', 'import pty, sys; pty.spawn(sys.argv[1:])', ...CLI.split(' '), 'send', url, 'go'],
    { env: { ...env, TERM: 'xterm' } },
  );
  await terminal.printed(/… Brewing[\s\S]*working, \d+ s/);
  open('Tea');
  expect((await terminal.ended).stdout).toContain('\r\x1b[KTea');
});

test("download keeps an agent's file names inside the folder, and fetches elsewhere only if told to", async () => {
  const other = await mockServer(() => ({ far: true }));
  const file = (filename) => ({ raw: 'AP8=', filename });
  const server = await start(async (task) => {
    await task.stream('story', ['a', 'b']);
    const names = ['../../evil.sh', '/etc/evil.sh', '..\\..\\.bashrc', '..', 'link', 'a\x1b[2J.txt'];
    await task.artifact({
      name: 'all',
      parts: [...names.map(file), { data: 1 }, { url: `${other.url}/x`, filename: 'far.json' }],
    });
  });
  const { id } = await (await callsOn(server, INTERFACES[0])).task('go');
  const [cwd, dir] = [tempFolder(), tempFolder()];
  symlinkSync(join(cwd, 'target'), join(dir, 'link'));
  expect(await run(['task', 'download', server.url, id, '--dir', dir])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--fetch-urls'),
  });
  expect(readdirSync(dir).sort()).toEqual([
    'a_[2J.txt',
    'all.json',
    'artifact',
    'bashrc',
    'evil-2.sh',
    'evil.sh',
    'link',
    'link-2',
    'story.txt',
  ]);
  expect([
    readFileSync(join(dir, 'story.txt'), 'utf8'),
    readFileSync(join(dir, 'evil.sh'), 'hex'),
    existsSync(join(cwd, 'target')),
    other.requests,
  ]).toEqual(['ab', '00ff', false, []]);

  await run(['task', 'download', server.url, id, '--fetch-urls'], { cwd });
  expect([readFileSync(join(cwd, id, 'far.json'), 'utf8'), other.requests[0].headers.authorization]).toEqual([
    '{"far":true}',
    undefined,
  ]);
});

test('a webhook is registered, seen to fail, retried and deleted', async () => {
  let status = 500;
  const hook = await webhook(() => status);
  const server = await start(() => 'done', { push: { ...ALLOW_LOOPBACK.push, giveUpAfterMs: 0 } });
  const [{ url }, { id }] = [server, await (await callsOn(server, INTERFACES[0])).task('go')];
  const created = await run([
    'task',
    'push-config',
    'create',
    url,
    id,
    hook.url,
    '--id',
    'w',
    '--auth',
    'Bearer s3cret',
  ]);
  expect(created.stdout).toMatch(/\nw +http\S+ +Bearer\n$/);
  await expect.poll(async () => (await server.listDeliveries())[0].state).toBe('given-up');
  const [listed, config] = await Promise.all([
    run(['push', 'list', `${url}/.well-known/agent-card.json`]),
    json(['task', 'push-config', 'get', url, id, 'w']),
  ]);
  expect([listed.stdout, config.authentication.credentials]).toEqual([
    expect.stringMatching(/given-up .*500/),
    's3cret',
  ]);
  expect(await run(['push', 'retry', url, 'mistyped'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no webhook'),
  });
  status = 204;
  expect(await json(['push', 'retry', url, id])).toEqual({ retried: ['w'] });
  await expect.poll(() => hook.accepted).toHaveLength(1);
  await run(['task', 'push-config', 'delete', url, id, 'w']);
  expect((await json(['task', 'push-config', 'list', url, id])).configs).toEqual([]);
});
