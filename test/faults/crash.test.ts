import { execFileSync } from 'node:child_process';
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { connect, textOf } from '../../src/client/index.ts';
import { stateOf } from '../support/calls.ts';
import { ROOT, tempFolder } from '../support/folders.ts';
import { folderWith } from '../support/postgres.js';
import { launch, tasuki, tasukiServe } from '../support/processes.ts';

const agentSource = (resumable) => `
  import { appendFileSync } from 'node:fs';
  export default {
    name: 'Crashy', description: 'Gets killed.', version: '1', resumable: ${resumable},
    async run(task) {
      if (task.text === 'ask') return (await task.ask('date', 'When?')).text;
      if (task.text !== 'work') return task.text;
      await task.step('book', () => appendFileSync('bookings', 'x'));
      await task.stream('story', (async function* () {
        yield 'red';
        if (process.env.HANG) await new Promise(() => {});
        yield ' fox';
      })());
    },
  };`;

async function boot(cwd, env) {
  const server = await tasukiServe(['agent.mjs', '--config', 'tasuki.yaml'], { cwd, env });
  const bearer = readFileSync(join(cwd, '.tasuki/token'), 'utf8');
  return { server, agent: await connect(server.url, { bearer }) };
}

async function beginWork(agent) {
  for await (const { artifactUpdate } of agent.stream('work'))
    if (artifactUpdate) return artifactUpdate.taskId;
}

test('after kill -9, acknowledged tasks are there, a waiting one takes its answer, and a running one fails', async () => {
  const cwd = tempFolder({ 'agent.mjs': agentSource(false), 'tasuki.yaml': 'leaseMs: 500' });
  const before = await boot(cwd, { HANG: '1' });
  const waiting = (await before.agent.send('ask')).task;
  const running = await beginWork(before.agent);
  const acknowledged = [];
  const keepSending = async () => {
    for (;;) {
      const message = { messageId: crypto.randomUUID(), parts: [{ text: 'echo' }] };
      acknowledged.push({ message, ...(await before.agent.send(message)) });
      if (acknowledged.length === 100) before.server.kill('SIGKILL');
    }
  };
  await Promise.allSettled(Array.from({ length: 8 }, keepSending));
  await before.server.ended;

  const { agent } = await boot(cwd);
  for (const { task } of acknowledged) expect(await agent.getTask(task.id)).toEqual(task);
  expect((await agent.send(acknowledged[0].message)).task).toEqual(acknowledged[0].task);
  expect(await agent.getTask(waiting.id)).toEqual(waiting);
  expect(textOf((await agent.send('Friday', { taskId: waiting.id })).task.artifacts[0])).toBe('Friday');
  const failed = await agent.wait(running);
  expect([stateOf(failed), textOf(failed.status.message)]).toEqual([
    'FAILED',
    expect.stringContaining('The server stopped'),
  ]);
});

test.each(['SIGKILL', 'SIGTERM'])(
  'after %s, a resumable task skips its finished step and replaces its half-sent artifact',
  async (signal) => {
    const cwd = tempFolder({ 'agent.mjs': agentSource(true), 'tasuki.yaml': 'leaseMs: 500\ndrainMs: 50' });
    const before = await boot(cwd, { HANG: '1' });
    const id = await beginWork(before.agent);
    expect((await before.server.kill(signal)).code).toBe(signal === 'SIGTERM' ? 0 : null);

    const task = await (await boot(cwd)).agent.wait(id);
    expect([stateOf(task), task.artifacts.map(textOf)]).toEqual(['COMPLETED', ['red fox']]);
    expect(readFileSync(join(cwd, 'bookings'), 'utf8')).toBe('x');
  },
);

