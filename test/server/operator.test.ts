import { expect, test } from 'vitest';
import { textOf } from '../../src/index.ts';
import { callsOn, forever, INTERFACES, stateOf } from '../support/calls.ts';
import { callsThrough } from '../support/gateways.ts';
import { mockServer } from '../support/mock-agent.ts';
import { tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';

const [RPC] = INTERFACES;
const auth = { tokens: { ...TOKENS, olga: { secret: 'token-of-olga', scopes: ['tasuki:operator'] } } };

function chargeCard() {
  throw new Error('The card service is down');
}

const agent = (question = 'Ship?', version = '1') => ({
  version,
  run: (task) =>
    ({
      ask: () => task.ask('ship', question),
      wait: () => task.waitFor('paid', { timeout: '1h' }),
      fail: () => task.step('charge', chargeCard),
      end: () => 'done',
    })[task.text](),
});

test.each(STORES)(
  'an operator lists, cancels and retries the tasks of any caller, on $name',
  { timeout: 90_000 },
  async ({ create }) => {
    const store = await create();
    const first = await start(agent(), { store, auth });
    const before = await callsOn(first, RPC);
    const [held, asking, failed] = [
      await before.task('ask'),
      await before.task('ask'),
      await before.task('fail'),
      await before.task('end'),
    ];
    await first.close();
    const server = await start(agent('Ship now?', '2'), { store, auth });
    const calls = await callsOn(server, RPC);
    const waiting = await calls.begin('wait');
    await calls.begin('yes', { taskId: held.id });
    const operate = (command, ...args) =>
      tasuki(['operator', command, server.url, ...args, '--bearer', 'token-of-olga']);
    async function list(query, bearer = 'token-of-olga') {
      const found = [];
      for (let pageToken = ''; pageToken !== undefined; ) {
        const response = await fetch(
          `${server.url}/operator/tasks?${new URLSearchParams({ ...query, pageToken })}`,
          { headers: { authorization: `Bearer ${bearer}` } },
        );
        if (!response.ok) return response.status;
        const page = await response.json();
        found.push(...page.tasks);
        pageToken = page.nextPageToken;
      }
      return found;
    }

    expect(await list({}, TOKENS.alice)).toBe(403);
    await expect
      .poll(() => list({ waitingFor: 'hold' }))
      .toMatchObject([{ id: held.id, waitingFor: [{ name: expect.stringContaining('ask("ship")') }] }]);
    expect(await list({ waitingFor: 'event' })).toMatchObject([
      { id: waiting.id, caller: 'alice', waitingFor: [{ name: 'paid', until: expect.any(String) }] },
    ]);
    expect(await list({ waitingFor: 'question', until: '2020-01-01T00:00:00Z' })).toEqual([]);
    expect((await operate('list', failed.id)).stdout).toMatch(
      /failed +The card service is down\n\nError: The card service is down\n +at .*chargeCard/,
    );
    expect(JSON.stringify(await calls.get(failed.id))).not.toContain('card service');

    const filter = ['--waiting-for', 'question', '--since', '1h', '--until', '2999-01-01'];
    expect((await operate('cancel', ...filter, '--dry-run')).stderr).toContain('would cancel 1 tasks');
    expect(stateOf(await calls.get(asking.id))).toBe('INPUT_REQUIRED');
    await operate('cancel', ...filter, '--reason', 'The shop has closed');
    const canceled = await calls.get(asking.id);
    expect([
      stateOf(canceled),
      textOf(canceled.status.message),
      stateOf(await calls.get(waiting.id)),
    ]).toEqual(['CANCELED', 'The shop has closed', 'WORKING']);

    const { tasks } = JSON.parse((await operate('retry', failed.id, '-o', 'json')).stdout);
    expect(server.logs.filter(({ by }) => by)).toMatchObject([
      { by: 'token::olga', taskId: asking.id },
      { by: 'token::olga', taskId: failed.id, retriedAs: tasks[0].retriedAs },
    ]);
    await expect(server.cancel(failed.id)).rejects.toMatchObject({ reason: 'TASK_NOT_CANCELABLE' });
  },
);

test('an action with no task and no filter is refused', async () => {
  const { url } = await start(agent(), { auth });
  const headers = { authorization: 'Bearer token-of-olga', 'content-type': 'application/json' };
  for (const body of ['{}', '{"reason":"x"}', '{"stat":"TASK_STATE_WORKING"}'])
    expect((await fetch(`${url}/operator/cancel`, { method: 'POST', headers, body })).status).toBe(400);
});

async function post({ url }, action, request) {
  const headers = { authorization: 'Bearer token-of-olga', 'content-type': 'application/json' };
  const body = JSON.stringify(request);
  return (await fetch(`${url}/operator/${action}`, { method: 'POST', headers, body })).json();
}

test.each(STORES)(
  'a cancel by filter reads no finished task, and misses none that reports progress meanwhile, on $name',
  async ({ create }) => {
    const working = new Set();
    function run(task) {
      if (task.text === 'ask') return task.ask('ship', 'Ship?');
      if (task.text === 'fail') return task.fail('No. '.repeat(10_000));
      working.add(task);
      task.signal.addEventListener('abort', () => working.delete(task));
      return forever();
    }
    const server = await start(run, { store: await create(), auth });
    const send = (text, returnImmediately = false) => server.send(text, { as: 'alice', returnImmediately });
    const [{ task: asking }, { task: failed }] = [await send('ask'), await send('fail')];
    expect(await post(server, 'cancel', { waitingFor: 'question', dryRun: true })).toEqual({
      tasks: [expect.objectContaining({ id: asking.id })],
    });
    await Promise.all(Array.from({ length: 103 }, () => send('work', true)));

    const first = await post(server, 'cancel', { caller: 'alice' });
    expect(working.size).toBe(3);
    for (const task of working) await task.progress('Still working');
    const second = await post(server, 'cancel', { caller: 'alice', pageToken: first.nextPageToken });
    expect([working.size, second.tasks.length, second.nextPageToken]).toEqual([0, 4, undefined]);

    const retried = await post(server, 'retry', { caller: 'alice', dryRun: true });
    expect(retried).toEqual({ tasks: [expect.objectContaining({ id: failed.id })] });
    expect(retried.tasks[0].reason.length).toBeLessThan(1100);
    const { statusAt } = retried.tasks[0];
    expect((await post(server, 'retry', { until: statusAt, dryRun: true })).tasks).toEqual([]);
    expect((await post(server, 'retry', { since: statusAt, dryRun: true })).tasks).toHaveLength(1);
  },
);

test.each(STORES)('a page of the list ends early after large waiting tasks, on $name', async ({ create }) => {
  const run = (task) => task.step('read', () => 'x'.repeat(9 * 2 ** 20)).then(() => task.ask('go', 'Go?'));
  const server = await start(run, { store: await create(), auth });
  const ids = [];
  for (const text of ['a', 'b', 'c']) ids.unshift((await server.send(text, { as: 'alice' })).task.id);
  const filter = { waitingFor: 'question', dryRun: true };
  const first = await post(server, 'cancel', filter);
  const second = await post(server, 'cancel', { ...filter, pageToken: first.nextPageToken });
  expect([first, second].map(({ tasks }) => tasks.map(({ id }) => id))).toEqual([ids.slice(0, 2), [ids[2]]]);
  expect(second.nextPageToken).toBeUndefined();
});

test('a dry run of a retry gives the refusals of the real one', async () => {
  const upstream = await start(agent());
  const { gateway, task } = await callsThrough(upstream, { bearer: TOKENS.alice }, { auth });
  const { id } = await task('fail');
  for (const filter of [{ caller: 'alice' }, { taskId: id }]) {
    const dry = await post(gateway, 'retry', { ...filter, dryRun: true });
    expect(JSON.stringify(dry)).toContain('has a run function');
    expect(dry).toEqual(await post(gateway, 'retry', filter));
  }
});

test('a cancel by filter finds a task whose state is from a later protocol version', async () => {
  const server = await start(agent(), { auth });
  const { task } = await server.send('ask', { as: 'alice' });
  const statusUpdate = { taskId: task.id, contextId: task.contextId, status: { ...task.status, state: 42 } };
  await server.services.store.append({ taskId: task.id, events: [{ statusUpdate }] });
  expect((await post(server, 'cancel', { caller: 'alice', dryRun: true })).tasks).toMatchObject([
    { state: 42 },
  ]);
});

test("the command line takes no agent's address for a filter, and shows what it did before an error", async () => {
  const row = { id: 'task-1', agent: 'desk', caller: 'alice', state: 'TASK_STATE_CANCELED', waitingFor: [] };
  const { url, requests } = await mockServer(({ body }, response) =>
    body.pageToken
      ? response.writeHead(500).end()
      : response.end(JSON.stringify({ tasks: [row], nextPageToken: 'more' })),
  );
  const cancel = (...args) =>
    tasuki(['operator', 'cancel', `${url}/agents/desk`, '--caller', 'alice', ...args]);
  expect([(await cancel()).stderr, requests]).toEqual([expect.stringContaining('Add --agent'), []]);
  expect(await cancel('--agent', 'desk')).toMatchObject({
    stdout: expect.stringMatching(/task-1 .* canceled/),
    stderr: expect.stringContaining('error'),
  });
});

test("server.cancel stops a gateway's task upstream too, and ends it if the upstream is down", async () => {
  const upstream = await start((task) => task.sleep('work', '1h'));
  const { gateway, begin, get } = await callsThrough(upstream, { bearer: TOKENS.alice });
  const [one, other] = [await begin('one'), await begin('other')];
  await gateway.cancel(one.id);
  expect((await (await callsOn(upstream, RPC)).call('ListTasks')).tasks.map(stateOf).sort()).toEqual([
    'CANCELED',
    'WORKING',
  ]);
  await upstream.close();
  await gateway.cancel(other.id, { reason: 'Stuck' });
  expect(stateOf(await get(other.id))).toBe('CANCELED');
});
