import { existsSync } from 'node:fs';
import { join } from 'node:path';
import puppeteer from 'puppeteer-core';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { tempFolder } from '../support/folders.ts';
import { listenOnLoopback, start } from '../support/servers.ts';
import { OPERATOR, WITH_OPERATOR } from './callers.ts';

const FIREFOX = process.env.FIREFOX ?? '/usr/bin/firefox-esr';
const isInstalled = existsSync(FIREFOX);
if (!isInstalled && process.env.REQUIRE_FIREFOX) throw new Error(`${FIREFOX} is not installed`);
if (!isInstalled)
  process.stderr.write(`${FIREFOX} is not installed, so the test that needs it is left out.\n`);

/** Puppeteer turns off telemetry, updates and safe browsing. These turn off the rest that would call out. */
const OFFLINE = {
  'app.normandy.enabled': false,
  'browser.region.update.enabled': false,
  'browser.region.network.url': '',
  'browser.topsites.contile.enabled': false,
  'datareporting.healthreport.documentServerURI': '',
  'dom.push.connection.enabled': false,
  'extensions.blocklist.enabled': false,
  'extensions.systemAddon.update.enabled': false,
  'extensions.webservice.discoverURL': '',
  'network.captive-portal-service.enabled': false,
  'network.dns.disablePrefetch': true,
  'network.sntp.pools': '',
  'network.trr.mode': 5,
  'services.settings.server': 'data:,#remote-settings-dummy/v1',
  'toolkit.telemetry.server': '',
};

/**
 * Playwright needs commands of WebDriver BiDi that Firefox ESR lacks, so Puppeteer drives it. Whatever is not for loopback
 * goes to a proxy of the test's own, which drops it.
 */
async function launchFirefox() {
  const { server } = await listenOnLoopback((request) => request.destroy());
  const proxies = ['http', 'ssl'].flatMap((kind) => [
    [`network.proxy.${kind}`, '127.0.0.1'],
    [`network.proxy.${kind}_port`, server.address().port],
  ]);
  const browser = await puppeteer.launch({
    browser: 'firefox',
    executablePath: FIREFOX,
    env: { ...process.env, HOME: tempFolder(), MOZ_DISABLE_NONLOCAL_CONNECTIONS: '1' },
    extraPrefsFirefox: {
      ...OFFLINE,
      ...Object.fromEntries(proxies),
      'network.proxy.type': 1,
      'network.proxy.failover_direct': false,
    },
  });
  onTestFinished(() => browser.close());
  return browser;
}

test.skipIf(!isInstalled)(
  'in Firefox, one uploads, fills in a form, reloads, reads the timeline and signs out',
  async () => {
    const server = await start(
      {
        inputModes: ['*/*'],
        async run(task) {
          const { size } = await new Response(await task.open(task.message.parts[1])).blob();
          const { data } = await task.ask('seats', 'How many?', { schema: z.object({ seats: z.int() }) });
          await task.step('book', () => 'booked');
          await task.stream('summary', [`**${data.seats}** seats, `, `${size} bytes`]);
        },
      },
      WITH_OPERATOR,
    );
    const page = await (await launchFirefox()).newPage();
    const faults = [];
    page.on('pageerror', ({ message }) => faults.push(message));
    // biome-ignore lint/performance/useDomNodeTextContent: The test reads what is drawn.
    const textIn = (selector) => expect.poll(() => page.$eval(selector, ({ innerText }) => innerText));
    const type = async (selector, text) => (await page.waitForSelector(selector)).type(text);
    const click = (text) => page.locator(`:is(a, button)::-p-text(${text})`).click();

    await page.goto(`${server.url}/console`);
    await type('[name=secret]', OPERATOR);
    await click('Sign in');
    await type('.message', 'book');
    await (await page.$('[type=file]')).uploadFile(join(tempFolder({ 'a.txt': 'x'.repeat(2e6) }), 'a.txt'));
    await click('Send');
    await type('[aria-label=seats]', '2');
    await page.reload();
    await click('Answer');
    await textIn('[role=log]').toMatch(
      /book.*a\.txt.*How many\?.*"seats": 2.*2 seats, 2000000 bytes.*completed/s,
    );
    await textIn('[role=log] strong').toBe('2');
    await click('Timeline');
    await textIn('.timeline').toMatch(/input required.*step book.*completed/s);
    await click('Sign out');
    await textIn('body').toMatch(/^Tasuki\s+Bearer token/);
    await page.evaluate(() => history.back());
    await expect.poll(() => page.evaluate(() => location.hash)).toContain('context=');
    await textIn('body').toMatch(/^Tasuki\s+Bearer token/);
    expect(faults).toEqual([]);
  },
  90_000,
);
