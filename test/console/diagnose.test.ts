/** What an operator finds out about a task, and does about it. */
import { expect } from 'vitest';
import * as z from 'zod';
import { say as answer, startModel, use } from '../models/scripted-model.ts';
import { build } from '../models/stacks/ai.js';
import { forever } from '../support/calls.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { goTo, press, signIn, test, textIn, textsIn } from './browser.ts';
import { clientOf, OPERATOR, WITH_OPERATOR } from './callers.ts';

const region = (page, name) => textIn(page.getByRole('region', { name, exact: true }));
const show = (page, { id }) => page.evaluate((id) => location.assign(`#/tasks?id=${id}`), id);

test("a failure comes first and whole, for operators only, and its caller's reference finds it to retry", async () => {
  let [isBroken, charges] = [true, 0];
  const long = `${'Very long. '.repeat(60)}The end`;
  async function* breaks() {
    yield 'Half';
    throw new Error('The stream broke');
  }
  const server = await start(async (task) => {
    if (task.text === 'stream') await task.stream('answer', breaks());
    await task.step('charge', () => ++charges);
    if (isBroken) throw new RangeError(long, { cause: new Error('The disk is full') });
  }, WITH_OPERATOR);
  const alice = await clientOf(server, 'alice');
  const [{ task: streamed }, { task }] = [await alice.send('stream'), await alice.send('pay')];
  const own = await signIn(server, TOKENS.alice, `tasks?id=${task.id}`);
  await region(own, 'Error').toMatch(/^The agent failed/);
  expect(await own.locator('body').innerText()).not.toMatch(/Very long|disk|Retry/);

  const page = await signIn(server, OPERATOR, `tasks?id=${streamed.id}`);
  await region(page, 'Error').toContain('Error: The stream broke');
  await region(page, 'Timeline').toMatch(/artifact answer.*The stream broke/s);
  await page.getByLabel('Search').fill(task.status.message.parts[0].text);
  await textsIn(page.locator('.task-list li bdi')).toEqual(['pay']);
  await page.locator('.task-list li a').click();
  await region(page, 'Error').toMatch(/^RangeError: Very long.*The end.*Caused by: Error: The disk is full/s);
  isBroken = false;
  await press(page, 'Retry task');
  await press(page, 'Retry it');
  await region(page, 'Task').toMatch(/completed.*Retry of.*step charge\skept from the task that failed/s);
  expect(charges).toBe(1);
  await goTo(page, task.id);
  await region(page, 'Task').toContain('Retried as');
});

test('it says what each task waits for, since and until when, and an operator cancels any', async () => {
  const far = await start({ name: 'Far desk', run: forever });
  const remote = await clientOf(far, 'bob');
  const busy = () => Promise.reject(new Error('The bank is busy'));
  const works = {
    step: (task) => task.step('render', forever),
    retry: (task) =>
      task.step('charge', busy, { retry: { attempts: 3, delayMs: 3600_000, maxDelayMs: 3600_000 } }),
    sleep: (task) => task.sleep('cool off', '2h'),
    delegate: (task) => task.delegate('quote', remote, 'go'),
  };
  const server = await start((task) => works[task.text](task), WITH_OPERATOR);
  const alice = await clientOf(server, 'alice');
  const page = await signIn(server, OPERATOR, 'tasks');
  const waits = region(page, 'Waiting for');
  const open = async (text) => show(page, (await alice.send(text, { returnImmediately: true })).task);
  await open('step');
  await waits.toMatch(/step render\ssince \d/);
  await open('retry');
  await waits.toMatch(
    /retry charge, attempt 2\ssince .*next attempt at .*\(in (59|60)\.\d min\)\sThe bank is busy/,
  );
  await open('delegate');
  await waits.toMatch(/delegation quote.*as task/s);
  await waits.toContain(
    `To Far desk at ${remote.interface.url}, as task ${(await remote.listTasks()).tasks[0].id}`,
  );
  await open('sleep');
  await waits.toMatch(/sleep cool off\ssince .*until .*\(in 2\.0 h\)/);

  await page.getByLabel('Waiting for', { exact: true }).first().selectOption('sleep');
  await textIn(page.locator('.task-list li')).toMatch(/^sleep\s.*Sleeps: cool off, until [^\n]*$/s);
  await press(page, 'Cancel task');
  await page.getByLabel('Reason').fill('Out of season');
  await press(page, 'Cancel it');
  await region(page, 'Timeline').toMatch(/sleep cool off\snever ended.*canceled\sOut of season/s);
});

