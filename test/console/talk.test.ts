import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { createHandler } from '../../src/index.ts';
import { gate } from '../support/calls.ts';
import { mockServer } from '../support/mock-agent.ts';
import { agentWith, listenOnLoopback, start, TOKENS } from '../support/servers.ts';
import { attach, download, openPage, press, say, signIn, test, textIn, textsIn } from './browser.ts';
import { clientOf } from './callers.ts';

const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==';
const base64 = (text) => Buffer.from(text).toString('base64');
const echo = (task) => `Heard ${task.text}`;

test('a question is answered, and artifacts are drawn as they stream', async () => {
  const rest = gate();
  const server = await start({
    skills: [
      { id: 'book', name: 'Book a flight', description: 'One seat.', tags: ['a'], examples: ['予約して'] },
    ],
    async run(task) {
      const route = await task.ask('route', 'どちらまで？');
      await task.artifact({ name: 'ticket', parts: [{ data: { seat: '14A' } }] });
      await task.artifact({
        name: 'map',
        parts: [{ raw: PIXEL, mediaType: 'image/png', filename: 'map.png' }],
      });
      async function* words() {
        yield `To **${route.text}`;
        await rest.opened;
        yield '** at noon';
      }
      await task.stream('summary', words());
    },
  });
  const page = await signIn(server, TOKENS.alice);
  const log = page.getByRole('log');
  await press(page, '予約して');
  await page.keyboard.press('Enter');
  await page.getByPlaceholder('Answer the question').waitFor();
  await say(page, '札幌');
  await textIn(log).toContain('To **札幌');
  rest.open();
  await textIn(log).toContain('completed');

  expect(await log.locator('strong').innerText()).toBe('札幌');
  expect(await log.locator('.said .parts').allInnerTexts()).toEqual(['予約して', 'どちらまで？', '札幌']);
  expect(await log.getByAltText('map.png').evaluate((image) => image.naturalWidth)).toBe(1);
  expect(await download(page, 'Download ticket.json')).toEqual({
    name: 'ticket.json',
    text: '{\n  "seat": "14A"\n}',
  });
  const raw = page.getByRole('complementary', { name: 'Raw events' });
  await raw.locator('summary').last().click();
  await textIn(raw).toContain('"state": "TASK_STATE_COMPLETED"');
});

test("an agent's stored file is downloaded with the viewer's credentials", async () => {
  const page = await signIn(await start((task) => task.file('請求書.txt', 'total: 3')), TOKENS.alice);
  await say(page, 'go');
  expect(await download(page, 'Download 請求書.txt')).toEqual({ name: '請求書.txt', text: 'total: 3' });
});

test('a task is canceled, and the next message keeps the context and carries a file', async () => {
  const seen = [];
  const server = await start({
    inputModes: ['text/plain', 'text/csv'],
    async run(task) {
      seen.push(task);
      if (task.text === 'slow') await once(task.signal, 'abort');
    },
  });
  const page = await signIn(server, TOKENS.alice);
  await say(page, 'slow');
  await press(page, 'Cancel task');
  await textIn(page.getByRole('log')).toContain('canceled');
  await attach(page, '表.csv', 'あ,1', 'text/csv');
  await say(page, 'here');
  await textsIn(page.locator('.outcome .badge')).toEqual(['canceled', 'completed']);

  expect(seen[0].signal.aborted).toBe(true);
  expect(seen[1].contextId).toBe(seen[0].contextId);
  expect(seen[1].message.parts).toEqual([
    { text: 'here' },
    { raw: base64('あ,1'), filename: '表.csv', mediaType: 'text/csv' },
  ]);
});

test('a refused message is explained, and stays in the box', async () => {
  const page = await signIn(await start(echo), TOKENS.alice);
  await attach(page, 'a.pdf', 'x', 'application/pdf');
  await say(page, 'read this');
  await textIn(page.getByRole('alert')).toContain('CONTENT_TYPE_NOT_SUPPORTED');
  await press(page, 'Remove a.pdf');
  await press(page, 'Send');
  await textIn(page.getByRole('log')).toContain('Heard read this');
});

