import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { connect, textOf } from '../../src/client/index.ts';
import { serve } from '../../src/index.ts';
import { callsOn, INTERFACES } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';
import { http, rpc } from '../support/wire.ts';

const named = (name, members) => agentWith({ name, run: (task) => `${name} ${task.tenant}`, ...members });
const skill = (id, scopes) => ({ id, name: id, description: id, scopes, run: () => id });
const options = {
  auth: {
    tokens: { alice: { secret: TOKENS.alice, scopes: ['billing', 'south', 'refund'] }, bob: TOKENS.bob },
  },
  tenants: { north: {}, south: { scopes: ['south'] } },
  agents: {
    desk: { agent: named('Desk', { skills: [skill('book'), skill('refund', ['refund'])] }) },
    billing: { agent: named('Billing'), scopes: ['billing'] },
  },
};

describe.each(INTERFACES.filter(({ version }) => version === '1.0'))('over $binding', (via) => {
  test('each agent and tenant has its own card and its own tasks', async () => {
    const { url } = await start(named('Root'), options);
    const places = [
      '',
      '/tenants/north',
      '/agents/desk',
      '/agents/desk/tenants/north',
      '/agents/desk/tenants/south',
    ];
    const callers = await Promise.all(places.map((path) => callsOn({ url: url + path }, via)));
    const tasks = await Promise.all(callers.map((calls) => calls.task('same', { messageId: 'same' })));
    expect(tasks.map((task) => textOf(task.artifacts[0]))).toEqual([
      'Root undefined',
      'Root north',
      'Desk undefined',
      'Desk north',
      'Desk south',
    ]);
    for (const [index, calls] of callers.entries()) {
      expect((await calls.call('ListTasks')).tasks.map(({ id }) => id)).toEqual([tasks[index].id]);
      await expect(calls.get(tasks.at(index - 1).id)).rejects.toMatchObject({ code: -32001 });
    }
  });

  test("an agent's and a tenant's scopes are enforced", async () => {
    const { url } = await start(undefined, options);
    for (const [path, scope] of [
      ['/agents/billing', 'billing'],
      ['/agents/desk/tenants/south', 'south'],
    ]) {
      await expect(
        (await callsOn({ url: url + path }, via, { bearer: TOKENS.bob })).send('x'),
      ).rejects.toThrow(`lacks the scope: ${scope}`);
    }
  });
});

test('a misspelt agent or tenant is an error, and does not lead to the agent at the root', async () => {
  const server = await start(named('Root'), options);
  for (const path of ['/agents/dsek', '/tenants/west', '/agents/desk/tenants/west']) {
    await expect(connect(server.url + path)).rejects.toThrow('no such agent or tenant');
  }
  expect((await rpc(server, 'ListTasks', { tenant: 'constructor' })).json.error.code).toBe(-32602);
});

test('the catalogue shows each caller what it may use, and a 403 names the scope in its challenge', async () => {
  const { url } = await start(undefined, options);
  const as = (name) => ({ headers: { authorization: `Bearer ${TOKENS[name]}` } });
  const catalogue = async (name) =>
    (await http(`${url}/agents`, as(name))).json.agents.map(({ id, skills, tenants }) => [
      id,
      skills.map((one) => one.id),
      tenants.map((one) => one.tenant),
    ]);
  expect(await catalogue('alice')).toEqual([
    ['desk', ['book', 'refund'], ['north', 'south']],
    ['billing', ['default'], ['north', 'south']],
  ]);
  expect(await catalogue('bob')).toEqual([['desk', ['book'], ['north']]]);
  expect((await http(`${url}/agents`, as('nobody'))).status).toBe(401);
  const { status, headers } = await http(`${url}/agents/billing/a2a/rest/tasks`, as('bob'));
  expect([status, headers.get('www-authenticate')]).toEqual([
    403,
    'Bearer realm="a2a", error="insufficient_scope", scope="billing"',
  ]);
});

test('activated extensions are echoed under the name of the version in use', async () => {
  const server = await start({ extensions: [{ uri: 'urn:a', params: { n: 1 } }], run: () => 'ok' });
  const asked = { 'x-a2a-extensions': 'urn:b, urn:a' };
  expect((await rpc(server, 'GetTask', { id: 't' }, asked)).headers.get('a2a-extensions')).toBe('urn:a');
  expect(
    (await rpc(server, 'tasks/get', { id: 't' }, { ...asked, 'a2a-version': '0.3' })).headers.get(
      'x-a2a-extensions',
    ),
  ).toBe('urn:a');
  expect((await connect(server.url)).card.capabilities.extensions[0]).toEqual({
    uri: 'urn:a',
    params: { n: 1 },
  });
});

test('a configuration file names modules beside it, and 0.3 reaches them too', async () => {
  const folder = tempFolder({
    'desk.ts': `import { defineAgent } from 'tasuki'; export default defineAgent({ name: 'Desk', description: 'D', version: '1', run: () => 'ok' });`,
    'tasuki.yaml': 'auth: none\nagents:\n  desk: { module: ./desk.ts }\n  twin: { module: desk.ts }',
  });
  const { url } = await tasukiServe(['--config', join(folder, 'tasuki.yaml')], { cwd: tempFolder() });
  expect(url).toMatch(/\/agents\/desk$/);
  expect(textOf((await (await connect(url, { versions: ['0.3'] })).send('x')).task.artifacts[0])).toBe('ok');
});

test.each([
  [undefined, {}, 'There is no agent to serve'],
  [named('desk'), { agents: { desk: { agent: named('Desk') } } }, 'Two agents have the id "desk"'],
  [undefined, { agents: { 'a/b': { agent: named('A') } } }, 'a name has up to 64 letters'],
  [
    undefined,
    { agents: { desk: { agent: { name: 'Desk' } } } },
    'agents.desk: Invalid agent definition: description',
  ],
  [named('A', { scopes: ['read'] }), { auth: 'none' }, 'nobody can have the scope read'],
])('a server that cannot work does not start (%#)', async (agent, given, words) => {
  await expect(serve(agent, { port: 0, store: ':memory:', logLevel: 'silent', ...given })).rejects.toThrow(
    words,
  );
});
