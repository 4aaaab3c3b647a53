/** What is particular to the OpenAI Agents SDK. */
import { Agent, Runner, shellTool, tool } from '@openai/agents';
import { runAgent } from 'tasuki/openai-agents';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { collect, stateOf } from '../support/calls.ts';
import { answered, endOf, questionOf, REPLAYS, serveRun } from './desk.ts';
import { say, startModel, use } from './scripted-model.ts';
import { providerAt } from './stacks/openai-agents.js';

test.each(REPLAYS)(
  'a guardrail, a handoff and an agent that is a tool each call their model once in %s runs',
  async (_how, warmAfterWaits) => {
    const { url, requests } = await startModel((results, { model }) => {
      if (model === 'guard') return say('Safe');
      if (model === 'triage') return use(['transfer_to_Billing', {}, 'a']);
      if (model === 'billing')
        return results.length < 2 ? use(['clerk', { input: 'Pay' }, 'b']) : say(results[1]);
      return results.length ? say(`The clerk says: ${results[0]}`) : use(['refund', { order: 'A' }, 'c']);
    });
    const modelProvider = providerAt(url);
    let refunds = 0;
    const refund = tool({
      name: 'refund',
      description: 'Refunds.',
      parameters: z.object({ order: z.string() }),
      needsApproval: async (_context, { order }) => order === 'A',
      execute: (_input, { context }) => `refund ${++refunds} for ${context.user}`,
    });
    const clerk = new Agent({ name: 'Clerk', model: await modelProvider.getModel('clerk'), tools: [refund] });
    const billing = new Agent({
      name: 'Billing',
      model: 'billing',
      tools: [clerk.asTool({ toolName: 'clerk' })],
    });
    const guard = new Agent({ name: 'Guard', model: 'guard' });
    const execute = async ({ input }) => ({
      tripwireTriggered: (await new Runner({ modelProvider }).run(guard, input)).finalOutput !== 'Safe',
    });
    const triage = new Agent({
      name: 'Triage',
      model: 'triage',
      handoffs: [billing],
      inputGuardrails: [{ name: 'safe', execute }],
    });
    const { send, reply, usage, complaints } = await serveRun(
      (task) => runAgent(task, triage, { config: { modelProvider }, context: { user: task.caller.id } }),
      { warmAfterWaits },
    );

    const asked = await send('Refund A');
    expect(questionOf(asked)).toContain('Approve refund with {"order":"A"}?');
    expect(endOf(await reply(asked, 'yes'))).toEqual(answered('The clerk says: refund 1 for alice'));
    const calls = { billing: 2, clerk: 2, guard: 1, triage: 1 };
    expect(requests).toHaveLength(6);
    expect(Object.fromEntries((await usage({})).map((row) => [row.model, row.calls]))).toEqual(calls);
    expect(complaints()).toEqual([]);
    expect((await new Runner({ modelProvider }).run(guard, 'Outside a task')).finalOutput).toBe('Safe');
  },
);

test('the caller never sees an answer that an output guardrail stops', async () => {
  const { url } = await startModel(() => say('The secret is out'));
  const outputGuardrails = [{ name: 'secrets', execute: async () => ({ tripwireTriggered: true }) }];
  const agent = new Agent({ name: 'Desk', model: 'small', outputGuardrails });
  const { client } = await serveRun((task) =>
    runAgent(task, agent, { config: { modelProvider: providerAt(url) } }),
  );
  const events = client.stream('Tell me');
  expect(JSON.stringify(await collect(events))).not.toContain('secret');
  expect(stateOf(events.task)).toBe('FAILED');
});

test("a tool's time limit does not count the wait for approval", async () => {
  const { url } = await startModel((results) => (results.length ? say(results[0]) : use(['refund', {}])));
  const refund = tool({
    name: 'refund',
    description: 'Refunds.',
    parameters: z.object({}),
    needsApproval: true,
    timeoutMs: 1,
    execute: () => 'Paid',
  });
  const agent = new Agent({ name: 'Desk', model: 'small', tools: [refund] });
  const run = (task) => runAgent(task, agent, { config: { modelProvider: providerAt(url) } });
  const { send, reply } = await serveRun(run, { warmAfterWaits: 0 });
  expect(endOf(await reply(await send('Refund'), 'yes'))).toEqual(answered('Paid'));
});

test('a tool that cannot be recorded is refused before any call', async () => {
  const { url, requests } = await startModel(() => say('Hello'));
  const agent = new Agent({
    name: 'Desk',
    model: 'small',
    tools: [shellTool({ shell: { run: async () => ({ output: [] }) } })],
  });
  const { send, logs } = await serveRun((task) =>
    runAgent(task, agent, { config: { modelProvider: providerAt(url) } }),
  );
  expect([stateOf(await send('Go')), requests]).toEqual(['FAILED', []]);
  expect(JSON.stringify(logs)).toContain('cannot record a shell tool');
});

test("the rule for approval sees the input as the tool's schema reads it", async () => {
  const { url } = await startModel((results) =>
    results.length ? say(results[0]) : use(['deploy', { to: 'PROD' }]),
  );
  const deploy = tool({
    name: 'deploy',
    description: 'Deploys.',
    parameters: z.object({ to: z.string().toLowerCase() }),
    needsApproval: async (_context, { to }) => to === 'prod',
    execute: ({ to }) => `Deployed to ${to}`,
  });
  const agent = new Agent({ name: 'Desk', model: 'small', tools: [deploy] });
  const { send, reply } = await serveRun((task) =>
    runAgent(task, agent, { config: { modelProvider: providerAt(url) } }),
  );
  const asked = await send('Deploy');
  expect(questionOf(asked)).toContain('INPUT_REQUIRED Approve deploy');
  expect(endOf(await reply(asked, 'yes'))).toEqual(answered('Deployed to prod'));
});
