/** The console as it is deployed: on replicas, behind a proxy, and with real credentials. */
import { readFileSync } from 'node:fs';
import { exportJWK, generateKeyPair } from 'jose';
import Provider from 'oidc-provider';
import { expect, onTestFinished, vi } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { authority } from '../support/certificates.ts';
import { tempFolder } from '../support/folders.ts';
import { startNginx } from '../support/nginx.ts';
import { NGINX_FOLDER } from '../support/optional-tools.ts';
import { freePort } from '../support/postgres.js';
import { tasukiServe } from '../support/processes.ts';
import { listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { newDatabase, POSTGRES, STORES } from '../support/stores.ts';
import {
  attach,
  download,
  enterToken,
  goTo,
  openPage,
  press,
  say,
  signIn,
  test,
  textIn,
  textsIn,
} from './browser.ts';
import { ask, clientOf, OPERATOR, WITH_OPERATOR } from './callers.ts';

vi.setConfig({ testTimeout: 90_000 });

/** Its step hangs in a process that has `HANG` set. */
const AGENT = `export default { name: 'Desk', description: 'B', version: '1', resumable: true, inputModes: ['*/*'],
  async run(task) {
    const file = task.message.parts[1];
    if (file) return task.file('copy.bin', () => task.open(file));
    await task.step('reserve', () => 1);
    await task.step('charge', () => new Promise((done) => process.env.HANG || setTimeout(done, 300)));
    return 'Goes to ' + (await task.ask('route', 'Where to?')).text;
  } }`;

function replicasWith(options) {
  const config = JSON.stringify({ ...WITH_OPERATOR, logLevel: 'error', ...options });
  const cwd = tempFolder({ 'agent.mjs': AGENT, 'tasuki.yaml': config });
  return (port = 0, env = {}) =>
    tasukiServe(['agent.mjs', '--config', 'tasuki.yaml', '--port', `${port}`], { cwd, env });
}

test.skipIf(!POSTGRES)(
  'on two replicas, it follows a task through kill -9 and shows the crash at its time',
  async () => {
    const boot = replicasWith({ store: await newDatabase(), leaseMs: 1500 });
    const [doomed, other] = await Promise.all([boot(0, { HANG: '1' }), boot()]);
    const [caller, operator] = [await signIn(doomed, TOKENS.alice), await signIn(other, OPERATOR, 'tasks')];
    await say(caller, 'book');
    await operator.getByRole('link', { name: /^book/ }).click();
    await textIn(operator.getByRole('region', { name: 'Waiting for' })).toMatch(/step charge\ssince/);
    const killedAt = Date.now();
    await doomed.kill('SIGKILL');
    await textIn(caller.getByRole('status')).toContain('Reconnecting');
    await textsIn(caller.locator('.outcome .badge')).toEqual(['reconnecting']);

    await textsIn(operator.locator('.timeline tbody .clip')).toEqual([
      ...['submitted', 'working', 'step reserve', 'step charge'],
      ...['crash', 'resumed', 'step charge', 'input required'],
    ]);
    await textIn(operator.locator('.timeline')).toMatch(/attempt 1 · cut off.*attempt 2/s);
    const [{ id }] = (await ask(other, 'tasks', OPERATOR)).tasks;
    const { interruptions, timings } = (await ask(other, `task-log?id=${id}&details=true`, OPERATOR)).details;
    const [[{ renewedAt, foundAt }], [, first, second]] = [interruptions, timings];
    const times = [first.from, killedAt, foundAt, second.from, second.to - 250];
    expect(times).toEqual(times.toSorted());
    expect(renewedAt).toBeLessThanOrEqual(foundAt - 1500);

    await (await clientOf(other, 'alice')).send('Naha', { taskId: id });
    await boot(new URL(doomed.url).port);
    await textIn(caller.getByRole('log')).toMatch(/book.*Where to\?.*Naha.*Goes to Naha.*completed/s);
    expect(await caller.getByRole('status').count()).toBe(0);
  },
);

test.skipIf(!NGINX_FOLDER)(
  'behind nginx, with TLS and a path prefix, it talks, moves files and runs the checker',
  async () => {
    const [{ tls, caFile }, front] = [await authority('Ours'), await freePort()];
    const url = `https://127.0.0.1:${front}/desk`;
    const boot = replicasWith({ store: await STORES[0].create(), publicUrl: url });
    const { port } = new URL((await boot(0, { NODE_EXTRA_CA_CERTS: caFile })).url);
    const nginx = startNginx({ 8080: front, 4101: port, 4102: port }, tls);
    await expect.poll(() => connect(url, { tls: { ca: readFileSync(caFile, 'utf8') } })).toBeDefined();

    const page = await openPage(`${url}/console/`, { ignoreHTTPSErrors: true });
    await enterToken(page, OPERATOR);
    await say(page, 'book');
    await page.getByPlaceholder('Answer the question').waitFor();
    await page.reload();
    await say(page, 'Naha');
    await textIn(page.getByRole('log')).toMatch(/Goes to Naha.*completed/s);
    const content = 'z'.repeat(2e6);
    await attach(page, 'big.txt', content);
    await say(page, 'copy');
    expect((await download(page, 'Download copy.bin')).text === content).toBe(true);

    await goTo(page, 'Checks');
    await press(page, 'Run checks');
    const report = page.getByRole('region', { name: 'Report' });
    await report.waitFor({ timeout: 60_000 });
    await textIn(report).toMatch(new RegExp(`${url}.*fail 0.*pass \\d\\d`, 's'));
    expect(nginx.statuses().filter((status) => status >= 500)).toEqual([]);
  },
);

async function oidcProvider(audience) {
  const { url, server } = await listenOnLoopback();
  const { privateKey } = await generateKeyPair('RS256', { extractable: true });
  const client = {
    client_secret: 'secret',
    grant_types: ['client_credentials'],
    redirect_uris: [],
    response_types: [],
  };
  let ttl = 0;
  const provider = new Provider(url, {
    clients: ['dana', 'erin'].map((client_id) => ({ ...client, client_id })),
    jwks: { keys: [await exportJWK(privateKey)] },
    ttl: { ClientCredentials: () => ttl },
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        defaultResource: () => audience,
        getResourceServerInfo: () => ({ scope: 'tasuki:operator', accessTokenFormat: 'jwt' }),
      },
    },
  });
  server.on('request', provider.callback());
  async function tokenFor(name, seconds, scope = '') {
    ttl = seconds;
    const response = await fetch(`${url}/token`, {
      method: 'POST',
      headers: { authorization: `Basic ${btoa(`${name}:secret`)}` },
      body: new URLSearchParams({ grant_type: 'client_credentials', scope }),
    });
    return (await response.json()).access_token;
  }
  return { issuer: url, tokenFor };
}

