import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { compileRules } from '../../src/auth/rules/compile.ts';
import { badAgent } from '../support/bad-agent.ts';
import { callsOn, collect, gate, INTERFACES, outline, stateOf, userMessage } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { callsThrough } from '../support/gateways.ts';
import { mockAgent } from '../support/mock-agent.ts';
import { tasuki, tasukiServe } from '../support/processes.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';
import { http } from '../support/wire.ts';

const DENIED = { reason: 'PERMISSION_DENIED', httpStatus: 403 };
const skill = (id) => ({ id, name: id, description: id });
const desk = { skills: [skill('book'), skill('refund')], run: (task) => task.ask('q', '?') };
const using = (skillId, fields) => ({ metadata: { skillId }, ...fields });
const verdictOn = (call) =>
  call.then(
    () => 'allowed',
    (error) => (error.reason === DENIED.reason ? 'denied' : error.reason),
  );
const as = (server, bearer) => callsOn(server, INTERFACES[0], { bearer });

test.each(INTERFACES)(
  'over $binding $version, deny wins and no match denies, by the 1.0 names',
  async (via) => {
    const rules = [
      { allow: `caller.id == "alice" && version == "${via.version}"` },
      { deny: 'method == "CancelTask"' },
    ];
    const server = await start(desk, { rules });
    const [alice, bob] = [await callsOn(server, via), await callsOn(server, via, { bearer: TOKENS.bob })];
    const { id } = await alice.task('go');
    await expect(alice.cancel(id)).rejects.toMatchObject(DENIED);
    expect(server.logs.at(-1)).toMatchObject({
      decision: 'deny',
      rule: 1,
      caller: 'alice',
      'a2a.method': 'CancelTask',
    });
    await expect(bob.send('go')).rejects.toMatchObject(DENIED);
    await expect(collect(bob.stream('go'))).rejects.toMatchObject(DENIED);
    expect(stateOf(await alice.get(id))).toBe('INPUT_REQUIRED');
  },
);

test.each([
  [[{ allow: 'metadata.tier == "gold"' }], { tier: 'gold' }, 'allowed'],
  [[{ allow: 'true' }, { allow: 'metadata.tier == "gold"' }], {}, 'denied'],
  [[{ allow: 'true' }, { deny: 'has(metadata.sum) && metadata.sum > 100' }], { sum: 'many' }, 'denied'],
  [
    [{ allow: 'true' }, { deny: 'has(metadata.sum) && metadata.sum > 100' }],
    { sum: 99.5, $typeName: 'x' },
    'allowed',
  ],
  [[{ allow: 'caller.id' }], {}, 'denied'],
  [
    [
      {
        allow:
          '"desk" in caller.scopes && caller.scheme == "token" && caller.issuer == "" && size(caller.claims) == 0',
      },
    ],
    {},
    'allowed',
  ],
  [[{ allow: 'agent == "Test agent" && tenant == ""' }], {}, 'allowed'],
  [[], {}, 'denied'],
])('under %j, a message with %j is %s', async (rules, metadata, verdict) => {
  const server = await start(desk, { rules, auth: { tokens: { alice: { secret: 'a', scopes: ['desk'] } } } });
  expect(await verdictOn((await as(server, 'a')).send('go', { metadata }))).toBe(verdict);
});

test.each([
  [{ tier: 'gold' }, { sum: 5 }, 'allowed'],
  [{ tier: 'gold' }, { sum: 5000 }, 'denied'],
  [{ tier: 'gold', sum: 5 }, { sum: 5000 }, 'denied'],
  [{ tier: 'gold', sum: 5000 }, { sum: 5 }, 'denied'],
  [{ tier: 'gold' }, { tier: 'tin' }, 'denied'],
  [{}, { tier: 'gold' }, 'denied'],
])('a message with %j in a request with %j is %s', async (ofMessage, metadata, verdict) => {
  const rules = [{ allow: 'metadata.tier == "gold"' }, { deny: 'has(metadata.sum) && metadata.sum > 100' }];
  const alice = await as(await start(desk, { rules }), TOKENS.alice);
  const request = { message: userMessage('go', { metadata: ofMessage }), metadata };
  expect(await verdictOn(alice.call('SendMessage', request))).toBe(verdict);
});

test('rules that name an agent that is not served, or allow nothing, are warned of', async () => {
  const { logs } = await start(desk, { rules: [{ deny: 'agent == "test-agent"' }] });
  expect(logs.filter(({ level }) => level === 'warn')).toMatchObject([
    { agents: ['test-agent'], served: ['Test agent'] },
    { msg: 'no rule allows anything, so every call is denied' },
  ]);
});

