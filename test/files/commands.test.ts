import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openLocalConsole } from '../../src/console/local/local-console.ts';
import { loadAgent } from '../../src/server/agents/load-agent.ts';
import { tempFolder } from '../support/folders.ts';
import { tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { newDatabase, POSTGRES } from '../support/stores.ts';
import { clientOf, copier, fileIn, inBucket, inFolder, namesIn, S3, textIn } from './support.ts';

const AS_ALICE = ['--bearer', TOKENS.alice];

test('send and chat upload what does not fit in a request, and task download saves it', async () => {
  const large = 'large '.repeat(50_000);
  const cwd = tempFolder({ '大.txt': large, 'small.txt': 'small' });
  const server = await start(copier, { limits: { requestBytes: 200_000 } });
  const files = ['--file', 'small.txt', '--file', '大.txt', '--file', '-'];
  const sent = await tasuki(['send', server.url, ...files, ...AS_ALICE], { cwd, input: large });
  const chatted = await tasuki(['chat', server.url, ...AS_ALICE], { cwd, input: '/file 大.txt\ncopy\n' });
  expect([sent.code, chatted.code]).toEqual([0, 0]);
  const [chat, send] = (await (await clientOf(server)).listTasks()).tasks;
  const kinds = ({ history }) =>
    history[0].parts.map((part) => ['text', 'raw', 'url'].find((kind) => kind in part));
  expect([kinds(send), kinds(chat)]).toEqual([
    ['raw', 'url', 'url'],
    ['text', 'url'],
  ]);

  const { stdout } = await tasuki(['task', 'download', server.url, send.id, '--dir', 'out', ...AS_ALICE], {
    cwd,
  });
  const saved = stdout.trim().split('\n');
  expect(saved[1]).toBe('out/大.txt');
  expect(saved.map((path) => readFileSync(join(cwd, path), 'utf8'))).toEqual(['small', large, large]);
});

async function storeWithFiles() {
  const cwd = tempFolder();
  const store = join(cwd, 'tasks.db');
  const server = await start(copier, { store });
  const client = await clientOf(server);
  const { task } = await client.send([await client.upload('kept', { filename: 'private-name' })]);
  const readFrom = async (options) =>
    textIn(await (await clientOf(await start(copier, options))).download(fileIn(task)));
  return { cwd, store, server, readFrom };
}

test('store backup holds the files, and store erase removes them and their names', async () => {
  const { cwd, store, readFrom } = await storeWithFiles();
  const backedUp = await tasuki(['store', 'backup', 'backup.db', '--store', store], { cwd });
  expect(backedUp.stdout).toContain('and 2 files to backup.db.files');
  const erased = await tasuki(['store', 'erase', 'alice', '--scheme', 'token', '--store', store], { cwd });
  expect([erased.stdout, namesIn(`${store}.files`)]).toEqual([expect.stringContaining('Erased 2 files'), []]);
  for (const path of [store, `${store}-wal`]) expect(readFileSync(path).includes('private-name')).toBe(false);
  expect(await readFrom({ store: join(cwd, 'backup.db') })).toBe('kept');
});

test.runIf(POSTGRES)("store copy brings the files to the new server's storage", async () => {
  const { cwd, store, server, readFrom } = await storeWithFiles();
  await server.close();
  const [{ files }, database] = [await (S3 ? inBucket() : inFolder()), await newDatabase()];
  writeFileSync(join(cwd, 'new.json'), JSON.stringify({ files }));
  const { stdout } = await tasuki(['store', 'copy', store, database, '--config', 'new.json'], { cwd });
  expect(stdout).toContain('Copied 2 files');
  expect(await readFrom({ store: database, files })).toBe('kept');
});

test('replay opens files, and stores none', async () => {
  const cwd = tempFolder({
    'agent.mjs': `export default { name: 'Desk', description: 'Reads.', version: '1', async run(task) {
      const name = await new Response(await task.open(task.message.parts[0])).text();
      await task.file(name, 'result');
      await task.ask(name, 'More?');
    } };`,
  });
  const store = join(cwd, 'tasks.db');
  const client = await clientOf(await start(await loadAgent(join(cwd, 'agent.mjs')), { store }));
  await client.send([await client.upload('invoice')]);
  const { stdout } = await tasuki(['replay', 'agent.mjs', '--store', store], { cwd });
  expect([stdout, namesIn(`${store}.files`).length]).toEqual(['The code fits 1 of 1 unfinished tasks\n', 2]);
});

test("tasuki console gives its page a link to the remote agent's file", async () => {
  const server = await start(copier);
  const part = await (await clientOf(server)).upload('remote');
  const { link, close } = await openLocalConsole(server.url, { bearer: TOKENS.alice }, 0);
  onTestFinished(close);
  const headers = { authorization: `Bearer ${link.split('key=')[1]}` };
  const answer = await fetch(new URL(`${new URL(part.url).pathname}/link`, link), {
    method: 'POST',
    headers,
  });
  expect(await (await fetch((await answer.json()).url)).text()).toBe('remote');
});
