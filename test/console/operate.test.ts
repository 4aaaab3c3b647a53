import { expect } from 'vitest';
import { start, TOKENS } from '../support/servers.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';
import { goTo, press, say, signIn, test, textIn, textsIn } from './browser.ts';
import { clientOf, OPERATOR, WITH_OPERATOR } from './callers.ts';

async function desk(task) {
  if (task.text.startsWith('ask')) await task.ask('route', 'Where to?');
  await task.step('book', () => 'booked');
  await task.stream('summary', ['All ', 'set']);
}

const linesOf = (page) => page.locator('.task-list li bdi');
const rowsOf = (page) => page.locator('.timeline tbody .clip');

test("an operator filters every caller's tasks, and follows one's timeline live", async () => {
  const server = await start(desk, WITH_OPERATOR);
  const [alice, bob] = [await clientOf(server, 'alice'), await clientOf(server, 'bob')];
  await bob.send('from Bob');
  const page = await signIn(server, OPERATOR, 'tasks');
  await textsIn(linesOf(page)).toEqual(['from Bob']);
  const { task } = await alice.send('ask 予約');
  await textsIn(linesOf(page)).toEqual(['ask 予約', 'from Bob']);

  await page.getByLabel('Caller id').fill('bob');
  await textsIn(linesOf(page)).toEqual(['from Bob']);
  await page.getByLabel('Caller id').fill('');
  await page.getByLabel('State').selectOption('TASK_STATE_INPUT_REQUIRED');
  await textsIn(linesOf(page)).toEqual(['ask 予約']);

  await page.getByRole('link', { name: /ask 予約/ }).press('Enter');
  await textsIn(rowsOf(page)).toEqual(['submitted', 'working', 'input required']);
  expect(await page.getByRole('button', { name: 'Cancel task' }).count()).toBe(0);
  await alice.send('Naha', { taskId: task.id });
  await textsIn(rowsOf(page)).toEqual([
    'submitted',
    'working',
    'input required',
    'working',
    'step book',
    'artifact summary',
    'completed',
  ]);
  const lefts = await page.locator('.mark').evaluateAll((marks) => marks.map((mark) => mark.style.left));
  expect([lefts[0], lefts.at(-1)]).toEqual(['0%', '100%']);
});

test('a caller sees only its own tasks, page by page, and takes one up in Talk', async () => {
  const server = await start(desk, WITH_OPERATOR);
  const alice = await clientOf(server, 'alice');
  const { task } = await alice.send('ask first');
  await (await clientOf(server, 'bob')).send('from Bob');
  await Promise.all(Array.from({ length: 25 }, () => alice.send('later')));
  const page = await signIn(server, TOKENS.alice, 'tasks');
  expect(await page.getByRole('navigation').getByRole('link').allInnerTexts()).not.toContain('Calls');
  await textsIn(linesOf(page)).toEqual(Array(25).fill('later'));
  await press(page, 'Older');
  await textsIn(linesOf(page)).toEqual(['ask first']);

  await linesOf(page).click();
  await press(page, 'Continue in Talk');
  await page.getByPlaceholder('Answer the question').waitFor();
  await say(page, 'Naha');
  await textIn(page.getByRole('log')).toMatch(/ask first.*Where to\?.*Naha.*All set.*completed/s);
  await goTo(page, 'Timeline');
  await textIn(rowsOf(page)).toMatch(/working\nartifact summary\ncompleted$/);
  await page.getByLabel('Task or context id').fill(task.id);
  await textsIn(linesOf(page)).toEqual(['ask first']);
});

test.each([1280, 360])(
  '%i pixels wide, the keyboard opens a task, cancels it and goes back',
  async (width) => {
    const server = await start(desk);
    const alice = await clientOf(server, 'alice');
    await alice.send('older');
    await alice.send('ask');
    const page = await signIn(server, TOKENS.alice, 'tasks', { viewport: { width, height: 700 } });
    const focused = page.locator(':focus');
    await page.getByRole('link', { name: /^ask/ }).press('Enter');
    await textIn(focused).toContain('Cancel task');
    for (const _stop of width > 860 ? ['cancel'] : ['back', 'cancel']) await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await textIn(rowsOf(page)).toContain('canceled');
    await page.keyboard.press('Escape');
    await textsIn(focused.locator('bdi')).toEqual(['ask']);
  },
);

test.each([
  ['an operator', OPERATOR],
  ['its owner', TOKENS.alice],
])('%s sees why a webhook failed, and retries it', async (_who, token) => {
  let status = 503;
  const hook = await webhook(() => status);
  const server = await start(desk, { ...WITH_OPERATOR, push: { ...ALLOW_LOOPBACK.push, giveUpAfterMs: 1 } });
  await (await clientOf(server, 'alice')).send('go', { taskPushNotificationConfig: { url: hook.url } });
  await expect.poll(async () => (await server.listDeliveries())[0].state).toBe('given-up');
  const page = await signIn(server, token, 'webhooks');
  await textIn(page.locator('tbody')).toMatch(/given up.*503/s);
  status = 204;
  await press(page, 'Retry now');
  await textIn(page.locator('tbody')).toContain('delivered');
  expect(hook.accepted.at(-1).statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
});

test('the chart counts calls and errors', async () => {
  const server = await start(desk, WITH_OPERATOR);
  const alice = await clientOf(server, 'alice');
  await alice.send('go');
  await Promise.allSettled([alice.getTask('nope'), alice.getTask('nope')]);
  const page = await signIn(server, OPERATOR, 'calls');
  // The page's own request for the extended card is the fourth.
  await page.getByRole('img', { name: '4 calls and 2 errors over time' }).waitFor();
  expect(await page.locator('.columns .bad').count()).toBeGreaterThan(0);
  await textIn(page.locator('tbody')).toMatch(/GetTask\s+TASK_NOT_FOUND\s+2/);
});

test('the checker runs against the agent in view, and a saved report opens', async () => {
  const server = await start(desk, WITH_OPERATOR);
  const page = await signIn(server, OPERATOR, 'checks');
  const report = page.getByRole('region', { name: 'Report' });
  await press(page, 'Run checks');
  await textIn(report).toMatch(/fail 0.*pass [1-9]/s);
  expect(await report.innerText()).toContain(server.url);

  const open = (value) =>
    page.locator('[type=file]').setInputFiles({
      name: 'r.json',
      mimeType: 'application/json',
      buffer: Buffer.from(JSON.stringify(value)),
    });
  await open({ checks: [{ id: 'a', verdict: 'fine' }] });
  await textIn(page.getByRole('alert')).toMatch(/no JSON report.*verdict/);
  const evidence = [{ request: 'GET /', response: '<b>200</b>' }];
  await open({
    checks: [{ id: 'auth', title: 'Lets anyone in', verdict: 'fail', fix: 'Lock it', evidence }],
  });
  await report.getByText('Lets anyone in').click();
  await textIn(report).toMatch(/Fix: Lock it.*<b>200<\/b>/s);
});