test('Enter sends, but not with Shift or during composition', async () => {
  const heard = [];
  const page = await signIn(await start((task) => void heard.push(task.text)), TOKENS.alice);
  const input = await page.context().newCDPSession(page);
  const enter = (code) =>
    input.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', key: 'Enter', windowsVirtualKeyCode: code });
  await page.locator('textarea:focus').waitFor();
  await input.send('Input.imeSetComposition', { text: 'とうきょう', selectionStart: 5, selectionEnd: 5 });
  await enter(13);
  await input.send('Input.insertText', { text: '東京' });
  // As Safari reports the key that confirms.
  await enter(229);
  await page.keyboard.press('Shift+Enter');
  await page.keyboard.type('now');
  await page.keyboard.press('Enter');
  await textIn(page.getByRole('log')).toContain('completed');
  expect(heard).toEqual(['東京\nnow']);
});

test("an agent's content runs nothing, and loads nothing until it is asked for", async () => {
  const remote = await mockServer(() => ({}));
  const html = `<img src="${remote.url}/tag" onerror="document.title='ran'"><script>document.title='ran'</script>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" onload="document.title='ran'"/>`;
  const server = await start({
    name: html,
    iconUrl: `${remote.url}/icon`,
    run: (task) =>
      task.artifact({
        name: html,
        parts: [
          {
            text: `${html}\n\n![chart](${remote.url}/chart) [script](javascript:alert(1)) [local](/console/api/tasks)`,
          },
          { url: `${remote.url}/file`, mediaType: 'image/png' },
          { url: 'javascript:alert(1)' },
          { text: html, mediaType: 'text/html' },
          { raw: base64(svg), mediaType: 'image/svg+xml', filename: 'logo.svg' },
          { text: `${'>'.repeat(20_000)} deep`, mediaType: 'text/markdown' },
        ],
      }),
  });
  const page = await signIn(server, TOKENS.alice);
  const log = page.getByRole('log');
  await say(page, 'go');
  await textIn(log).toContain('completed');

  expect(await log.locator('.markdown').first().innerText()).toContain(
    "<script>document.title='ran'</script>",
  );
  expect(await page.locator('body :is(img, script, svg, iframe, object)').count()).toBe(0);
  const links = await log.locator('.artifact a').evaluateAll((all) => all.map(({ href }) => href));
  expect(links).toEqual(['tag', 'chart', 'file'].map((path) => `${remote.url}/${path}`));
  expect(await download(page, 'Download logo.svg')).toEqual({ name: 'logo.svg', text: svg });
  expect(await page.title()).not.toBe('ran');
  expect(remote.requests).toEqual([]);

  await log.getByRole('link', { name: /^chart/ }).click();
  await expect.poll(() => remote.requests[0]?.path).toBe('/chart');
  expect(remote.requests[0].headers).not.toHaveProperty('referer');
});

async function shown(...parts) {
  const page = await signIn(await start((task) => task.artifact({ parts })), TOKENS.alice);
  await say(page, 'go');
  await textIn(page.getByRole('log')).toContain('completed');
  return page.locator('.artifact');
}

test('bold text and addresses end where they do in Japanese', async () => {
  const text =
    '便は**「満席」**です。**注意：**詳細はhttps://example.com/佐々木。次に`**「生」**`、2 ** 3 ** 4';
  const artifact = await shown({ text });
  expect(await artifact.locator('strong').allInnerTexts()).toEqual(['「満席」', '注意：']);
  expect(await artifact.locator('a').allInnerTexts()).toEqual(['https://example.com/佐々木']);
});

test("a link's words cannot hide its host", async () => {
  const text = '[https://bank.example](https://other.example) https://bank.example/a';
  expect(await (await shown({ text })).locator('.markdown').innerText()).toBe(
    'https://bank.example (other.example) https://bank.example/a',
  );
});

test('JSON and Markdown are drawn, as files too', async () => {
  const artifact = await shown(
    { raw: base64('# 見出し'), mediaType: 'text/markdown' },
    { raw: base64('{"a":1}'), mediaType: 'application/geo+json' },
    { raw: '/w==', mediaType: 'text/markdown' },
    { text: '[2]', mediaType: 'application/json' },
  );
  expect(await artifact.locator('.markdown').allInnerTexts()).toEqual(['見出し']);
  expect(await artifact.locator('.json').allInnerTexts()).toEqual(['{\n  "a": 1\n}', '[\n  2\n]']);
  expect(await artifact.getByRole('button', { name: 'Download file' }).count()).toBe(4);
});

