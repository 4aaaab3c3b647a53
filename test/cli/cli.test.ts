import { describe, expect, test } from 'vitest';
import { forever } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasuki, tasukiServe } from '../support/processes.ts';
import { closedUrl, start, TOKENS } from '../support/servers.ts';

const env = { TASUKI_BEARER: TOKENS.alice };

describe('tasuki serve', () => {
  const agent = `import { defineAgent } from 'tasuki';
    export default defineAgent({ name: 'Greeter', description: 'Greets.', version: '1', run: (task): string => 'Hello ' + task.caller.id });`;

  test('serves a .ts file from any folder, shows a new token once, and ends on SIGTERM', async () => {
    const cwd = tempFolder({ 'agent.ts': agent });
    const first = await tasukiServe(['agent.ts'], { cwd });
    const [, token] = /Bearer token: (\S+)/.exec(first.output.stdout);
    expect(await tasuki(['send', first.url, 'Hi', '--bearer', token])).toMatchObject({
      code: 0,
      stdout: 'Hello owner\n',
    });
    const { code, stderr } = await first.kill('SIGTERM');
    expect(code).toBe(0);
    expect(
      stderr
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
        .at(-1),
    ).toMatchObject({ 'a2a.method': 'SendMessage', outcome: 'OK', caller: 'owner' });
    expect(stderr + (await tasukiServe(['agent.ts'], { cwd })).output.stdout).not.toContain(token);
  });

  test('takes its options from a file, under the flags', async () => {
    const cwd = tempFolder({
      'agent.ts': agent,
      'tasuki.yaml': `port: 1\nauth:\n  tokens:\n    carol: \${CAROL}\n`,
    });
    const { url } = await tasukiServe(['agent.ts', '--config', 'tasuki.yaml'], {
      cwd,
      env: { CAROL: '007' },
    });
    expect((await tasuki(['send', url, 'Hi', '--bearer', '007'])).stdout).toBe('Hello carol\n');
  });

  test.each([
    [['missing.ts'], 'There is no file missing.ts'],
    [['bad.mjs'], 'description: is required'],
    [['none.mjs'], 'default export'],
    [['agent.ts', '--port', 'http'], 'port: expected a whole number'],
    [['agent.ts', '--config', 'typo.yaml'], 'unknown key "prot"'],
    [['--colour'], 'unknown option'],
  ])('%j is a usage error that says: %s', async (args, words) => {
    const cwd = tempFolder({
      'agent.ts': agent,
      'bad.mjs': 'export default { name: "x" }',
      'none.mjs': 'export const x = 1',
      'typo.yaml': 'prot: 1',
    });
    expect(await tasuki(['serve', ...args], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(words),
    });
  });
});

describe('tasuki send', () => {
  test('holds a conversation, with results on stdout and progress on stderr', async () => {
    const { url } = await start(async (task) => {
      const { text } = await task.ask('q', 'Where?');
      await task.progress('Booking');
      await task.stream('note', ['To ', text]);
    });
    const asked = await tasuki(['send', url, 'Book'], { env });
    expect(asked).toMatchObject({ code: 0, stdout: 'Where?\n' });
    const [, id] = /--task-id (\S+)/.exec(asked.stderr);
    expect(
      await tasuki(['send', url, '-', '--task-id', id, '--stream', '--transport', 'rest'], {
        env,
        input: 'Oslo',
      }),
    ).toEqual({
      code: 0,
      stdout: 'To Oslo\n',
      stderr: expect.stringMatching(`^… Booking\n\\[completed] task ${id}, context \\S+\n$`),
    });
  });

  test("an agent's text cannot steer the terminal, and its JSON is unchanged", async () => {
    const text = '\x1b[2J\x9b\u202e';
    const { url } = await start(() => text);
    expect((await tasuki(['send', url, 'x'], { env })).stdout).toBe('\\u001b[2J\\u009b\\u202e\n');
    const { stdout } = await tasuki(['send', url, 'x', '-o', 'json'], { env });
    expect(stdout).toMatch(/^[\n -~]+$/);
    expect(JSON.parse(stdout).task.artifacts[0].parts).toEqual([{ text }]);
  });

  test('the exit code tells what went wrong', async () => {
    const { url } = await start((task) => (task.text === 'fail' ? task.fail('No seats') : forever()));
    const runs = [
      [url, 'fail'],
      [url, 'fail', '--fail'],
      ['localhost', 'x'],
      [await closedUrl(), 'x'],
      [url, 'x', '--bearer', 'wrong'],
      [url, 'x', '--timeout', '0.5'],
    ];
    const ends = await Promise.all(runs.map((args) => tasuki(['send', ...args], { env })));
    expect(ends.map(({ code }) => code)).toEqual([0, 1, 2, 3, 4, 5]);
  });
});

test('tasuki card get prints the public or the extended card', async () => {
  const { url } = await start({
    run: () => 'ok',
    extendedSkills: [{ id: 'more', name: 'More', description: 'More.' }],
  });
  const skills = async (...flags) =>
    JSON.parse((await tasuki(['card', 'get', url, ...flags], { env })).stdout).skills.map(({ id }) => id);
  expect([await skills(), await skills('--extended')]).toEqual([['default'], ['default', 'more']]);
});
