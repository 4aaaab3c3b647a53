import { existsSync } from 'node:fs';
import { text as readAll } from 'node:stream/consumers';
import { type Browser, chromium } from 'playwright-core';
import { test as anyTest, expect, onTestFinished } from 'vitest';

const CHROMIUM = process.env.CHROMIUM ?? '/usr/bin/chromium';
const isInstalled = existsSync(CHROMIUM);

if (!isInstalled) {
  if (process.env.REQUIRE_CHROMIUM) throw new Error(`${CHROMIUM} is not installed`);
  process.stderr.write(`${CHROMIUM} is not installed, so the tests that need it are left out.\n`);
}

const DISABLED_FEATURES = [
  // Each window would load the address bar's pop-ups, which takes more CPU than a test does.
  'WebUIOmniboxPopup,WebUIOmniboxAimPopup',
  // Chromium reads only the last list, so Playwright's is repeated. Some of these would call outside services.
  'AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch',
  'HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,AvoidCorsURLLoaderRestartOnRedirect,ThirdPartyStoragePartitioning',
  'AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,PaintHolding,SuppressFullscreenFromUnfocusedView',
];

let browser: Browser | undefined;

// biome-ignore lint/correctness/noEmptyPattern: Vitest reads what a fixture needs from this pattern.
async function withBrowser({}, use) {
  browser = await chromium.launch({
    executablePath: CHROMIUM,
    // The back-forward cache is on, as it is for users.
    ignoreDefaultArgs: ['--disable-back-forward-cache'],
    args: [`--disable-features=${DISABLED_FEATURES.join(',')}`],
  });
  await use();
  await browser.close();
}

/** A test that may call `openPage`. The tests of one file share a browser. */
export const test = isInstalled
  ? anyTest.extend({ chromium: [withBrowser, { scope: 'file', auto: true }] })
  : anyTest.skip;

/** The test fails if the page throws, breaks its policy, or asks for anything at another origin. */
export async function openPage(url, options) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  const faults = [];
  page.setDefaultTimeout(15_000);
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('request', (request) => {
    const asked = new URL(request.url());
    if (asked.protocol !== 'data:' && asked.origin !== new URL(url).origin) faults.push(asked.href);
  });
  await page.exposeFunction('violated', (directive) => faults.push(directive));
  await page.addInitScript(
    "addEventListener('securitypolicyviolation', (event) => violated(event.violatedDirective))",
  );
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

export async function enterToken(page, token) {
  await page.getByLabel('Bearer token').fill(token);
  await page.keyboard.press('Enter');
  await page.getByRole('navigation').waitFor();
}

export async function signIn({ url }, token, view = 'talk', options = {}) {
  const page = await openPage(`${url}/console#/${view}`, options);
  await enterToken(page, token);
  return page;
}

export async function say(page, text) {
  await page.getByRole('textbox', { name: 'Message' }).fill(text);
  await page.getByRole('button', { name: /^(Send|Answer)$/ }).click();
}

export const attach = (page, name, text, mimeType = 'text/plain') =>
  page.locator('[type=file]').setInputFiles({ name, mimeType, buffer: Buffer.from(text) });

export const press = (page, name) => page.getByRole('button', { name, exact: true }).click();
export const goTo = (page, name) => page.getByRole('link', { name, exact: true }).click();

/** To be matched with `toContain` and the like, until it holds. */
export const textIn = (locator) => expect.poll(async () => (await locator.allInnerTexts()).join('\n'));
export const textsIn = (locator) => expect.poll(() => locator.allTextContents());

export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent('download'), press(page, name)]);
  return { name: file.suggestedFilename(), text: await readAll(await file.createReadStream()) };
}
