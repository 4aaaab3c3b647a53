/** What is typed is never lost or sent twice, and what is shown comes from the server. */
import { join } from 'node:path';
import { expect } from 'vitest';
import * as z from 'zod';
import { gate } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { start, TOKENS } from '../support/servers.ts';
import { attach, goTo, press, say, signIn, test, textIn, textsIn } from './browser.ts';
import { clientOf } from './callers.ts';

const boxOf = (page) => page.getByRole('textbox', { name: 'Message' });
const skill = (id, more) => ({ id, name: id, description: id, ...more });
const asksWhere = async (task) => `To ${(await task.ask('route', 'Where to?')).text}`;

async function expectUnsent(page, text) {
  await boxOf(page).fill(text);
  await boxOf(page).press('Enter');
  await textIn(page.getByRole('alert')).toContain('The conversation had not loaded yet');
  expect(await page.locator('.composer [type=submit]').isDisabled()).toBe(true);
}

test("a skill's schema and a question's give forms, and JSON can be typed too", async () => {
  const seen = [];
  const Trip = z.object({
    to: z.string(),
    seats: z.int().max(9),
    cabin: z.enum(['economy', 'business']).optional(),
    contact: z.object({ email: z.string() }).optional(),
    stops: z.array(z.string()).optional(),
  });
  async function book(task) {
    const { data } = await task.ask('sure', 'Sure?', { schema: z.object({ isSure: z.boolean() }) });
    seen.push(task.input, data);
  }
  const skills = [
    skill('book', { input: Trip, run: book }),
    skill('raw', { inputModes: ['application/json'], run: (task) => void seen.push(task.message.parts) }),
  ];
  const page = await signIn(await start({ skills }), TOKENS.alice);
  const alert = textIn(page.getByRole('alert'));
  await page.getByLabel('Skill').selectOption('book');
  await page.getByLabel('to', { exact: true }).fill('007');
  await press(page, 'Send');
  await alert.toContain('seats is required');
  await page.getByLabel('seats').fill('12');
  await page.getByLabel('cabin').selectOption('business');
  await page.getByLabel('contact › email').fill('a@b');
  await press(page, 'Send');
  await alert.toContain('INVALID_PARAMS');

  await press(page, 'JSON');
  const editor = page.getByLabel('JSON data');
  const trip = { to: '007', seats: 12, cabin: 'business', contact: { email: 'a@b' } };
  expect(JSON.parse(await editor.inputValue())).toEqual(trip);
  await editor.fill(JSON.stringify({ ...trip, extra: 1 }));
  await press(page, 'JSON');
  await alert.toContain('no place');
  await editor.fill(JSON.stringify({ ...trip, seats: 2, stops: ['Naha'] }));
  await press(page, 'JSON');
  await press(page, 'Send');
  await page.getByLabel('isSure').selectOption('No');
  await press(page, 'Answer');
  await textIn(page.getByRole('log')).toContain('completed');

  await page.getByLabel('Skill').selectOption('raw');
  await page.getByLabel('Value').fill('{"id": 9007199254740993}');
  await press(page, 'Send');
  await alert.toContain('would be rounded');
  await page.getByLabel('Value').fill('[1]');
  await press(page, 'Send');
  await expect
    .poll(() => seen)
    .toMatchObject([{ ...trip, seats: 2, stops: ['Naha'] }, { isSure: false }, [{ data: [1] }]]);
});

test('it talks to a server that speaks only the preview of the next version', async () => {
  const page = await signIn(await start(asksWhere, { versions: ['1.1'] }), TOKENS.alice);
  await say(page, 'book');
  await page.getByPlaceholder('Answer the question').waitFor();
  await say(page, 'Naha');
  await textsIn(page.getByRole('log').locator('.parts')).toEqual(['book', 'Where to?', 'Naha', 'To Naha']);
});

test('13 MB is uploaded, with progress', async () => {
  const run = async (task) =>
    `${(await new Response(await task.open(task.message.parts[1])).blob()).size} bytes`;
  const page = await signIn(await start({ run, inputModes: ['*/*'] }), TOKENS.alice);
  const held = gate();
  await page.route('**/files?*', (route) => held.opened.then(() => route.continue()));
  // A buffer of this size takes the browser seconds to decode.
  const folder = tempFolder({ 'big.txt': 'x'.repeat(13e6) });
  await page.locator('[type=file]').setInputFiles(join(folder, 'big.txt'));
  await say(page, 'count');
  await page.getByRole('progressbar', { name: 'Uploading big.txt' }).waitFor();
  held.open();
  await textIn(page.getByRole('log')).toMatch(/big\.txt.*13000000 bytes/s);
});

