import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folderStorage } from '../../src/files/folder.ts';
import { FileWrite } from '../../src/files/write.ts';
import { forever, stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';
import { newDatabase, POSTGRES } from '../support/stores.ts';
import {
  asCaller,
  bytes,
  clientOf,
  copier,
  fileIn,
  hashOf,
  inFolder,
  MIB,
  SETUPS,
  textIn,
} from './support.ts';

const NOT_FOUND = { reason: 'FILE_NOT_FOUND', httpStatus: 404 };

describe.each(SETUPS)('$name', ({ create }) => {
  test('a file larger than a request goes in and out, and can be read after a restart on another port', async () => {
    const { options } = await create();
    const first = await start(copier, options);
    const client = await clientOf(first);
    const description = { filename: '請求書 «1»\u0000.pdf', mediaType: 'application/pdf' };
    const part = await client.upload(bytes(17 * MIB), description);
    const { task } = await client.send([part]);
    expect(task.history[0].parts).toEqual([part]);
    expect(task.artifacts).toMatchObject([{ name: description.filename, parts: [description] }]);
    const second = await start(copier, options);
    await first.close();

    const later = await clientOf(second);
    expect(await hashOf(await later.download(fileIn(task)))).toBe(await hashOf(bytes(17 * MIB)));
    const { url } = fileIn(await later.getTask(task.id));
    const range = await fetch(url, asCaller('alice', { range: 'bytes=9000000-9000015' }));
    expect([range.status, await range.text()]).toEqual([206, '9000000 9000000 ']);
    expect(range.headers.get('etag')).toBe(`"${await hashOf(bytes(17 * MIB))}"`);
    expect(stateOf((await later.send([part])).task)).toBe('COMPLETED');
  });

  test.each([0, 8 * MIB])('a file of exactly %d bytes is whole', async (size) => {
    const client = await clientOf(await start(copier, (await create()).options));
    expect(await hashOf(await client.download(await client.upload(bytes(size))))).toBe(
      await hashOf(bytes(size)),
    );
  });

  test('an upload that is cut off, or passes a limit, leaves nothing', async () => {
    const { options, stored } = await create({ files: { maxFileBytes: 10 * MIB, maxCallerBytes: 12 * MIB } });
    const server = await start(copier, options);
    const client = await clientOf(server);
    async function* broken() {
      yield* bytes(9 * MIB);
      await expect.poll(stored).toHaveLength(1);
      throw new Error('The disk is gone');
    }
    await expect(client.upload(broken())).rejects.toThrow('The disk is gone');
    await expect.poll(stored).toEqual([]);
    await expect(client.upload(bytes(11 * MIB))).rejects.toMatchObject({ reason: 'REQUEST_TOO_LARGE' });
    expect(await stored()).toEqual([]);

    const both = await Promise.allSettled([1, 2].map(() => client.upload(bytes(7 * MIB))));
    const refused = both.filter(({ reason }) => reason?.reason === 'RESOURCE_EXHAUSTED');
    expect(refused.length).toBeGreaterThan(0);
    expect(await stored()).toHaveLength(2 - refused.length);
    await (await clientOf(server, 'bob')).upload(bytes(7 * MIB));
  });

  test('an unused upload expires, and a used one lasts as long as the last task that names it', async () => {
    const { options, stored } = await create({ files: { unusedMs: 2000 }, retentionMs: 200 });
    const client = await clientOf(await start((task) => task.ask('more', 'More?').then(() => {}), options));
    const used = await client.upload('used');
    const sends = [await client.send([used]), await client.send('none')];
    const unused = await client.upload('unused');
    await expect.poll(stored).toHaveLength(1);
    await expect(client.download(unused)).rejects.toMatchObject(NOT_FOUND);
    await expect(client.send([unused])).rejects.toThrow('message.parts[0].url: the file was not found');

    const keeper = (await client.send([used])).task;
    await client.send([used], { taskId: sends[1].task.id });
    await client.cancelTask(sends[0].task.id);
    await expect.poll(async () => (await client.listTasks()).totalSize).toBe(1);
    expect(await textIn(await client.download(used))).toBe('used');
    await client.cancelTask(keeper.id);
    await expect.poll(stored).toEqual([]);
  });

  test("erase removes one caller's uploads and results, at every tenant", async () => {
    const { options, stored } = await create({ tenants: { north: {} } });
    const server = await start(copier, options);
    const [alice, bob] = [await clientOf(server), await clientOf(server, 'bob')];
    await alice.send([await alice.upload('used')]);
    await (await clientOf({ url: `${server.url}/tenants/north` })).upload('unused');
    const kept = await bob.upload('kept');
    expect(await server.erase({ scheme: 'token', id: 'alice' })).toBe(1);
    expect(await stored()).toEqual([kept.url.split('/').at(-1)]);
  });

  test('a process that is killed while it writes leaves one whole artifact, and nothing else', async () => {
    const { options, stored } = await create({ leaseMs: 500, auth: { tokens: TOKENS } });
    const cwd = tempFolder({
      'tasuki.json': JSON.stringify(options),
      'agent.mjs': `export default { name: 'Test agent', description: 'Hangs.', version: '1.0.0', resumable: true,
        run: (task) => task.file('big', async function* () { yield Buffer.alloc(9 << 20); await new Promise(() => {}); }) };`,
    });
    const doomed = await tasukiServe(['agent.mjs', '--config', 'tasuki.json'], { cwd });
    const { task } = await (await clientOf(doomed)).send('go', { returnImmediately: true });
    await expect.poll(stored).toEqual([expect.stringMatching(/\.part$/)]);
    await doomed.kill('SIGKILL');

    const client = await clientOf(
      await start({ resumable: true, run: (task) => task.file('big', 'whole') }, options),
    );
    const done = await client.wait(task.id);
    expect(done.artifacts).toHaveLength(1);
    expect(await textIn(await client.download(fileIn(done)))).toBe('whole');
    await expect.poll(stored).toEqual([fileIn(done).url.split('/').at(-1)]);
  });

  test('a task that is canceled while it writes leaves nothing', async () => {
    const { options, stored } = await create();
    async function* endless() {
      yield* bytes(9 * MIB);
      await forever();
    }
    const client = await clientOf(await start((task) => task.file('big', endless()), options));
    const { task } = await client.send('go', { returnImmediately: true });
    await expect.poll(stored).toHaveLength(1);
    expect((await client.cancelTask(task.id)).artifacts).toBeUndefined();
    await expect.poll(stored).toEqual([]);
  });
});

test.runIf(POSTGRES)(
  'a replica with a folder of its own says so, and neither stores nor deletes a file',
  async () => {
    const [store, mine, other] = [await newDatabase(), await inFolder(), await inFolder()];
    const first = await start(copier, { store, files: mine.files, leaseMs: 1000 });
    const part = await (await clientOf(first)).upload('kept');
    const second = await start(copier, { store, files: other.files });
    const client = await clientOf(second);
    const uses = [() => client.upload('lost'), () => client.download(part), () => client.send([part])];
    for (const use of uses) await expect(use()).rejects.toThrow('Replicas need shared storage');
    await expect(second.erase({ scheme: 'token', id: 'alice' })).rejects.toThrow(
      'Replicas need shared storage',
    );
    expect(stateOf((await client.send('no file')).task)).toBe('COMPLETED');
    expect(JSON.stringify(second.logs.find(({ msg }) => msg === 'files cannot be used here'))).toContain(
      other.files.folder,
    );
    expect(await other.stored()).toEqual([]);
    await expect.poll(mine.stored).toEqual([]);
  },
);

test('a file that has lost bytes on the disk is refused, and one that loses them meanwhile breaks its download', async () => {
  const { files, stored } = await inFolder();
  const client = await clientOf(await start(copier, { files }));
  const part = await client.upload(bytes(32 * MIB));
  const underWay = await client.download(part);
  truncateSync(join(files.folder, (await stored())[0]), 30 * MIB);
  await expect(hashOf(underWay)).rejects.toMatchObject({ reason: 'CONNECTION_LOST' });
  await expect(client.download(part)).rejects.toThrow('missing or damaged');
});

test('a disk that fills up leaves no row and no half file', async () => {
  const { files, stored } = await inFolder();
  const { services } = await start(copier, { files });
  const folder = folderStorage(files.folder);
  async function* untilFull(chunks) {
    for await (const chunk of chunks) {
      yield chunk;
      throw Object.assign(new Error('no space left on device'), { code: 'ENOSPC' });
    }
  }
  const storage = { ...folder, write: (key, chunks) => folder.write(key, untilFull(chunks)) };
  const rows = services.store.files;
  const target = { rows, storage, settings: services.settings.files, pendingMs: 60_000 };
  const write = new FileWrite(target, { agent: 'a', owner: 'o', keepMs: 60_000 });
  await expect(write.run(bytes(MIB))).rejects.toThrow('The file storage is full');
  expect([await stored(), await rows.usage('o')]).toEqual([[], { bytes: 0, unused: 0 }]);
});

test('a server whose folder cannot be made still runs tasks', async () => {
  const folder = join(tempFolder({ plain: '' }), 'plain', 'files');
  const client = await clientOf(await start(copier, { files: { folder } }));
  await expect(client.upload('x')).rejects.toThrow('The file storage is not available');
  expect(stateOf((await client.send('hi')).task)).toBe('COMPLETED');
});