test('each file of an artifact downloads whole, under its name', async () => {
  const raw = (text, more) => ({ raw: base64(text), ...more });
  const server = await start(async (task) => {
    const parts = [
      { text: 'a,b\n', filename: 'orders.csv' },
      { text: '# Notes', filename: 'notes.md' },
      { text: '1,2\n', filename: 'orders.csv' },
      { text: 'Both are attached.' },
    ];
    await task.artifact({ name: 'export', parts });
    await task.stream('scan', [
      raw('a', { filename: 'scan.bin' }),
      raw('bc'),
      raw('d', { filename: 'scan.bin' }),
    ]);
    await task.stream('log', [{ text: 'one ', filename: 'run.log' }, 'two']);
    await task.artifact({ name: 'report.csv', parts: [{ text: 'x,y' }] });
    await task.artifact({ name: 'result.json', parts: [{ data: 1 }] });
    await task.artifact({
      name: 'page',
      parts: ['%PDF-1', '%PDF-2'].map((text) => raw(text, { mediaType: 'application/pdf' })),
    });
  });
  const page = await signIn(server, TOKENS.alice);
  await say(page, 'go');
  await textIn(page.getByRole('log')).toContain('completed');
  const files = {
    ...{ 'orders.csv': 'a,b\n1,2\n', 'notes.md': '# Notes', 'scan.bin': 'abcd', 'run.log': 'one two' },
    ...{ 'report.csv': 'x,y', 'result.json': '1', 'page.pdf': '%PDF-1', 'page-2.pdf': '%PDF-2' },
  };
  for (const [name, text] of Object.entries(files))
    expect(await download(page, `Download ${name}`)).toEqual({ name, text });
});

test('an archive stays whole when one of its chunks begins like a file', async () => {
  const zip = ['PK\x03\x04a', '%PDF-1', 'PK\x03\x04b', 'PK\x05\x06'];
  const chunks = (...texts) => texts.map((text) => ({ raw: base64(text) }));
  const server = await start(async (task) => {
    await task.stream('pack.zip', chunks(...zip, ...zip));
    await task.stream('pack.tar', chunks('header', '%PDF-1'));
  });
  const page = await signIn(server, TOKENS.alice);
  await say(page, 'go');
  await textIn(page.getByRole('log')).toContain('completed');
  const files = { 'pack.zip': zip.join(''), 'pack-2.zip': zip.join(''), 'pack.tar': 'header%PDF-1' };
  for (const [name, text] of Object.entries(files))
    expect(await download(page, `Download ${name}`)).toEqual({ name, text });
});

test('plain text is shown as written, and Markdown has its source', async () => {
  const plain = '10~12 or 14~16, 2*3*4, 2**3**4, __init__.py, *.ts and *.js, C:\\_a';
  const markdown = `**Note** and *this*: ${plain}`;
  const artifact = await shown(
    { text: markdown },
    { data: 0 },
    { text: plain },
    { text: '**raw**', mediaType: 'text/plain' },
  );
  expect(await artifact.locator('.markdown, .verbatim').allInnerTexts()).toEqual([
    `Note and this: ${plain}`,
    plain,
    '**raw**',
  ]);
  const page = artifact.page();
  await press(page, 'Source');
  await textsIn(artifact.locator('.source')).toEqual([markdown]);
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await press(page, 'Copy');
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(markdown);
});

test('a list of sources is not taken for link definitions, which Markdown hides', async () => {
  const artifact = await shown({ text: 'Sources:\n\n[1]: https://example.com/paper\n[2]: appendix' });
  await textIn(artifact.locator('.markdown')).toMatch(
    /\[1\]: https:\/\/example\.com\/paper\n\[2\]: appendix/,
  );
});

test('a number is shown as it came, or marked if a parser may have rounded it', async () => {
  const json = '[9007199254740993,1.10]';
  const artifact = await shown({ text: json, mediaType: 'application/json' }, { data: JSON.parse(json) });
  expect(await artifact.locator('.json').allInnerTexts()).toEqual([
    '[\n  9007199254740993,\n  1.10\n]',
    '[\n  9007199254740992 (may be rounded),\n  1.1\n]',
  ]);
});

test('JSON that nests too deeply leaves the page working', async () => {
  const artifact = await shown({
    text: '['.repeat(40_000) + ']'.repeat(40_000),
    mediaType: 'application/json',
  });
  expect(await artifact.innerText()).toContain('nests too deeply');
});