test('a caller cancels its own task of an agent that is not in view, and continues it there', async () => {
  const agent = (name) => ({ agent: agentWith({ name, run: (task) => task.ask('q', 'Well?') }) });
  const server = await start(undefined, { agents: { a: agent('A'), b: agent('B') } });
  const { task } = await (await clientOf({ url: `${server.url}/agents/b` }, 'alice')).send('for B');
  const page = await signIn(server, TOKENS.alice, `tasks?id=${task.id}`);
  await press(page, 'Cancel task');
  await region(page, 'Timeline').toContain('canceled');
  await press(page, 'Continue in Talk');
  await page.getByPlaceholder('Write to B').waitFor();
  await textIn(page.getByRole('log')).toMatch(/for B.*Well\?.*canceled/s);
});

test('a task on hold is marked, and shows the call that diverged', async () => {
  const options = { ...WITH_OPERATOR, store: await STORES[0].create() };
  const deploy = (version, name) =>
    start({ version, run: (task) => task.step(name, () => 1).then(() => task.ask('q', 'Well?')) }, options);
  const before = await deploy('1', 'charge');
  const { task } = await (await clientOf(before, 'alice')).send('buy');
  await before.close();
  const after = await deploy('2', 'debit');
  await (await clientOf(after, 'alice')).send('yes', { taskId: task.id, returnImmediately: true });
  await expect.poll(() => after.services.store.countOnHold('Test agent')).toBe(1);
  const page = await signIn(after, OPERATOR, `tasks?waits=hold&id=${task.id}`);
  await textsIn(page.locator('.task-list .badge')).toEqual(['on hold']);
  await region(page, 'On hold').toMatch(/step\("charge"\) was recorded.*version 1\./s);
});

test('a shutdown in the middle of a step is shown as one, with the attempt that it cut off', async () => {
  const options = { ...WITH_OPERATOR, store: await STORES[0].create() };
  const deploy = (work) => start({ resumable: true, run: (task) => task.step('render', work) }, options);
  const before = await deploy(forever);
  const { task } = await (await clientOf(before, 'alice')).send('go', { returnImmediately: true });
  await expect.poll(() => before.services.store.memos(task.id)).toHaveLength(2);
  await before.close();
  const page = await signIn(await deploy(() => {}), OPERATOR, `tasks?id=${task.id}`);
  await region(page, 'Timeline').toMatch(/attempt 1 · cut off.*shutdown.*resumed.*attempt 2.*completed/s);
});

test('model and tool calls are on the timeline with their tokens, and usage is summed by caller', async () => {
  const { url } = await startModel(([result]) => (result ? answer(result) : use(['find', { order: 'A' }])));
  const tools = [{ name: 'find', schema: z.object({ order: z.string() }), execute: () => 'Found it' }];
  const server = await start(build({ url, tools }), WITH_OPERATOR);
  const [alice, bob] = [await clientOf(server, 'alice'), await clientOf(server, 'bob')];
  const [{ task }] = await Promise.all([alice.send('one'), bob.send('two'), bob.send('three')]);
  const page = await signIn(server, OPERATOR, `tasks?id=${task.id}`);
  await region(page, 'Task').toMatch(
    /Usage\s20 tokens in, 10 out.*model \S+\s10 tokens in, 5 out.*tool find.*model \S+\s10 tokens in, 5 out/s,
  );
  await goTo(page, 'Usage');
  await textIn(page.locator('.total')).toMatch(
    /^bob \w+\s4\s40\s20\salice \w+\s2\s20\s10\sAll callers\s6\s60\s30$/,
  );
  await goTo(page, 'alice');
  await textsIn(page.locator('.task-list li bdi')).toEqual(['one']);
});
