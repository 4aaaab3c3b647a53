import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { describe, expect, onTestFinished, test } from 'vitest';
import { testAgent } from '../../src/testing/index.ts';
import { stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { mockServer } from '../support/mock-agent.ts';
import { agentWith, start } from '../support/servers.ts';
import { clientOf, fileIn, inFolder, textIn } from './support.ts';

async function inProcess(members) {
  const { files, stored } = await inFolder();
  const agent = await testAgent(agentWith(members), { files, logLevel: 'silent' });
  onTestFinished(() => agent.close());
  const contents = ({ artifacts }) =>
    Promise.all(artifacts.map(({ parts }) => agent.download(parts[0]).then(textIn)));
  return { agent, stored, contents };
}

describe('task.file', () => {
  test('takes every kind of body, and returning its part adds no second artifact', async () => {
    const encoded = () => new TextEncoder().encode('日本');
    const bodies = [
      '日本',
      encoded(),
      encoded().buffer,
      new Blob(['日本']),
      new Blob(['日本']).stream(),
      Readable.from(['日', '本']),
      async () => '日本',
    ];
    const { agent, contents } = await inProcess({
      run: async (task) => (await Promise.all(bodies.map((body) => task.file('a', body))))[0],
    });
    expect(await contents((await agent.send('go')).task)).toEqual(bodies.map(() => '日本'));
  });

  test('in a replay gives the same part, releases a stream unread, and calls no function', async () => {
    const [streams, urls, made] = [[], [], []];
    const { agent, stored, contents } = await inProcess({
      async run(task) {
        streams.push(Readable.from(['one']));
        urls.push((await task.file('a', streams.at(-1))).url);
        const second = await task.file('a', () => String(made.push('two')));
        await task.ask('more', 'More?');
        return textIn(await task.open(second));
      },
    });
    const { task } = await agent.send('yes', { taskId: (await agent.send('go')).task.id });
    expect(await contents(task)).toEqual(['one', '1', '1']);
    expect([made.length, urls[1], (await stored()).length]).toEqual([1, urls[0], 2]);
    expect(streams[1]).toMatchObject({ destroyed: true, readableDidRead: false });
  });

  test('inside a step that fails once and then crashes leaves one artifact and one file', async () => {
    const { agent, stored, contents } = await inProcess({
      resumable: true,
      async run(task) {
        const work = async ({ attempt }) => {
          await task.file('a', 'once');
          if (attempt === 1) throw new Error('Not yet');
        };
        await task.step('write', work, { retry: { attempts: 2, delayMs: 0 } });
      },
    });
    agent.crash({ during: 'write' });
    expect(await contents((await agent.send('go')).task)).toEqual(['once']);
    expect(await stored()).toHaveLength(1);
  });

  test('whose file was finished just before a crash announces that file, and does not make it again', async () => {
    const { files, stored } = await inFolder();
    let made = 0;
    const server = await start(
      { resumable: true, run: (task) => task.file('a', () => String(++made)) },
      { files, leaseMs: 300 },
    );
    const { store, runtime } = server.services;
    const { finish } = store.files;
    const client = await clientOf(server);
    store.files.finish = async (...given) => {
      const isFinished = await finish(...given);
      runtime.cutOff((await client.listTasks()).tasks[0].id);
      return isFinished;
    };
    const { task } = await client.send('go');
    expect([made, task.artifacts.length, (await stored()).length]).toEqual([1, 1, 1]);
    expect(await textIn(await client.download(fileIn(task)))).toBe('1');
  });

  test('keeps the content of a file that was finished just as the store went down', async () => {
    const { files } = await inFolder();
    const server = await start(
      { resumable: true, run: (task) => task.file('a', 'whole') },
      { files, leaseMs: 300 },
    );
    const { store, runtime } = server.services;
    const { finish } = store.files;
    const client = await clientOf(server);
    const down = () => Promise.reject(new Error('The connection was cut'));
    store.files.finish = async (...given) => {
      await finish(...given);
      runtime.cutOff((await client.listTasks()).tasks[0].id);
      Object.assign(store.files, { abandon: down, delete: down });
      return down();
    };
    const { task } = await client.send('go');
    expect(await textIn(await client.download(fileIn(task)))).toBe('whole');
  });

  test('rejects with the error of its body, and throws for a bad argument', async () => {
    const { agent, stored } = await inProcess({
      async run(task) {
        const missing = await task
          .file('a', createReadStream(join(tempFolder(), 'none')))
          .catch(({ code }) => code);
        expect(() => task.file('a', 7)).toThrow('task.file takes text, bytes, a Blob or a stream');
        expect(() => task.file('a', '', { type: 'text/csv' })).toThrow('type');
        await expect(task.file('a', Readable.from([{}]))).rejects.toThrow('must give bytes or text');
        return missing;
      },
    });
    expect(fileIn((await agent.send('go')).task).text).toBe('ENOENT');
    expect(await stored()).toEqual([]);
  });
});

describe('task.open', () => {
  const reader = {
    inputModes: ['*/*'],
    reply: (request) =>
      request
        .open(request.message.parts[0])
        .then(textIn)
        .catch(({ message }) => message),
  };
  const read = async (client, part) => (await client.send([part])).message.parts[0].text;

  test('reads inline parts and uploads, in reply too', async () => {
    const { agent } = await inProcess(reader);
    const parts = [{ text: 'a' }, { raw: 'Yg==' }, { data: { c: null } }, await agent.upload('d')];
    expect(await Promise.all(parts.map((part) => read(agent, part)))).toEqual(['a', 'b', '{"c":null}', 'd']);
  });

  test('fetches a foreign URL only through the address guard, at every redirect', async () => {
    const host = await mockServer(({ path }, response) => {
      const location = {
        '/moved': '/file',
        '/loop': '/loop',
        '/inward': `http://inner.test:${port}/file`,
        '/literal': `${host.url}/file`,
      }[path];
      if (location) return response.writeHead(302, { location }).end();
      if (path === '/long') return void response.write('x'.repeat(50), () => response.end('x'.repeat(51)));
      return path === '/file' ? response.end('foreign') : response.writeHead(404).end();
    });
    const { port } = new URL(host.url);
    const files = { allow: ['files.test'], maxFileBytes: 100 };
    const client = await clientOf(await start(reader, { files }, { resolve: async () => ['127.0.0.1'] }));
    const allowed = `http://files.test:${port}`;
    for (const [url, expected] of [
      [`${allowed}/moved`, 'foreign'],
      [`${host.url}/file`, 'files.allow does not list it'],
      [`${allowed}/inward`, 'files.allow does not list it'],
      [`${allowed}/literal`, 'files.allow does not list it'],
      [`${allowed}/loop`, 'redirects more than 5 times'],
      [`${allowed}/none?key=1`, `${allowed}: it answered with HTTP status 404`],
      [`${allowed}/long`, 'limit of 100 bytes'],
      ['file:///a.txt', 'must be http:// or https://'],
    ])
      expect(await read(client, { url })).toContain(expected);
    expect(host.requests.filter(({ path }) => path === '/file')).toHaveLength(1);
  });

  test("takes another Tasuki server's signed link for a foreign URL", async () => {
    const other = await clientOf(await start(reader));
    const url = await other.signedUrl(await other.upload('elsewhere'));
    const run = async (task) => textIn(await task.open(task.message.parts[0]));
    const { task } = await (await clientOf(await start(run, { files: { allow: ['127.0.0.1'] } }))).send([
      { url },
    ]);
    expect([stateOf(task), fileIn(task).text]).toEqual(['COMPLETED', 'elsewhere']);
  });
});