test('sending brings a reader who has scrolled up back to the end', async () => {
  const page = await signIn(await start(() => 'line\n'.repeat(100)), TOKENS.alice);
  const log = page.getByRole('log');
  await say(page, 'one');
  await textIn(log).toContain('completed');
  await log.evaluate((box) => box.scrollTo(0, 0));
  await say(page, 'two');
  await textsIn(log.locator('.badge')).toEqual(['completed', 'completed']);
  expect(await log.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)).toBeLessThan(2);
});

test('a card that could not be read can be asked for again', async () => {
  const page = await signIn(await start(echo), TOKENS.alice);
  await page.locator('textarea').waitFor();
  await page.route('**/agent-card.json', (route) => route.abort(), { times: 1 });
  await page.reload();
  await press(page, 'Try again');
  await say(page, 'tea');
  await textIn(page.getByRole('log')).toContain('Heard tea');
});

test('under a base path and a public address, it reaches local agents, tenants and upstreams', async () => {
  const upstream = await start({ name: 'Far', run: () => 'From afar' });
  const handler = await createHandler(undefined, {
    basePath: '/app/a2a',
    publicUrl: (await mockServer(() => ({}))).url,
    store: ':memory:',
    logLevel: 'silent',
    tenants: { north: {} },
    agents: {
      desk: { agent: agentWith({ name: 'Desk', run: (task) => `For ${task.tenant}` }) },
      far: { url: upstream.url, bearer: TOKENS.bob },
    },
  });
  onTestFinished(() => handler.close());
  const { url } = await listenOnLoopback(handler.listener);
  const page = await signIn({ url: `${url}/app/a2a` }, handler.token);
  for (const [index, answer] of [
    [1, 'For north'],
    [2, 'From afar'],
  ]) {
    await page.getByRole('combobox', { name: 'Agent' }).selectOption({ index });
    await say(page, 'go');
    await textIn(page.getByRole('log')).toContain(answer);
  }
});

test('a sign-in lasts through a reload and ends with signing out', async () => {
  const server = await start(echo, {
    versions: ['0.3'],
    auth: { tokens: TOKENS, basic: { carol: 'open-sesame' } },
  });
  const page = await openPage(`${server.url}/console#key=${TOKENS.bob}`);
  await page.locator('[name=secret]').fill('wrong');
  await press(page, 'Sign in');
  await textIn(page.getByRole('alert')).toContain('did not accept');
  await page.getByLabel('Method').selectOption('Password');
  await page.getByLabel('User name').fill('carol');
  await page.locator('[name=secret]').fill('open-sesame');
  await press(page, 'Sign in');
  await textIn(page.getByRole('banner')).toContain('carol');
  await page.reload();
  await say(page, 'tea');
  await textIn(page.getByRole('log')).toContain('Heard tea');
  await press(page, 'Sign out');
  await page.locator('[name=secret]').waitFor();
  expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain('Basic');
});

test('without authentication it opens at once, fits a phone, and follows the theme', async () => {
  const { url } = await start(echo, { auth: 'none' });
  const page = await openPage(`${url}/console`, {
    colorScheme: 'dark',
    viewport: { width: 360, height: 700 },
  });
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await say(page, 'x'.repeat(300));
  await textIn(page.getByRole('log')).toContain('completed');
  expect(await page.locator('html, main').evaluateAll((all) => all.map((box) => box.scrollWidth))).toEqual([
    360, 360,
  ]);
  expect(await background()).toBe('rgb(17, 19, 24)');
  await press(page, 'Theme: auto');
  expect(await background()).toBe('rgb(246, 246, 244)');
});

test('an answer that crosses one from elsewhere is refused and kept, and the page shows the next question', async () => {
  const server = await start(async (task) => {
    await task.ask('pay', 'Pay 10?');
    return `Tip: ${(await task.ask('tip', 'Add a tip?')).text}`;
  });
  const [page, elsewhere] = [await signIn(server, TOKENS.alice), await clientOf(server, 'alice')];
  const log = page.getByRole('log');
  await say(page, 'buy');
  await textIn(log).toContain('Pay 10?');
  await page.route('**/jsonrpc', async (route) => {
    const { taskId, parts } = route.request().postDataJSON().params.message ?? {};
    if (parts?.[0].text === 'yes') await elsewhere.send('sure', { taskId });
    await route.continue();
  });

  await say(page, 'yes');
  await textIn(page.getByRole('alert')).toContain('no longer open');
  await textIn(log).toContain('Add a tip?');
  expect(await page.getByRole('textbox', { name: 'Message' }).inputValue()).toBe('yes');
  await say(page, 'no');
  await textIn(log).toContain('Tip: no');
});
