import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { isTerminal } from '../../src/protocol/task-state.ts';
import { openStore } from '../../src/store/open-store.ts';
import { callsOn, forever, INTERFACES, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';

const [RPC] = INTERFACES;

test('of tasks at two agents, only the two that keep killing the process fail', {
  timeout: 60_000,
}, async () => {
  // A crash is simulated by dropping every running turn.
  const [running, ids] = [new Set(), new Map()];
  let [isArmed, crashes] = [false, 0];
  function crash() {
    crashes++;
    for (const id of running) server.services.runtime.cutOff(id);
    running.clear();
  }
  function run(task) {
    running.add(task.id);
    if (isArmed && task.text.startsWith('poison')) setTimeout(() => task.signal.aborted || crash(), 50);
    return forever();
  }
  const agent = agentWith({ resumable: true, run });
  const server = await start(undefined, { leaseMs: 400, agents: { a: { agent }, b: { agent } } });
  const calls = {
    a: await callsOn({ url: `${server.url}/agents/a` }, RPC),
    b: await callsOn({ url: `${server.url}/agents/b` }, RPC),
  };
  for (const name of ['long a', 'poison a', 'long b', 'poison b'])
    ids.set(name, (await calls[name.at(-1)].begin(name)).id);
  isArmed = true;
  crash();
  const states = () =>
    Promise.all([...ids].map(async ([name, id]) => stateOf(await calls[name.at(-1)].get(id))));
  await expect
    .poll(async () => [await states(), running.size], { timeout: 50_000, interval: 200 })
    .toEqual([['WORKING', 'FAILED', 'WORKING', 'FAILED'], 2]);
  expect(crashes).toBeLessThanOrEqual(9);
});

test('a task that spins is failed by the second replica that it blocks, and its neighbour goes on', {
  timeout: 90_000,
}, async () => {
  const cwd = tempFolder({
    'agent.mjs': `import { existsSync } from 'node:fs';
      import { setTimeout as sleep } from 'node:timers/promises';
      export default { name: 'A', description: 'B', version: '1', resumable: true, async run(task) {
        while (!existsSync(task.text)) await sleep(20);
        while (task.text === 'spin');
      } }`,
    'tasuki.yaml': JSON.stringify({ leaseMs: 3000, store: 'tasks.db', auth: { tokens: TOKENS } }),
  });
  const boot = () => tasukiServe(['agent.mjs', '--config', 'tasuki.yaml'], { cwd });
  const [first, second] = await Promise.all([boot(), boot()]);
  const calls = await callsOn(first, RPC);
  const tasks = [await calls.begin('spin'), await calls.begin('finish')];
  writeFileSync(join(cwd, 'spin'), '');
  const store = await openStore(join(cwd, 'tasks.db'));
  onTestFinished(() => store.close());
  const ended = ({ id }) =>
    expect
      .poll(async () => isTerminal((await store.head(id)).state), { timeout: 40_000, interval: 200 })
      .toBe(true);
  await ended(tasks[0]);
  await expect.poll(() => second.output.stderr).toContain('failed a task that blocks the event loop');

  writeFileSync(join(cwd, 'finish'), '');
  await Promise.all([first, second].map((server) => server.kill('SIGKILL')));
  const third = await callsOn(await boot(), RPC);
  await ended(tasks[1]);
  expect([
    textOf((await third.get(tasks[0].id)).status.message),
    stateOf(await third.get(tasks[1].id)),
  ]).toEqual([expect.stringContaining('blocked its server'), 'COMPLETED']);
});
