import { expect, test } from 'vitest';
import { runChecks } from '../../src/check/run-checks.ts';
import { connect } from '../../src/client/index.ts';
import { allowedHosts } from '../../src/support/allowed-hosts.ts';
import { TOKENS } from '../support/servers.ts';
import { broken, set } from './faults/spoilers.ts';
import { faultyProxy } from './proxy.ts';
import { EVERYTHING, goodServer, idsWith, resultsOf } from './subjects.ts';

const JSON_RPC = { bearer: TOKENS.alice, bindings: ['JSONRPC'], versions: ['1.0'] };

async function statesOn({ url }) {
  const { tasks } = await (await connect(url, JSON_RPC)).listTasks({ pageSize: 100 });
  return tasks.map((task) => task.status.state.replace('TASK_STATE_', '')).sort();
}

/** A network in which every host is the given server. It keeps each request that the checker makes. */
function everyHostIs(server) {
  const seen = [];
  function carry(url, init) {
    const { host, pathname } = new URL(url);
    seen.push({ host, ...init });
    return fetch(server.url + pathname, init);
  }
  return { seen, fetch: carry };
}

test('a whole run makes few tasks, and leaves none running', async () => {
  const server = await goodServer();
  await resultsOf(server.url, { connect: JSON_RPC });
  expect(await statesOn(server)).toEqual(['CANCELED', ...Array(5).fill('COMPLETED')]);
});

test('a task that asks is canceled', async () => {
  const server = await goodServer();
  await resultsOf(server.url, { connect: JSON_RPC, prompt: 'ask', only: ['send-answered'] });
  expect(await statesOn(server)).toEqual(['CANCELED']);
});

test('a stopped run cancels even the task of a send that had not returned', async () => {
  const server = await goodServer();
  const stop = new AbortController();
  const run = resultsOf(server.url, { connect: JSON_RPC, prompt: 'hang', signal: stop.signal });
  await expect.poll(() => statesOn(server)).toEqual(['WORKING']);
  stop.abort(new Error('Stopped'));
  await expect(run).rejects.toThrow('Stopped');
  expect(await statesOn(server)).toEqual(['CANCELED']);
});

test('a task that cannot be canceled is named', async () => {
  const { url } = await faultyProxy(await goodServer(), broken('CancelTask'));
  expect(
    (await runChecks(url, { ...EVERYTHING, only: ['send-returns-immediately'] })).leftRunning,
  ).toHaveLength(1);
});

test('once the time is used up, the rest is skipped', async () => {
  const results = await resultsOf((await goodServer()).url, { budgetMs: 0 });
  expect(idsWith(results, 'pass', 'fail', 'warn')).toEqual([]);
});

test('read-only mode only reads', async () => {
  const { url, calls } = await faultyProxy(await goodServer(), {});
  const restart = () => Promise.reject(new Error('Restarted'));
  const results = await resultsOf(url, { readOnly: true, restart });
  expect(calls.filter(({ name = '' }) => /^(Send|Cancel|Create|Delete)/.test(name))).toEqual([]);
  expect(results['auth-enforced'].verdict).toBe('pass');
  expect(results['tasks-survive-restart'].detail).toContain('Read-only');
  expect(idsWith(results, 'fail', 'warn')).toEqual([]);
});

test('another host is called only if allowed, and gets credentials only if trusted', async () => {
  const card = ({ supportedInterfaces: [listed] }) =>
    set(listed, { url: `http://other.invalid${new URL(listed.url).pathname}` });
  const proxy = await faultyProxy(await goodServer(), { card });
  async function sentElsewhere(options, trustedOrigins) {
    const { seen, fetch } = everyHostIs(proxy);
    const connect = { bearer: TOKENS.alice, fetch, trustedOrigins };
    await resultsOf(proxy.url, { ...options, connect, only: ['interfaces-answer', 'card-no-bypass'] });
    return seen.filter(({ host }) => host === 'other.invalid').map(({ headers }) => headers.authorization);
  }
  expect(await sentElsewhere()).toEqual([]);
  expect(new Set(await sentElsewhere({ isAllowed: allowedHosts(['*.invalid']) }))).toEqual(
    new Set([undefined]),
  );
  expect(await sentElsewhere({}, ['http://other.invalid'])).toContain(`Bearer ${TOKENS.alice}`);
});

test('a redirect to another host is not followed', async () => {
  const hosts = [];
  async function fetch(url) {
    hosts.push(new URL(url).host);
    return Response.redirect('http://other.invalid/card.json', 302);
  }
  await expect(runChecks('http://agent.invalid', { connect: { fetch } })).rejects.toThrow('--allow-host');
  expect(hosts).toEqual(['agent.invalid']);
});

test('a remote agent is given no loopback webhook, and its loopback addresses fail', async () => {
  const card = ({ supportedInterfaces: listed }) =>
    listed.unshift({ ...listed[0], url: `http://agent.invalid${new URL(listed[0].url).pathname}` });
  const { seen, fetch } = everyHostIs(await faultyProxy(await goodServer(), { card }));
  const connect = { bearer: TOKENS.alice, fetch };
  const results = await resultsOf('http://agent.invalid', { connect, only: ['push-*', 'card-no-bypass'] });
  expect(results['push-delivered']).toMatchObject({
    verdict: 'skip',
    detail: expect.stringContaining('--webhook-listen'),
  });
  expect(results['card-no-bypass']).toMatchObject({
    verdict: 'fail',
    detail: expect.stringContaining('internal address'),
  });
  expect(
    seen.filter(({ host, body = '' }) => host !== 'agent.invalid' || body.includes('127.0.0.1')),
  ).toEqual([]);
});

test('secrets stay out of the report, even those that the agent repeats', async () => {
  const [alice, bob] = ['alice', 'bob'].map((name) => `SECRET-${name}-${'0123456789'.repeat(12)}`);
  const reply = ({ headers }, { body }) =>
    body.error && set(body.error, { message: `You sent ${headers.authorization}` });
  const card = (served, _reply, { headers }) => set(served, { name: headers.authorization });
  const { url } = await faultyProxy(await goodServer({}, { auth: { tokens: { alice, bob } } }), {
    reply,
    card,
  });
  const report = await runChecks(`${url}/?api_key=SECRET-query`, {
    ...EVERYTHING,
    connect: { bearer: alice, headers: { 'X-Extra': 'SECRET-header' } },
    secondCaller: { bearer: bob },
  });
  expect(JSON.stringify(report)).not.toContain('SECRET');
  expect(report.checks.find(({ id }) => id === 'context-mismatch-refused').detail).toContain(
    'You sent Bearer [redacted]',
  );
});