test("when an OIDC provider's token expires, its user gets everything back, and another user nothing", async () => {
  const audience = 'urn:desk';
  const { issuer, tokenFor } = await oidcProvider(audience);
  const run = async (task) => `${task.caller.id} goes to ${(await task.ask('route', 'Where to?')).text}`;
  const server = await start({ run, inputModes: ['*/*'] }, { auth: { oidc: { issuer, audience } } });
  const page = await signIn(server, `Bearer ${await tokenFor('dana', 300)}`);
  const [log, box] = [page.getByRole('log'), page.getByRole('textbox', { name: 'Message' })];
  onTestFinished(() => vi.useRealTimers());
  /** Puts the server's clock past the token's end. */
  async function expire() {
    vi.setSystemTime(Date.now() + 600_000);
    await page.getByText('Your sign-in has expired').waitFor();
    vi.useRealTimers();
  }
  await say(page, 'book');
  await page.getByPlaceholder('Answer the question').fill('Naha');
  await attach(page, 'note.txt', 'hello');
  await expire();
  expect(await page.locator('body').innerText()).not.toMatch(/claim|exp"|Where to/);

  await enterToken(page, await tokenFor('dana', 300));
  await press(page, 'Answer');
  await textIn(log).toMatch(/book.*Where to\?.*Naha.*note\.txt.*dana goes to Naha/s);
  await box.fill('private');
  await expire();
  await enterToken(page, await tokenFor('erin', 600, 'tasuki:operator'));
  await textIn(page.getByRole('banner')).toMatch(/erin\s+operator/);
  await textIn(log).toContain('Nothing here');
  expect(await box.inputValue()).toBe('');
});

test('a client certificate opens it at once, with its scopes', async () => {
  const { caFile, tls, client } = await authority('Ours');
  const auth = { mtls: { caFile, scopes: { erin: ['tasuki:operator'] } } };
  const { url } = await start((task) => `Hello ${task.caller.id}`, { tls, auth });
  const stranger = await openPage(`${url}/console`, { ignoreHTTPSErrors: true });
  await textIn(stranger.getByRole('main')).toContain('such as a client certificate');

  const { cert, key } = await client('erin');
  const clientCertificates = [{ origin: url, cert: Buffer.from(cert), key: Buffer.from(key) }];
  const page = await openPage(`${url}/console`, { ignoreHTTPSErrors: true, clientCertificates });
  await say(page, 'hi');
  await textIn(page.getByRole('log')).toContain('Hello erin');
  await goTo(page, 'Tasks');
  await textIn(page.locator('.task-list')).toMatch(/hi.*erin.*Every caller's/s);
  await goTo(page, 'Checks');
  await textIn(page.getByRole('main')).toContain('cannot use your client certificate');
});

/** Signs out on a later page and goes back. Resolves to the browser's reasons if it did not use the back-forward cache. */
async function goBackAfterSignOut(server) {
  const page = await signIn(server, TOKENS.alice);
  const devtools = await page.context().newCDPSession(page);
  let refusals: string[] | undefined;
  await devtools.send('Page.enable');
  devtools.on('Page.frameNavigated', ({ type }) => {
    if (type === 'BackForwardCacheRestore') refusals = [];
  });
  devtools.on('Page.backForwardCacheNotUsed', ({ notRestoredExplanations }) => {
    refusals = ['not used', ...notRestoredExplanations.map(({ reason }) => reason)];
  });
  await say(page, 'go');
  await textIn(page.getByRole('log')).toContain('completed');
  await expect.poll(() => page.url()).toContain('context=');
  const inCache = page.url();
  await page.goto(`${server.url}/console?again`);
  await press(page, 'Sign out');
  await page.getByLabel('Bearer token').waitFor();

  // Playwright loses track of a page that is restored from the cache.
  const read = async (expression) => (await devtools.send('Runtime.evaluate', { expression })).result.value;
  await read('history.back()');
  await expect.poll(() => refusals).toBeDefined();
  expect(await read('document.body?.innerText ?? ""').catch(() => '')).not.toContain('secret');
  await expect.poll(() => read('location.href + document.body.innerText')).toMatch(/Bearer token/);
  expect(await read('location.href')).toBe(inCache);
  expect(await read('JSON.stringify(sessionStorage)')).toBe('{}');
  return refusals;
}

test('a page that comes back from the back-forward cache after a sign-out has no session', async () => {
  const server = await start(() => 'The secret answer');
  let refusals = await goBackAfterSignOut(server);
  // A busy browser may leave a page out of its cache.
  for (let tries = 1; tries < 5 && refusals.length > 0; tries++) refusals = await goBackAfterSignOut(server);
  expect(refusals).toEqual([]);
});
