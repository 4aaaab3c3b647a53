import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { agentTools } from 'tasuki/ai';
import { expect, test, vi } from 'vitest';
import { LiveTurn } from '../../src/cli/live-turn.ts';
import { textOf } from '../../src/index.ts';
import { overStdio } from '../mcp/clients.ts';
import { preview, tripPlanner } from '../preview/support.ts';
import { gate, stateOf } from '../support/calls.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { HAS_PYTHON } from '../support/optional-tools.ts';
import { launch, tasuki } from '../support/processes.ts';
import { TOKENS } from '../support/servers.ts';

vi.setConfig({ testTimeout: 90_000 });

const env = { TASUKI_BEARER: TOKENS.alice };
const CLI = join(ROOT, 'dist/cli/main.js');
const PREVIEW = ['--a2a-version', '1.1'];
const run = (args, options) => tasuki(args, { env, ...options });

test('the flags of 1.1 show a timeline, wait for a generation and guard a send', async () => {
  const { server, client } = await preview(tripPlanner);
  const { url } = server;
  const { id, generation } = (await client.send('Plan')).task;
  const get = (...flags) => run(['task', 'get', url, id, ...flags]);
  const answer = (expected) =>
    run(['send', url, 'Monday', '--task-id', id, '--if-generation-match', expected]);

  const polling = get('--current-generation', generation);
  const [whole, latest, stale, older, noTask] = await Promise.all([
    get('--timeline'),
    get('--timeline-length', '1', '-o', 'json'),
    answer('2'),
    get('--timeline', '--a2a-version', '1.0'),
    run(['send', url, 'Monday', '--if-generation-match', '2']),
  ]);
  expect(whole.stdout.replace(/ +/g, ' ').split('\n')).toEqual([
    'GENERATION FROM WHAT',
    '1 You Plan',
    '2 Agent [working]',
    '3 Agent [working] Looking',
    '4 Agent [artifact plan, to 5]',
    '6 Agent [input required] Which day?',
    'Kyoto by train',
    'Which day?',
    '',
  ]);
  expect(whole.stderr).toMatch(/generation 6\nAnswer with: .* --a2a-version 1\.1/);
  expect(JSON.parse(latest.stdout).timeline).toMatchObject([{ generation: '6' }]);
  expect([stale, older, noTask]).toMatchObject([
    { code: 1, stderr: expect.stringContaining('TASK_GENERATION_MISMATCH') },
    { code: 2, stderr: expect.stringContaining('--timeline needs --a2a-version 1.1') },
    { code: 2, stderr: expect.stringContaining('needs --task-id') },
  ]);
  expect((await answer(generation)).stdout).toContain('Booked for Monday');
  expect(Number(/generation (\d+)/.exec((await polling).stderr)[1])).toBeGreaterThan(6);
});

test('every open question is listed with the id that answers it', async () => {
  const { server, client } = await preview(async (task) => {
    const answers = await Promise.all([task.ask('seat', 'Seat?'), task.ask('meal', 'Meal?')]);
    return answers.map(({ text }) => text).join();
  });
  const { stderr } = await run(['send', server.url, 'Fly', ...PREVIEW]);
  const [, id] = /task (\S+),/.exec(stderr);
  const others = [...stderr.matchAll(/^Also open, with --in-reply-to (\S+): (.*)$/gm)];
  expect(others.map(([, , text]) => text)).toEqual(['Meal?']);
  await run(['send', server.url, 'fish', '--task-id', id, '--in-reply-to', others[0][1], ...PREVIEW]);
  expect(textOf((await client.send('12A', { taskId: id })).task.artifacts[0])).toBe('12A,fish');
});

