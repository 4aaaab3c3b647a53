import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readTask } from '../../src/agent/run/stored-task.ts';
import { textOf } from '../../src/index.ts';
import { jsonPieces } from '../../src/protocol/json-pieces.ts';
import { isLarge, wholeTask } from '../../src/protocol/large-task.ts';
import { TaskFold, withLengths } from '../../src/protocol/task-fold.ts';
import { PROTOCOLS } from '../../src/protocol/versions.ts';
import { readLargeTask } from '../../src/store/large-tasks.ts';
import { openStore } from '../../src/store/open-store.ts';
import { overHttp, textIn } from '../mcp/clients.ts';
import { callsOn, collect, INTERFACES, userMessage } from '../support/calls.ts';
import { start, TOKENS } from '../support/servers.ts';
import { STORES } from '../support/stores.ts';
import { ALLOW_LOOPBACK, webhook } from '../support/webhooks.ts';

const MB = 1024 * 1024;
const digest = (text) => createHash('sha1').update(text).digest('hex');
const digests = ({ artifacts }) => artifacts.map((artifact) => digest(textOf(artifact)));
const block = (letter) => letter.repeat(MB);

test('any log gives the same task in pieces as whole, in each dialect', async () => {
  const some = (...values) => fc.constantFrom(...values);
  const part = fc.oneof(
    { weight: 4, arbitrary: fc.record({ text: some('', 'a', '"\\\n', '\ud83d', '\ude00', '$&') }) },
    some({ text: 'b', mediaType: 'text/markdown' }, { data: [1] }, { raw: 'AA==' }, { url: 'urn:x' }),
  );
  const parts = fc.array(part, { minLength: 1, maxLength: 3 });
  const metadata = some(undefined, { 'tasuki/joined': true }, { 'tasuki/joined': false }, { other: 1 });
  const artifact = fc.record({ artifactId: some('a', 'b', ''), name: some(undefined, 'n'), parts, metadata });
  const message = fc.record({ messageId: fc.uuid(), role: some('ROLE_USER', 'ROLE_AGENT'), parts });
  const status = fc.record({ state: some('TASK_STATE_WORKING', 'TASK_STATE_INPUT_REQUIRED'), message });
  const few = (item) => fc.array(item, { maxLength: 3 });
  const ids = { id: some('t'), contextId: some('c') };
  const snapshot = fc.record({
    task: fc.record({ ...ids, status, metadata, artifacts: few(artifact), history: few(message) }),
  });
  const chunk = fc.record({ artifact, append: some(true, true, true, false), lastChunk: fc.boolean() });
  const event = fc.oneof(
    { weight: 8, arbitrary: fc.record({ artifactUpdate: chunk }) },
    fc.record({ message }),
    fc.record({ statusUpdate: fc.record({ status }) }),
    snapshot,
  );
  const dialects = PROTOCOLS.flatMap(({ jsonDialect, protoDialect }) => [jsonDialect, protoDialect({})]);
  const log = fc.tuple(snapshot, fc.array(event, { maxLength: 30, size: 'max' }));

  await fc.assert(
    fc.asyncProperty(log, some(1, 2, 100), some(undefined, 0, 2), async (given, pageSize, historyLength) => {
      const events = JSON.parse(JSON.stringify(given.flat()));
      const store = {
        events: async (_id, after) => events.slice(after, after + pageSize),
        eventsAt: async (_id, seqs) => seqs.slice(0, pageSize).map((seq) => events[seq - 1]),
      };
      const fold = new TaskFold(events[0].task);
      for (const one of events) fold.apply(one);
      const expected = withLengths(fold.task, { historyLength });
      const view = { artifacts: true, historyLength, inPieces: true };
      const task = await readLargeTask(store, { id: 't', seq: events.length }, view);
      expect(await wholeTask(task)).toEqual(expected);
      for (const dialect of dialects) {
        const encode = (result) => JSON.stringify(dialect.writeResult('SendMessage', result));
        const pieces = await collect(jsonPieces({ task }, { dialect, encode, present: (same) => same }));
        expect(JSON.parse(pieces.join(''))).toEqual(JSON.parse(encode({ task: expected })));
      }
    }),
    { seed: 1, numRuns: 150 },
  );
});

async function writer(task) {
  if (task.text === 'small') return 'done';
  const { text } = await task.stream('story', ['once ', 'upon'], { join: true });
  for (const letter of task.text) await task.artifact({ parts: [{ text: block(letter) }] });
  await task.file('note.txt', 'hello');
  await task.ask('more', 'More?');
  return text;
}

