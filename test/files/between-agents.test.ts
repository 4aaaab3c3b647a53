import { describe, expect, test } from 'vitest';
import { NEW, overHttp, overStdio } from '../mcp/clients.ts';
import { collect, stateOf } from '../support/calls.ts';
import { startRootGateway } from '../support/gateways.ts';
import { mockServer } from '../support/mock-agent.ts';
import { agentWith, start, TOKENS } from '../support/servers.ts';
import { asCaller, bytes, clientOf, copier, fileIn, hashOf, inFolder, MIB, textIn } from './support.ts';

/** Asks with a file, and answers with one that holds the answer's. */
const signer = {
  inputModes: ['*/*'],
  async run(task) {
    const answer = await task.ask('sign', [{ text: 'Sign it' }, await task.file('form', 'blank')]);
    await task.file('signed', `${await textIn(await task.open(answer.message.parts[0]))} and sealed`);
  },
};

async function sign(client) {
  const { task } = await client.send('go');
  expect(await textIn(await client.download(task.status.message.parts[1]))).toBe('blank');
  const done = (await client.send([await client.upload('signed')], { taskId: task.id })).task;
  expect(await textIn(await client.download(done.artifacts.at(-1).parts[0]))).toBe('signed and sealed');
  return done;
}

describe('the gateway', () => {
  const inFrontOf = ({ url }, entry, options) =>
    startRootGateway({ url, bearer: TOKENS.bob, ...entry }, options);

  test("passes a large file both ways, keeps it its caller's, and never shows the upstream", async () => {
    const upstream = await start(copier);
    const { files, stored } = await inFolder();
    const gateway = await inFrontOf(upstream, {}, { files });
    const client = await clientOf(gateway);
    const stream = client.stream([await client.upload(bytes(17 * MIB), { filename: '大.bin' })]);
    const events = await collect(stream);
    const result = fileIn(stream.task);
    expect([result.filename, await hashOf(await client.download(result))]).toEqual([
      '大.bin',
      await hashOf(bytes(17 * MIB)),
    ]);
    expect(JSON.stringify([events, await client.getExtendedCard()])).not.toContain(
      new URL(upstream.url).host,
    );
    expect((await fetch(result.url, asCaller('bob'))).status).toBe(404);
    expect(await stored()).toHaveLength(2);

    const [theirs] = (await (await clientOf(upstream, 'bob')).listTasks({ includeArtifacts: true })).tasks;
    await expect(client.send([fileIn(theirs)])).rejects.toThrow('the file was not found');
  });

  test('passes the files of a question and of its answer, each once', async () => {
    const { files, stored } = await inFolder();
    const gateway = await inFrontOf(
      await start(signer, { files: { signUrls: true, linkMs: 10 } }),
      {},
      { files },
    );
    expect((await sign(await clientOf(gateway))).artifacts).toHaveLength(2);
    expect(await stored()).toHaveLength(3);
  });

  test('gives an upstream that takes no uploads a small file inline, and a large one as a link', async () => {
    const run = async (task) =>
      Promise.all(
        task.message.parts.map(async (part) => [
          part.raw ? 'raw' : 'url',
          await hashOf(await task.open(part)),
        ]),
      );
    const client = await clientOf(
      await inFrontOf(await start(run, { files: { uploads: false, allow: ['127.0.0.1'] } })),
    );
    const { task } = await client.send([await client.upload(bytes(10)), await client.upload(bytes(9 * MIB))]);
    expect(fileIn(task).data).toEqual([
      ['raw', await hashOf(bytes(10))],
      ['url', await hashOf(bytes(9 * MIB))],
    ]);
  });

  test('copies the files that any upstream serves under filePaths', async () => {
    const host = await mockServer(async ({ path, headers }, response) => {
      if (path === '/downloads/a.txt') return response.end(headers.authorization);
      return (await fetch(`${upstream.url}/.well-known/agent-card.json`))
        .text()
        .then((card) => response.end(card));
    });
    const upstream = await start((task) =>
      task.artifact({ parts: [{ url: `${host.url}/downloads/a.txt` }, { url: `${host.url}/page` }] }),
    );
    const client = await clientOf(
      await inFrontOf(host, { filePaths: ['/downloads/'], trustedOrigins: [upstream.url] }),
    );
    const [copy, page] = (await client.send('go')).task.artifacts[0].parts;
    expect([await textIn(await client.download(copy)), page.url]).toEqual([
      `Bearer ${TOKENS.bob}`,
      `${host.url}/page`,
    ]);
    await expect(client.send([{ url: `${host.url}/downloads/b.txt` }])).rejects.toThrow(
      'the file was not found',
    );
  });

  test('says which limit a file has passed, on either side', async () => {
    const upstream = await start((task) => task.file('big', bytes(300)), { files: { maxFileBytes: 300 } });
    const small = await clientOf(await inFrontOf(upstream, {}, { files: { maxFileBytes: 200 } }));
    const { task } = await small.send('go');
    expect([stateOf(task), task.status.message.parts[0].text]).toEqual([
      'FAILED',
      expect.stringContaining('limit of 200 bytes'),
    ]);
    const client = await clientOf(await inFrontOf(upstream), 'bob');
    await expect(client.send([await client.upload(bytes(301))])).rejects.toThrow('limit of 300 bytes');
    expect((await client.listTasks()).tasks).toEqual([]);
  });
});

