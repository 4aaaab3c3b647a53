import { connect } from 'tasuki/client';
import { expect, onTestFinished, vi } from 'vitest';
import { openPage, say, test, textIn } from '../console/browser.ts';
import { runExample, tokenIn } from './run-example.ts';

// A test here compiles an example and opens two browser windows.
vi.setConfig({ testTimeout: 90_000 });

async function startExample() {
  const { printed, cwd } = runExample('browser/serve.ts');
  const [, pageUrl, agentUrl] = await printed(/Open (\S+)\. The agent is at (\S+),/);
  return { pageUrl, agentUrl, token: tokenIn(cwd) };
}

async function open({ pageUrl, agentUrl, token }) {
  // The console's pages may call no other origin, which this one is there to do.
  const context = await (await openPage(pageUrl)).context().browser().newContext();
  onTestFinished(() => context.close());
  const page = await context.newPage();
  await page.goto(pageUrl);
  await page.getByLabel('Agent').fill(agentUrl);
  await page.getByLabel('Token').fill(token);
  return { page, log: page.getByRole('log') };
}

test('a page books a flight at another origin, and shows markup as text', async () => {
  const { page, log } = await open(await startExample());
  await say(page, 'Book a flight');
  await textIn(log).toContain('From where to where?');
  await say(page, '<b>Lisbon</b> to Oslo');
  await textIn(log).toMatch(
    /Booking TK121\s+\{"route".*\s+You are on TK121, <b>Lisbon<\/b> to Oslo\. Your reference is \w+\.$/,
  );
  expect(await log.locator('b').count()).toBe(0);
});

test('the page can read why a wrong token is refused', async () => {
  const { page, log } = await open({ ...(await startExample()), token: 'wrong' });
  await say(page, 'Book a flight');
  await textIn(log).toMatch(/Error: .*credentials/i);
});

test('the same page at an origin that is not allowed starts no task', async () => {
  const [ours, theirs] = await Promise.all([startExample(), startExample()]);
  const { page, log } = await open({ ...ours, pageUrl: theirs.pageUrl });
  await say(page, 'Book a flight');
  await textIn(log).toMatch(/Error: .*Failed to fetch/);
  const desk = await connect(ours.agentUrl, { bearer: ours.token });
  expect((await desk.listTasks()).tasks).toEqual([]);
});
