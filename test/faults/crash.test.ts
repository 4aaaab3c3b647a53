import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connect, textOf } from '../../src/client/index.ts';
import { stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';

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