describe('delegate', () => {
  const passingTo = (other) => ({
    inputModes: ['*/*'],
    async run(task) {
      const done = await task.delegate('work', await clientOf(other(), 'bob'), task.message);
      const [part] = done.task.artifacts.at(-1).parts;
      await task.progress(await hashOf(await task.open(part)));
      await task.artifact({ parts: [part] });
    },
  });

  test.each(['another server', 'the same server'])(
    'passes a large file to an agent on %s, and its file to the caller',
    async (where) => {
      const { files, stored } = await inFolder();
      const elsewhere = where === 'another server' && (await start(copier));
      const agents = { copier: { agent: agentWith(copier) } };
      const server = await start(
        passingTo(() => elsewhere || { url: `${server.url}/agents/copier` }),
        { agents, files },
      );
      const client = await clientOf(server);
      const stream = client.stream([await client.upload(bytes(17 * MIB))]);
      const hash = await hashOf(bytes(17 * MIB));
      expect(JSON.stringify(await collect(stream))).toContain(hash);
      expect(await hashOf(await client.download(fileIn(stream.task)))).toBe(hash);
      expect(await stored()).toHaveLength(elsewhere ? 2 : 4);
    },
  );

  test('passes the files of a question and of its answer', async () => {
    const other = await start(signer, { files: { signUrls: true, linkMs: 10 } });
    await sign(await clientOf(await start(passingTo(() => other))));
  });

  test('sends a file inline to an agent that takes no uploads', async () => {
    const other = await start(copier, { files: { uploads: false } });
    const client = await clientOf(await start(passingTo(() => other)));
    const { task } = await client.send([await client.upload('small')]);
    expect(await textIn(await client.download(fileIn(task)))).toBe('small');
  });

  test('does not let a caller name a file that the other agent keeps for us', async () => {
    const other = await start(copier);
    const ours = await clientOf(other, 'bob');
    const { task } = await (await clientOf(await start(passingTo(() => other)))).send([
      await ours.upload('private'),
    ]);
    expect([stateOf(task), (await ours.listTasks()).totalSize]).toEqual(['FAILED', 0]);
  });
});

test.each([
  ['/mcp', (server) => overHttp(server)],
  ['tasuki mcp', ({ url }) => overStdio([url, '--bearer', TOKENS.alice], { revision: NEW })],
])('%s takes a file by its URL, and gives a link that the host can read', async (_name, open) => {
  const server = await start(copier, { mcp: true });
  const { url } = await (await clientOf(server)).upload(bytes(5 * MIB));
  const { call } = await open(server);
  const result = await call('ask_test_agent', { message: 'copy', files: [url] });
  const again = await call('get_task', { handle: result.structuredContent.handle });
  for (const { content } of [result, again]) {
    const { uri } = content.find(({ type }) => type === 'resource_link');
    expect(await hashOf((await fetch(uri)).body)).toBe(await hashOf(bytes(5 * MIB)));
  }
});

test.each(['the gateway', 'delegate'])(
  "%s copies files that are named in data, and lets no caller name the other agent's",
  async (way) => {
    const upstream = await start(async (task) => {
      const { receipt } = task.message.parts[0].data ?? JSON.parse(task.text);
      return {
        report: (await task.file('report', `Paid ${await textIn(await task.open({ url: receipt }))}`)).url,
      };
    });
    const other = await clientOf(upstream);
    const front = await (way === 'delegate'
      ? start(async (task) => (await task.delegate('pay', other, task.message)).data)
      : startRootGateway({ url: upstream.url, bearer: TOKENS.alice }));
    const client = await clientOf(front);
    const { task } = await client.send([{ data: { receipt: (await client.upload('lunch')).url } }]);
    const { report } = task.artifacts.at(-1).parts[0].data;
    expect([report.startsWith(front.url), await textIn(await client.download({ url: report }))]).toEqual([
      true,
      'Paid lunch',
    ]);

    const { url: receipt } = await other.upload('salary');
    const escaped = JSON.stringify({ receipt }).replaceAll('/', '\\/').replace('files', '\\u0066iles');
    for (const content of [[{ data: { receipt } }], escaped])
      expect(
        await client.send(content).then(
          (sent) => stateOf(sent.task),
          ({ reason }) => reason,
        ),
      ).toBe(way === 'delegate' ? 'FAILED' : 'INVALID_PARAMS');
  },
);

test('a bare URL gets the name and the type of its file', async () => {
  const client = await clientOf(await start((task) => task.message.parts[0].filename));
  const send = async (mediaType) =>
    client.send([{ url: (await client.upload('x', { filename: 'a.txt', mediaType })).url }]);
  expect((await send('text/plain')).task.artifacts[0].parts).toEqual([{ text: 'a.txt' }]);
  await expect(send('image/png')).rejects.toMatchObject({ reason: 'CONTENT_TYPE_NOT_SUPPORTED' });
});
