import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKS } from '../../src/check/catalogue.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { freePort } from '../support/postgres.js';
import { tasuki, tasukiServe } from '../support/processes.ts';
import { closedUrl, listenOnLoopback, TOKENS } from '../support/servers.ts';
import { faultyProxy } from './proxy.ts';
import { goodServer } from './subjects.ts';

const AGENT = `export default { name: 'Plain', description: 'Says OK.', version: '1', run: () => 'OK' };`;
const ALICE = ['--bearer', TOKENS.alice];

async function check(...args) {
  const ended = await tasuki(['check', ...args, '-o', 'json']);
  const results = Object.fromEntries(JSON.parse(ended.stdout).checks.map((one) => [one.id, one]));
  return { ...ended, results };
}

test('the default server fails nothing, and keeps its tasks through a restart in two phases', async () => {
  const cwd = tempFolder({ 'agent.js': AGENT, 'package.json': '{"type":"module"}' });
  const memory = join(cwd, 'tasks.json');
  const server = await tasukiServe(['agent.js'], { cwd });
  const bearer = ['--bearer', readFileSync(join(cwd, '.tasuki/token'), 'utf8').trim()];

  const before = await check(server.url, ...bearer, '--before-restart', memory);
  expect(before).toMatchObject({ code: 0, stderr: expect.stringContaining(' 0 failed') });
  expect(before.results['push-delivered']).toMatchObject({
    verdict: 'skip',
    detail: expect.stringContaining("refuses the receiver's address"),
  });
  expect(before.results['tasks-survive-restart'].verdict).toBe('skip');
  expect(before.stdout).not.toContain(bearer[1]);

  await server.kill('SIGKILL');
  const after = await check(
    (await tasukiServe(['agent.js'], { cwd })).url,
    ...bearer,
    '--after-restart',
    memory,
  );
  expect(Object.values(after.results)).toMatchObject([{ id: 'tasks-survive-restart', verdict: 'pass' }]);
}, 60_000);

test.each([
  ['tasks.db', 'pass', 0],
  [':memory:', 'fail', 1],
])('--restart-command with the store %s gives %s', async (store, verdict, code) => {
  const folder = tempFolder();
  const options = { store: store === ':memory:' ? store : join(folder, store), port: await freePort() };
  const server = await goodServer({}, options);
  // The command asks this test for the restart, and ends once the server is down.
  const command = `cd '${folder}' && touch asked && until [ -e stopped ]; do sleep 0.05; done`;
  const run = check(server.url, ...ALICE, '--only', 'tasks-*', '--restart-command', command);
  await expect.poll(() => existsSync(join(folder, 'asked')), { timeout: 20_000 }).toBe(true);
  await server.close();
  writeFileSync(join(folder, 'stopped'), '');
  await goodServer({}, options);
  expect(await run).toMatchObject({ code, results: { 'tasks-survive-restart': { verdict } } });
});

test('a restart command that restarts nothing proves nothing', async () => {
  const { url } = await goodServer();
  const { results } = await check(url, ...ALICE, '--only', 'tasks-*', '--restart-command', 'sleep 1.2');
  expect(results['tasks-survive-restart']).toMatchObject({
    verdict: 'skip',
    detail: expect.stringContaining('may have restarted nothing'),
  });
});

test('an agent that keeps a loopback webhook and never calls it is not failed, unless the user named the address', async () => {
  const { url } = await faultyProxy(await goodServer(), { push: () => [] });
  const verdictWith = async (...flags) =>
    (await check(url, ...ALICE, '--only', 'push-delivered', '--wait', '3', ...flags)).results[
      'push-delivered'
    ].verdict;
  expect(await Promise.all([verdictWith(), verdictWith('--webhook-listen', '127.0.0.1:0')])).toEqual([
    'warn',
    'fail',
  ]);
});

test('a restart command that fails proves nothing', async () => {
  const { results } = await check(
    (await goodServer()).url,
    ...ALICE,
    '--only',
    'tasks-*',
    '--restart-command',
    'exit 7',
  );
  expect(results['tasks-survive-restart']).toMatchObject({
    verdict: 'skip',
    detail: expect.stringContaining('ended with 7'),
  });
});