test("a caller's artifact and messages are never given as the agent's output", async () => {
  const { server, client } = await preview(async (task) => {
    const live = client.live({ taskId: task.id });
    await task.stream('opening', ['Listening\n']);
    await task.step('talk', async () => {
      if (task.text === 'Wait') await subscribed.opened;
      await live.sendChunk({ artifactId: 'mic', parts: [{ text: 'Dictated' }, { data: { secret: 1 } }] });
      await live.send('Aside').finally(() => live.close());
    });
    return 'Heard';
  });
  const subscribed = gate();
  const { url } = server;
  const { id } = (await client.send('Wait', { returnImmediately: true })).task;
  const subscriber = launch(process.execPath, [CLI, 'task', 'subscribe', url, id, ...PREVIEW], { env });
  await subscriber.printed(/Listening/);
  subscribed.open();
  expect(await subscriber.ended).toMatchObject({
    stdout: 'Listening\nHeard\n',
    stderr: expect.stringContaining('> Aside\n'),
  });

  const cwd = tempFolder();
  const [read] = await Promise.all([
    run(['task', 'get', url, id, ...PREVIEW]),
    run(['task', 'download', url, id, '--dir', '.', ...PREVIEW], { cwd }),
  ]);
  expect([read.stdout, readdirSync(cwd)]).toEqual(['Listening\nHeard\n', ['opening.txt', 'result.txt']]);

  const heard = 'Listening\n\nHeard';
  expect(await agentTools(client).test_agent.execute({ message: 'Go' }, {})).toBe(heard);
  const manager = await preview(async (task) => {
    const { text, data } = await task.delegate('talk', client, 'Go');
    return JSON.stringify({ text, data });
  });
  expect(textOf((await manager.client.send('Go')).task.artifacts[0])).toBe(JSON.stringify({ text: heard }));
  const bridge = await overStdio([url, '--bearer', TOKENS.alice, ...PREVIEW]);
  const { structuredContent } = await bridge.call('ask_test_agent', { message: 'Go' });
  expect([structuredContent.text, structuredContent.data]).toEqual([heard, undefined]);
});

test.runIf(HAS_PYTHON)('chat on a terminal sends lines to the task that is answering', async () => {
  const { server, client } = await preview(async (task) => {
    if (task.text !== 'Describe Kyoto') return `Next: ${task.text}`;
    await task.stream('answer', ['Kyoto is']);
    const { text } = await task.receive('correction');
    return `${text} on ${(await task.ask('day', 'Which day?')).text}`;
  });
  const chat = launch(
    'python3',
    ['-c', 'import pty, sys; pty.spawn(sys.argv[1:])', process.execPath, CLI, 'chat', server.url, ...PREVIEW],
    { env, input: null },
  );
  for (const [shown, line] of [
    [/\/quit leaves/, 'Describe Kyoto'],
    [/Kyoto is/, 'Osaka'],
    [/Which day\?/, 'Monday'],
    [/Osaka on Monday[\s\S]*> /, 'Thanks'],
    [/Next: Thanks/, '/quit'],
  ]) {
    await chat.printed(shown);
    chat.stdin.write(`${line}\r`);
  }
  await chat.printed(/\[completed\] task/);
  expect(chat.output.stdout).not.toContain('error');
  const { tasks } = await client.listTasks();
  expect(tasks.map((task) => [stateOf(task), task.history.map(textOf)])).toEqual([
    ['COMPLETED', ['Thanks']],
    ['COMPLETED', ['Describe Kyoto', 'Osaka', 'Which day?', 'Monday']],
  ]);
});

test('a line that comes after the task has finished is kept for the next', async () => {
  const { client } = await preview(() => 'Done');
  const turn = new LiveTurn(client, [{ text: 'Go' }], {});
  await expect.poll(async () => (await client.listTasks()).tasks.map(stateOf)).toEqual(['COMPLETED']);
  expect(turn.add('Late')).toBe(true);
  for await (const _event of turn);
  expect([stateOf(turn.task), turn.tooLate, turn.add('Later')]).toEqual(['COMPLETED', ['Late'], false]);
});