test.each([true, false])(
  'a message whose reply is lost starts one task, with deduplicate: %s',
  async (deduplicate) => {
    const heard = [];
    const page = await signIn(
      await start({ run: (task) => void heard.push(task.text), inputModes: ['*/*'] }, { deduplicate }),
      TOKENS.alice,
    );
    await boxOf(page).waitFor();
    await page.route('**/jsonrpc', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await attach(page, 'bill.txt', '12');
    await say(page, 'pay once');
    await textIn(page.getByRole('alert')).toContain('The message is kept');
    await page.reload();
    await expect.poll(() => boxOf(page).inputValue()).toBe('pay once');
    await press(page, 'Send');
    await textIn(page.getByRole('log')).toMatch(/pay once.*completed/s);
    await say(page, 'pay once');
    await textsIn(page.locator('.outcome .badge')).toEqual(['completed', 'completed']);
    expect(heard).toEqual(['pay once', 'pay once']);
  },
);

test('what is added while a message is on its way stays, and so does the reason why a file was refused', async () => {
  const run = ({ message }) => `Got ${message.parts.map(({ data, filename }) => filename ?? data).join(' ')}`;
  const server = await start({ run, inputModes: ['*/*'] }, { files: { maxFileBytes: 10 } });
  const page = await signIn(server, TOKENS.alice);
  const editor = page.getByLabel('JSON data');
  const held = gate();
  await press(page, 'JSON');
  await editor.fill('[1]');
  await attach(page, 'first.txt', 'a');
  await page.route('**/jsonrpc', (route) => held.opened.then(() => route.continue()));
  await press(page, 'Send');
  await editor.fill('[2]');
  await attach(page, 'second.txt', 'b');
  await attach(page, 'large.txt', 'c'.repeat(11));
  held.open();
  await textIn(page.getByRole('log')).toMatch(/Got 1 first\.txt\s+completed/);
  await textsIn(page.getByRole('list', { name: 'Attachments' }).locator('bdi')).toEqual(['second.txt']);
  await textIn(page.getByRole('alert')).toContain("large.txt is larger than the agent's limit");
  await press(page, 'Send');
  await textIn(page.getByRole('log')).toMatch(/Got 2 second\.txt\s+completed/);
});

test('a conversation has its own address, keeps its order, and follows other clients', async () => {
  const server = await start({
    reply: ({ text }) => (text === 'hi' ? 'Hello' : undefined),
    async run(task) {
      await task.artifact({ parts: [{ text: `Offer for ${task.text}` }] });
      const { text } = await task.ask('pay', 'Pay?');
      await task.artifact({ parts: [{ text: `Receipt for ${text}` }] });
    },
  });
  const [page, alice] = [await signIn(server, TOKENS.alice), await clientOf(server, 'alice')];
  const shown = (from) => textsIn(from.getByRole('log').locator('.parts'));
  await say(page, 'hi');
  await shown(page).toEqual(['hi', 'Hello']);
  await say(page, 'tea');
  await page.getByPlaceholder('Answer the question').waitFor();
  const [{ id: taskId, contextId }] = (await alice.listTasks()).tasks;
  await alice.send('yes', { taskId });
  await alice.send('cake', { contextId });
  const tasks = ['tea', 'Offer for tea', 'Pay?', 'yes', 'Receipt for yes', 'cake', 'Offer for cake', 'Pay?'];
  await shown(page).toEqual(['hi', 'Hello', ...tasks]);
  await page.reload();
  await shown(page).toEqual(['hi', 'Hello', ...tasks]);
  await shown(await signIn(server, TOKENS.alice, page.url().split('#/')[1])).toEqual(tasks);

  await press(page, 'New conversation');
  await shown(page).toEqual([]);
  await page.goBack();
  await say(page, 'no');
  await shown(page).toEqual(['hi', 'Hello', ...tasks, 'no', 'Receipt for no']);
});

test.each([
  ['ListTasks', 'slow'],
  ['ListTasks', 'lost'],
  ['task-log', 'slow'],
  ['task-log', 'lost'],
])('after a reload, an answer starts no new task while %s is %s', async (read, fault) => {
  const server = await start(asksWhere);
  const alice = await clientOf(server, 'alice');
  const { contextId } = (await alice.send('book')).task;
  const page = await signIn(server, TOKENS.alice, `talk?context=${contextId}`);
  await page.getByPlaceholder('Answer the question').waitFor();
  const held = gate();
  let isLost = fault === 'lost';
  await page.route('**/*', async (route, request) => {
    const isRead = `${request.url()} ${request.postData()}`.includes(read);
    if (isRead && isLost) return route.abort();
    if (isRead) await held.opened;
    return route.continue();
  });
  await page.reload();
  if (isLost) await textIn(page.getByRole('log')).toContain('reconnecting');
  await expectUnsent(page, 'Naha');

  isLost = false;
  held.open();
  await press(page, 'Answer');
  await textsIn(page.getByRole('log').locator('.parts')).toEqual(['book', 'Where to?', 'Naha', 'To Naha']);
  expect((await alice.listTasks()).tasks).toHaveLength(1);
});

test('an answer for the task in the address does not go to a later one while that task is being read', async () => {
  const server = await start(asksWhere, { rules: [{ allow: 'method != "ListTasks"' }] });
  const { id, contextId } = (await (await clientOf(server, 'alice')).send('book')).task;
  const page = await signIn(server, TOKENS.alice, `talk?context=${contextId}`);
  await textIn(page.getByRole('log')).toContain('Nothing here');
  await say(page, 'another');
  await page.getByPlaceholder('Answer the question').waitFor();
  const held = gate();
  await page.route(`**/task-log?id=${id}*`, (route) => held.opened.then(() => route.continue()));
  await page.goto(`${page.url()}&task=${id}`);
  await page.getByPlaceholder('Loading the conversation').waitFor();
  await expectUnsent(page, 'Naha');

  held.open();
  await press(page, 'Answer');
  const shown = ['book', 'Where to?', 'Naha', 'To Naha', 'another', 'Where to?'];
  await textsIn(page.getByRole('log').locator('.parts')).toEqual(shown);
});

test('an example, another view and another agent leave the draft as it is', async () => {
  const skills = [skill('a', { examples: ['Like this'] }), skill('b')];
  const run = (task) => `${task.skill}: ${task.text}: ${task.message.parts[1].filename}`;
  const page = await signIn(
    await start({ skills, run, inputModes: ['*/*'] }, { tenants: { north: {} } }),
    TOKENS.alice,
  );
  await boxOf(page).fill('Mine');
  await press(page, 'Like this');
  await page.getByLabel('Skill').selectOption('b');
  await attach(page, 'a.txt', 'a');
  await goTo(page, 'Tasks');
  for (const index of [1, 0]) await page.getByRole('combobox', { name: 'Agent' }).selectOption({ index });
  await goTo(page, 'Talk');
  await press(page, 'Send');
  await textIn(page.getByRole('log')).toContain('b: Mine\nLike this: a.txt');
});

test('tasks that run for long do not use up the connections of the browser', async () => {
  const page = await signIn(await start((task) => task.sleep('long', '1h')), TOKENS.alice);
  for (let count = 0; count < 7; count++) {
    await press(page, 'New conversation');
    await textIn(page.getByRole('log')).toContain('Start a conversation');
    await say(page, 'wait');
    await expect.poll(() => page.url()).toContain('context=');
  }
  await textIn(page.getByRole('log')).toContain('working');
});

test('a task that is working takes a message, and a caller who may not read still sees its stream', async () => {
  const run = async (task) => `Got ${(await task.receive('next')).text}`;
  const page = await signIn(
    await start(run, { rules: [{ allow: 'method == "SendStreamingMessage"' }] }),
    TOKENS.alice,
  );
  await say(page, 'listen');
  await page.getByPlaceholder('Write to the running task').waitFor();
  await say(page, 'this');
  await textsIn(page.getByRole('log').locator('.parts')).toEqual(['listen', 'this', 'Got this']);
});