test('a task that keeps killing its process is failed after five tries, and the one beside it is not', async () => {
  // The first kill waits until both sends are acknowledged.
  const kill = `() => existsSync('acknowledged') && process.kill(process.pid, 'SIGKILL')`;
  const run = `(task) => new Promise((done) => task.text === 'poison' ? setInterval(${kill}, 300) : setTimeout(done, 1500))`;
  const cwd = tempFolder({
    'agent.mjs': `import { existsSync } from 'node:fs';
      export default { name: 'A', description: 'B', version: '1', resumable: true, run: ${run} }`,
    'tasuki.yaml': 'leaseMs: 500',
  });
  const first = await boot(cwd);
  const sent = await Promise.all(
    ['poison', 'healthy'].map((text) => first.agent.send(text, { returnImmediately: true })),
  );
  writeFileSync(join(cwd, 'acknowledged'), '');
  await first.server.ended;
  // A later life may end before it says where it listens.
  const serve = ['serve', 'agent.mjs', '--port', '0', '--config', 'tasuki.yaml'];
  for (let lives = 1; lives < 5; lives++) expect(await tasuki(serve, { cwd })).toMatchObject({ code: null });
  const { agent } = await boot(cwd);
  const [poison, healthy] = await Promise.all(sent.map(({ task }) => agent.wait(task.id)));
  expect([textOf(poison.status.message), stateOf(healthy)]).toEqual([
    expect.stringContaining('cut off 5 times'),
    'COMPLETED',
  ]);
}, 60_000);

test('a disk that fills loses nothing that was acknowledged, and the server is unready until there is room', async () => {
  const cwd = tempFolder({ 'agent.mjs': agentSource(false), 'tasuki.yaml': 'leaseMs: 100' });
  // Node ignores the signal for a file past its limit, so writes fail as on a full disk.
  const limited = launch(
    'sh',
    [
      '-c',
      'ulimit -S -f 6000; exec "$@"',
      'sh',
      process.execPath,
      join(ROOT, 'dist/cli/main.js'),
      'serve',
      'agent.mjs',
      '--port',
      '0',
      '--config',
      'tasuki.yaml',
    ],
    { cwd },
  );
  const [, url, bearer] = await limited.printed(/listening at (\S+)\n.*Bearer token: (\S+)\s/s);
  const before = await connect(url, { bearer });
  const acknowledged = [];
  const fill = async () => {
    for (;;) acknowledged.push((await before.send('x'.repeat(60_000), { returnImmediately: true })).task);
  };
  const readiness = async () => (await fetch(`${url}/readyz`)).status;
  expect(await readiness()).toBe(200);
  await expect(fill()).rejects.toMatchObject({ reason: 'UNAVAILABLE' });
  await expect.poll(readiness).toBe(503);
  await sleep(1100);
  expect(await readiness()).toBe(503);
  expect((await before.getTask(acknowledged[0].id)).id).toBe(acknowledged[0].id);
  if (folderWith('prlimit')) {
    execFileSync('prlimit', ['--pid', String(limited.pid), '--fsize=unlimited']);
    await expect.poll(readiness).toBe(200);
    acknowledged.push((await before.send('after')).task);
  }
  await limited.kill('SIGKILL');

  const { agent } = await boot(cwd);
  for (const { id, history } of acknowledged)
    expect((await agent.getTask(id)).history[0]).toEqual(history[0]);
  expect((await agent.listTasks()).totalSize).toBe(acknowledged.length);
});

test('after SIGTERM the store is one file, and a copy of it has every task', async () => {
  const [cwd, other] = [1, 2].map(() =>
    tempFolder({ 'agent.mjs': agentSource(false), 'tasuki.yaml': 'store: tasks.db\nauth: none' }),
  );
  const serve = (cwd) => tasukiServe(['agent.mjs', '--config', 'tasuki.yaml'], { cwd });
  const first = await serve(cwd);
  const agent = await connect(first.url);
  // Sends that come together start the writer thread.
  for (let round = 0; round < 10; round++)
    await Promise.all(Array.from({ length: 20 }, () => agent.send('echo')));
  expect((await first.kill('SIGTERM')).code).toBe(0);
  expect(readdirSync(cwd).filter((name) => name.startsWith('tasks.db'))).toEqual(['tasks.db']);
  copyFileSync(join(cwd, 'tasks.db'), join(other, 'tasks.db'));
  expect((await (await connect((await serve(other)).url)).listTasks()).totalSize).toBe(200);
});