test('the receiver listens where it is told to, and the prompts and the second caller are used', async () => {
  const receiver = await closedUrl();
  const { results } = await check(
    (await goodServer()).url,
    ...[...ALICE, '--second-bearer', TOKENS.bob, '--long-prompt', 'hang', '--ask-prompt', 'ask'],
    ...['--webhook-listen', new URL(receiver).host, '--webhook-url', `${receiver}/hooks`],
    ...['--only', 'push-delivered,isolation-get,cancel-twice,context-inferred'],
  );
  expect(Object.values(results).map(({ verdict }) => verdict)).toEqual(Array(4).fill('pass'));
  expect(results['push-delivered'].evidence[1].request).toContain(`POST ${receiver}/hooks/`);
});

test("an agent's text stays text in each format", async () => {
  const hostile = '<script>"&\x1b[2J\uffff';
  const card = (served) =>
    Object.assign(served, {
      name: hostile,
      skills: [0, 1].map(() => ({ ...served.skills[0], id: hostile })),
    });
  const { url } = await faultyProxy(await goodServer(), { card });
  const [text, junit, html] = await Promise.all(
    ['text', 'junit', 'html'].map((format) =>
      tasuki([
        'check',
        url,
        '--only',
        'card-skill-ids,card-etag,card-signature-valid',
        '--verbose',
        '-o',
        format,
      ]),
    ),
  );
  for (const { code, stdout } of [text, junit, html])
    expect([code, stdout.includes('\x1b')]).toEqual([1, false]);
  expect(text.stdout).toMatch(
    /^FAIL {2}card-skill-ids +§4\.4\.5 [\s\S]*Fix: [\s\S]*> GET [\s\S]*1 passed, 1 failed, 0 warned, 1 skipped\n$/m,
  );
  expect(junit.stdout).toMatch(
    /tests="3" failures="1" errors="0" skipped="1"[\s\S]*<failure [\s\S]*<skipped /,
  );
  expect(html.stdout).toContain('<h1>&#60;script&#62;');
  expect(junit.stdout + html.stdout).not.toMatch(/<script|\uffff/);
});

test('the table ends with what failed, and the flags that would test more', async () => {
  const card = (served) => Object.assign(served, { skills: [served.skills[0], served.skills[0]] });
  const { url } = await faultyProxy(await goodServer(), { card });
  const only = 'card-skill-ids,card-signature-valid,isolation-get,get-task,old-rest-form,jsonrpc-parse-error';
  const { stdout } = await tasuki(['check', url, '--only', only, '--wait', '1m']);
  expect(stdout.split('\n\n').at(-1)).toMatchInlineSnapshot(`
    "Skipped 2: The agent wants credentials. Give them with --bearer or another connection flag
    Skipped 1: Give a second caller, with --second-bearer or its like
    Failed: card-skill-ids
    0 passed, 1 failed, 0 warned, 5 skipped
    "
  `);
});

test('the exit code tells what went wrong', async () => {
  const [{ url }, silent] = [await goodServer(), await listenOnLoopback(() => {})];
  const cases = [
    [3, 'Cannot reach', await closedUrl()],
    [2, 'http://', 'agent.example'],
    [2, 'No check has the id "nothing"', url, '--only', 'nothing'],
    [2, 'cannot be used with', url, '--read-only', '--restart-command', 'true'],
    [2, 'host:port', url, '--webhook-listen', 'here'],
    [2, 'was not written by', url, '--after-restart', join(ROOT, 'package.json')],
    [4, 'refuses the credentials', url, '--bearer', 'wrong'],
    [5, 'Gave up', silent.url, '--timeout', '0.2'],
  ];
  for (const [code, said, ...args] of cases)
    expect(await tasuki(['check', ...args])).toEqual({
      code,
      stdout: '',
      stderr: expect.stringContaining(said),
    });
}, 60_000);

test('the manual has the number of checks, and the first seven', () => {
  const manual = readFileSync(join(ROOT, 'docs/check.md'), 'utf8');
  const rows = [...manual.matchAll(/^\| `([\w-]+)` \|/gm)].map(([, id]) => id);
  expect(rows).toEqual(CHECKS.slice(0, 7).map(({ id }) => id));
  expect(manual).toContain(`${CHECKS.length} checks`);
});
