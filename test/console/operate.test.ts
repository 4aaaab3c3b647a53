import { expect } from 'vitest';
import { asHtml } from '../../src/check/formats/html.ts';
import { listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';
import { goTo, openPage, press, say, signIn, test, textIn, textsIn } from './browser.ts';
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
  await textsIn(linesOf(page)).toEqual(['ask 予約', 'from Bob']);
  await page.getByLabel('State').selectOption('TASK_STATE_INPUT_REQUIRED');
  await textsIn(linesOf(page)).toEqual(['ask 予約']);

  await page.reload();
  await textsIn(linesOf(page)).toEqual(['ask 予約']);
  expect(await page.getByLabel('State').inputValue()).toBe('TASK_STATE_INPUT_REQUIRED');

  await page.getByRole('link', { name: /ask 予約/ }).press('Enter');
  await textsIn(rowsOf(page)).toEqual(['submitted', 'working', 'input required']);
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
  for (const term of [task.id.slice(0, 28), 'nothing like it', 'FIRST']) {
    await page.getByLabel('Search').fill(term);
    await textsIn(linesOf(page)).toEqual(term.includes(' ') ? [] : ['ask first']);
  }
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
])('%s sees whose webhooks failed and why, page by page, and retries one or all', async (_who, token) => {
  let status = 503;
  const hook = await webhook(() => status);
  const server = await start(desk, { ...WITH_OPERATOR, push: { ...ALLOW_LOOPBACK.push, giveUpAfterMs: 1 } });
  const send = (client) => client.send('go', { taskPushNotificationConfig: { url: hook.url } });
  const givenUp = () => expect.poll(async () => (await server.listDeliveries({ state: 'given-up' })).length);
  await send(await clientOf(server, 'bob'));
  await Promise.all(
    Array(52)
      .fill(await clientOf(server, 'alice'))
      .map(send),
  );
  await givenUp().toBe(53);
  const page = await signIn(server, token, 'webhooks?state=given-up');
  const rows = page.locator('tbody tr');
  const others = token === OPERATOR ? 1 : 0;
  await textIn(rows.first()).toMatch(/given up.*alice\sTest agent.*Failing since\s\d\d:.*503/s);
  await press(page, 'Older');
  await expect.poll(() => rows.count()).toBe(2 + others);
  status = 204;
  await page.getByRole('button', { name: 'Retry now' }).first().click();
  await givenUp().toBe(52);
  await press(page, 'Retry all given up');
  await textIn(page.getByRole('status')).toContain(`${51 + others} webhooks`);
  const finished = () =>
    hook.accepted.filter(({ statusUpdate }) => statusUpdate?.status.state === 'TASK_STATE_COMPLETED');
  await expect.poll(() => finished().length).toBe(52 + others);
  await givenUp().toBe(1 - others);
});

test('the chart counts calls and errors', async () => {
  const server = await start(desk, WITH_OPERATOR);
  const alice = await clientOf(server, 'alice');
  await alice.send('go');
  await Promise.allSettled([alice.getTask('nope'), alice.getTask('nope')]);
  const page = await signIn(server, OPERATOR, 'calls');
  await page.getByRole('img', { name: '3 calls and 2 errors over time' }).waitFor();
  expect(await page.locator('.columns .bad').count()).toBeGreaterThan(0);
  await textIn(page.locator('tbody')).toMatch(/GetTask\s+TASK_NOT_FOUND\s+2/);
});

test('the checker runs against the agent in view, and a saved report opens', async () => {
  const server = await start(desk, WITH_OPERATOR);
  const page = await signIn(server, OPERATOR, 'checks');
  const report = page.getByRole('region', { name: 'Report' });
  await press(page, 'Run checks');
  await textIn(report).toMatch(/fail 0.*pass [1-9]/s);
  expect(await report.innerText()).toMatch(
    new RegExp(`^Test agent\\s${server.url}.*Checked .*${new Date().getFullYear()}`),
  );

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
    agent: 'Another desk',
    checkedAt: '2024-06-15T12:00:00Z',
    checks: [{ id: 'auth', title: 'Lets anyone in', verdict: 'fail', fix: 'Lock it', evidence }],
  });
  await report.getByText('Lets anyone in').click();
  await textIn(report).toMatch(/^Another desk\sChecked Jun 1\d, 2024.*r\.json.*Fix: Lock it.*<b>200<\/b>/s);
  expect(await page.getByRole('main').innerText()).not.toContain('Test agent');
});

test('the HTML report is dated, and gives a title most of the width of a phone', async () => {
  const check = {
    title: 'The card is served at its address',
    verdict: 'fail',
    section: '8.2',
    detail: 'No',
    fix: 'Do',
  };
  const checks = [{ ...check, id: 'push-config-survives-restart', evidence: [] }];
  const html = asHtml({ url: 'the agent', checkedAt: '2024-06-15T12:00:00Z', checks });
  const { url } = await listenOnLoopback((_request, response) =>
    response.setHeader('content-type', 'text/html').end(html),
  );
  const page = await openPage(url, { viewport: { width: 360, height: 700 } });
  expect(await page.locator('time').innerText()).toBe('2024-06-15 at 12:00 UTC');
  expect((await page.locator('summary span').boundingBox()).width).toBeGreaterThan(250);
  expect(await page.locator('html').evaluate((root) => root.scrollWidth)).toBe(360);
});