test.each([
  ['user.id == "a"', 'unknown variable "user"'],
  ['caller.id == alice', 'unknown variable "alice"'],
  ['caller.scopes.exists(s, s == t)', 'unknown variable "t"'],
  ['caller.name == "a"', 'caller has no field "name"'],
  ['agent.id == "a"', 'agent is text'],
  ['method in ["GetTask", "message/send"]', 'there is no method "message/send"'],
  ['caller.id.beginsWith("a")', 'unknown function "beginsWith"'],
  ['version == 0.3', 'version is text'],
  ['version == "0.3.0"', 'there is no version "0.3.0"'],
  ['caller in ["bob"]', 'caller is not text'],
  ['caller.scopes == "guest"', 'caller.scopes is a list'],
  ['"tokens" == caller.scheme', 'there is no caller.scheme "tokens"'],
  ['method.startsWith("message/")', 'there is no method "message/"'],
  ['caller.id == “bob”', 'it has curly quotes'],
  ['caller.id = "a"', 'at column 11'],
])('the rule %s is refused at load', (deny, words) => {
  expect(() => compileRules([{ allow: 'true' }, { deny }])).toThrow(`Invalid rules[1]: ${words}`);
});

describe('a rule on a skill', () => {
  test.each([[[{ allow: 'true' }, { deny: 'skill == "refund"' }]], [[{ allow: 'skill == "book"' }]]])(
    '%j is not slipped past',
    async (rules) => {
      const server = await start(desk, { rules });
      const alice = await as(server, TOKENS.alice);
      for (const fields of [{}, using('refund'), using('other'), using(['book']), using(null)])
        await expect(alice.send('go', fields)).rejects.toMatchObject(DENIED);
      const { id } = await alice.task('go', using('book'));
      await expect(alice.send('more', using('refund', { taskId: id }))).rejects.toMatchObject(DENIED);
      expect([
        (await alice.call('ListTasks')).totalSize,
        stateOf(await alice.task('yes', { taskId: id })),
      ]).toEqual([1, 'COMPLETED']);
      expect((await alice.call('GetExtendedAgentCard')).skills.map((one) => one.id)).toEqual(['book']);
    },
  );

  test('binds an upstream whose cards cannot be read, and the metadata of the request', async () => {
    const upstream = await mockAgent(
      { GetExtendedAgentCard: (reply) => reply.error(-32603) },
      { capabilities: { extendedAgentCard: true }, skills: [skill('faq')] },
    );
    const rules = [{ allow: 'true' }, { deny: 'skill == "refund"' }];
    const alice = await callsThrough(upstream, {}, { rules });
    const smuggled = { message: userMessage('x', using('faq')), metadata: { skillId: 'refund' } };
    expect([await verdictOn(alice.send('x')), await verdictOn(alice.call('SendMessage', smuggled))]).toEqual([
      'denied',
      'denied',
    ]);
    await upstream.close();
    const blind = await callsThrough(upstream, {}, { rules: [{ allow: 'skill == "faq"' }] });
    expect([
      await verdictOn(blind.send('x', using('faq'))),
      await verdictOn(blind.call('ListTasks')),
    ]).toEqual(['UNAVAILABLE', 'allowed']);
  });

  test("binds an upstream's extended skills too, and nothing denied reaches it", async () => {
    const upstream = await badAgent();
    const alice = await callsThrough(
      upstream,
      {},
      { rules: [{ allow: 'true' }, { deny: 'skill == "secret" && caller.id != "bob"' }] },
    );
    const bob = await as(alice.gateway, TOKENS.bob);
    await expect(alice.send('hi')).rejects.toMatchObject({
      message: expect.stringContaining('metadata.skillId'),
    });
    expect(upstream.sends()).toEqual([]);
    expect([await verdictOn(alice.send('hi', using('script'))), await verdictOn(bob.send('hi'))]).toEqual([
      'allowed',
      'allowed',
    ]);
    const skillsOf = async (calls) => (await calls.call('GetExtendedAgentCard')).skills.map(({ id }) => id);
    expect([await skillsOf(alice), await skillsOf(bob)]).toEqual([['script'], ['script', 'secret']]);
  });
});

test('the catalogue and the routes for deliveries stand under the rules', async () => {
  const agents = { a: { agent: agentWith(desk) }, b: { agent: agentWith(desk) } };
  const { url } = await start(undefined, {
    agents,
    rules: [{ allow: 'agent == "b" && caller.id == "alice"' }],
  });
  expect((await http(`${url}/agents`)).json.agents.map(({ id }) => id)).toEqual(['b']);
  const statusFor = async (token) =>
    (await http(`${url}/push/deliveries`, { headers: { authorization: `Bearer ${token}` } })).status;
  expect([await statusFor(TOKENS.alice), await statusFor(TOKENS.bob)]).toEqual([200, 403]);
});