describe.each(STORES.map((store, place) => ({ ...store, place })))('on $name', ({ create, place }) => {
  // Each binding meets each store, and each version does.
  const ways = INTERFACES.filter((_way, index) => index % STORES.length === place);
  test.each(ways)('a large task comes whole by every way out, on $binding $version', async (way) => {
    const server = await start(writer, { store: await create(), files: { signUrls: true } });
    const expected = ['once upon', block('a'), block('b'), block('c'), ''].map(digest);
    const calls = await callsOn(server, way);
    const sent = await calls.task('abc');
    const subscription = calls.subscribe(sent.id)[Symbol.asyncIterator]();
    const first = (await subscription.next()).value.task;
    await subscription.return();
    const got = await calls.get(sent.id);
    for (const task of [sent, first, got]) {
      expect(digests(task)).toEqual(expected);
      expect(task.history.map(textOf)).toEqual(['abc', 'More?']);
    }
    expect(await (await fetch(got.artifacts[4].parts[0].url)).text()).toBe('hello');
    const cancels = way.version === '0.3';
    const last = await (cancels ? calls.cancel(sent.id) : calls.task('no', { taskId: sent.id }));
    expect(digests(last)).toEqual(cancels ? expected : [...expected, digest('once upon')]);
  });

  test('a page ends before the task that would take it past its budget', async () => {
    const server = await start(writer, { store: await create() });
    const calls = await callsOn(server, INTERFACES[0]);
    for (const text of ['small', 'a'.repeat(9), 'b'.repeat(9), 'small']) await calls.task(text);
    const first = await calls.call('ListTasks', { includeArtifacts: true });
    const second = await calls.call('ListTasks', { includeArtifacts: true, pageToken: first.nextPageToken });
    const counts = ({ tasks }) => tasks.map(({ artifacts }) => artifacts.length);
    expect([counts(first), counts(second), second.nextPageToken]).toEqual([[1, 11], [11, 1], '']);
    expect(digests(first.tasks[1])[9]).toBe(digest(block('b')));
    expect((await calls.call('ListTasks')).tasks).toHaveLength(4);
  });

  test('a large history is cut to the length that was asked for, and to what a list can hold', async () => {
    const store = await openStore(await create());
    onTestFinished(() => store.close());
    const scope = { agent: 'desk', owner: 'alice' };
    const task = { id: 't', contextId: 'c', status: { state: 'TASK_STATE_WORKING' } };
    const messages = [...'abcd'].map((letter) => ({ message: userMessage(block(letter)) }));
    await store.create({ ...scope, id: 't', contextId: 'c', events: [{ task }, ...messages] });
    const letters = ({ history }) => history.map((message) => textOf(message)[0]).join('');
    expect(letters((await store.read('t', { artifacts: false, historyLength: 3 })).task)).toBe('bcd');
    const query = {
      ...scope,
      artifacts: false,
      limit: 1,
      maxBytes: 1,
      inPieces: true,
      trimToBytes: 2.5 * MB,
    };
    const [listed] = (await store.list(query)).tasks;
    expect([isLarge(listed), letters(await wholeTask(listed))]).toEqual([true, 'cd']);

    expect(() => JSON.stringify({ ...listed })).toThrow('must be written in pieces');
    await store.discard('t');
    await expect(wholeTask(listed)).rejects.toMatchObject({ reason: 'TASK_NOT_FOUND' });
  });
});

test('a replay keeps only the artifacts that its streams wrote', async () => {
  const server = await start(writer);
  const { id } = await (await callsOn(server, INTERFACES[0])).task('abc');
  const { store } = server.services;
  const loaded = [];
  const read = async (...given) => {
    const snapshot = await store.read(...given);
    loaded.push(...(snapshot.task.artifacts ?? []));
    return snapshot;
  };
  await readTask({ ...store, read }, id);
  expect(loaded.map(textOf)).toEqual(['once upon']);
});

test('gRPC refuses a task past its limit, and names the task and its state', async () => {
  const server = await start(writer, { limits: { grpcTaskBytes: 4 * MB } });
  const calls = await callsOn(server, { binding: 'GRPC', version: '1.0' });
  const error = await calls.send('abcde').catch((thrown) => thrown);
  expect(error.message).toMatch(/input required, and is larger than the limit of 4194304 bytes for gRPC/);
  await expect(calls.cancel(error.taskId)).rejects.toThrow('The task is canceled, and is larger');
});

test('the application gets a large task whole', async () => {
  const { task } = await (await start(writer)).send('abc', { as: 'alice' });
  expect(digests(task)[3]).toBe(digest(block('c')));
});

test('MCP cuts a large artifact, says so, and shows what follows it', async () => {
  const server = await start(
    async (task) => {
      await task.artifact({ parts: [{ raw: 'A'.repeat(9 * MB) }, { text: 'left out' }] });
      return 'the summary';
    },
    { mcp: true },
  );
  const mcp = await overHttp(server, { token: TOKENS.alice });
  const sent = await mcp.call((await mcp.toolNames())[0], { message: 'go' });
  const got = await mcp.call('get_task', { handle: sent.structuredContent.handle });
  for (const result of [sent, got])
    expect(textIn(result)).toMatch(/^the summary\nA result holds 4 MiB, so at least 1 of the parts/);
});

test('a webhook of 0.3 gets a large task whole', async () => {
  const hook = await webhook();
  const calls = await callsOn(await start(writer, ALLOW_LOOPBACK), { binding: 'JSONRPC', version: '0.3' });
  await calls.send('abcdefghi', {}, { taskPushNotificationConfig: { url: hook.url } });
  await expect.poll(() => hook.accepted.at(-1)?.status.state).toBe('input-required');
  const task = hook.accepted.at(-1);
  expect(digests(task).slice(1, -1)).toEqual([...'abcdefghi'].map((letter) => digest(block(letter))));
  expect(task.artifacts[1].parts[0].kind).toBe('text');
  expect(hook.requests.at(-1).headers['transfer-encoding']).toBe('chunked');
});