describe('a reload', () => {
  test('changes rules, tokens and upstreams, and drops no stream', async () => {
    const { opened, open } = gate();
    const [old, next] = [
      await start(() => opened, { auth: 'none' }),
      await start(() => 'new', { auth: 'none' }),
    ];
    const server = await start(undefined, {
      agents: { moved: { url: old.url }, gone: { url: old.url } },
      rules: [{ allow: 'true' }],
    });
    const at = (name, bearer) => as({ url: `${server.url}/agents/${name}` }, bearer);
    const alice = await at('moved', TOKENS.alice);
    const streams = [alice.stream('go'), (await at('gone', TOKENS.alice)).stream('go')];
    await Promise.all(streams.map((events) => events.next()));

    const auth = { tokens: { bob: TOKENS.bob, carol: 'c' } };
    await server.reload({
      auth,
      rules: [{ allow: 'caller.id == "carol"' }],
      agents: { moved: { url: next.url }, added: { url: next.url } },
    });
    expect([
      await verdictOn(alice.send('x')),
      await verdictOn((await at('moved', TOKENS.bob)).send('x')),
    ]).toEqual(['UNAUTHENTICATED', 'denied']);
    for (const name of ['moved', 'added'])
      expect((await (await at(name, 'c')).task('x')).artifacts[0].parts).toEqual([{ text: 'new' }]);
    await expect(at('gone', 'c')).rejects.toMatchObject({ reason: 'CARD_NOT_FOUND' });
    open('old');
    for (const events of streams)
      expect(outline(await collect(events))).toEqual(['WORKING', 'artifact old', 'COMPLETED']);
  });

  test('leaves the tasks of a moved upstream at the old address', async () => {
    const [old, next] = [await badAgent(), await badAgent()];
    const server = await start(undefined, { agents: { a: { url: old.url } } });
    const alice = await as({ url: `${server.url}/agents/a` }, TOKENS.alice);
    const [waiting, running] = [await alice.task('ask'), await alice.begin('hang')];
    await server.reload({ auth: { tokens: TOKENS }, agents: { a: { url: next.url } } });
    await Promise.all([alice.task('Oslo', { taskId: waiting.id }), alice.cancel(running.id)]);
    expect([...old.tasks.values()].map(stateOf)).toEqual(['COMPLETED', 'CANCELED']);
  });

  test.each([
    [{ rules: [{ allow: 'nobody' }] }, 'unknown variable'],
    [{ rules: undefined }, 'The rules are missing'],
    [{ auth: 'none' }, 'needs a restart'],
    [{ agents: { more: { module: 'x.ts' } } }, 'needs a restart'],
  ])('of %j is refused whole', async (change, words) => {
    const options = { auth: { tokens: TOKENS }, rules: [{ allow: 'caller.id == "alice"' }] };
    const server = await start(desk, options);
    await expect(
      server.reload({ ...options, auth: { tokens: { bob: TOKENS.bob } }, ...change }),
    ).rejects.toThrow(words);
    const verdicts = Object.values(TOKENS).map(async (token) =>
      verdictOn((await as(server, token)).send('x')),
    );
    expect(await Promise.all(verdicts)).toEqual(['allowed', 'denied']);
  });

  test('follows the file, and a bad file keeps the old rules', async () => {
    const { url } = await badAgent();
    const file = join(tempFolder(), 'tasuki.yaml');
    const write = (rule) =>
      writeFileSync(
        file,
        `store: ":memory:"\nauth:\n  tokens: { alice: a }\nagents:\n  bad: { url: "${url}" }\nrules:\n${rule}\n`,
      );
    write('  - allow: false');
    const server = await tasukiServe(['--config', file], {});
    const alice = await as(server, 'a');
    write('  # - allow: false');
    await expect.poll(() => server.output.stderr).toContain('kept the old configuration');
    expect(await verdictOn(alice.send('hi'))).toBe('denied');
    write('  - allow: caller.id == "alice"');
    await expect.poll(() => verdictOn(alice.send('hi'))).toBe('allowed');
  });
});

test('tasuki rules test explains a decision', async () => {
  const { url } = await badAgent();
  const config = {
    auth: { tokens: { alice: { secret: 'a', scopes: ['desk'] } } },
    agents: { bad: { url } },
    rules: [{ allow: '"desk" in caller.scopes' }, { deny: 'skill == "secret"' }],
  };
  const cwd = tempFolder({ 'c.json': JSON.stringify(config) });
  const explain = (...flags) =>
    tasuki(['rules', 'test', '--config', 'c.json', '--caller', 'alice', ...flags], { cwd });
  const [named, unnamed, wrong] = await Promise.all([
    explain('--skill', 'script'),
    explain(),
    explain('--method', 'tasks/get'),
  ]);
  expect(named).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/→ matches\n.*→ no match\nAllowed by rules\[0\]\n$/),
  });
  expect(unnamed).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/With the skill secret:.*Denied by rules\[1\]\n$/s),
  });
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('A2A 1.0') });
});
