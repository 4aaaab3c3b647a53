import { describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { textOf } from '../../src/index.ts';
import { accept, NEW, OLD, overHttp, overStdio, textIn } from '../mcp/clients.ts';
import { collect, gate, INTERFACES, stateOf } from '../support/calls.ts';
import { startRootGateway } from '../support/gateways.ts';
import { tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';

/** Both questions read the same, so only their ids tell them apart. */
async function twoApprovals(task) {
  const first = await task.ask('small', 'Approve?');
  const second = await task.ask('large', 'Approve?');
  return `${first.text} ${second.text}`;
}

const clientOf = ({ url }, options) => connect(url, { bearer: TOKENS.alice, cardCache: false, ...options });
const CLOSED = { reason: 'UNSUPPORTED_OPERATION', message: expect.stringContaining('no longer open') };

/** Answers the open question of the server's only task, as another of the caller's devices would. */
async function answerElsewhere(server) {
  const client = await clientOf(server);
  const [{ id }] = (await client.listTasks()).tasks;
  await client.send('yes', { taskId: id });
}

describe('the client', () => {
  test.each(INTERFACES)('names the question that it last showed, on $binding $version', async (on) => {
    const server = await start(twoApprovals);
    const client = await clientOf(server, { bindings: [on.binding], versions: [on.version] });
    const events = client.stream('go');
    await collect(events);
    const taskId = events.task.id;
    await answerElsewhere(server);

    await expect(client.send('yes', { taskId })).rejects.toMatchObject(CLOSED);
    await expect(collect(client.stream('yes', { taskId }))).rejects.toMatchObject(CLOSED);
    expect((await client.getTask(taskId)).history).toHaveLength(4);
    expect(textOf((await client.send('no', { taskId })).task.artifacts[0])).toBe('yes no');
  });

  test('has only one of two answers taken that are sent together', async () => {
    const client = await clientOf(await start(twoApprovals));
    const { id: taskId } = (await client.send('go')).task;
    const results = await Promise.allSettled([
      client.send('yes', { taskId }),
      client.send('yes', { taskId }),
    ]);
    expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect(stateOf(await client.getTask(taskId))).toBe('INPUT_REQUIRED');
  });

  test('takes the question from inReplyTo, and repeats it in a retry', async () => {
    const client = await clientOf(await start(twoApprovals));
    const { id: taskId, status } = (await client.send('go')).task;
    await client.send('yes', { taskId, messageId: 'm' });
    const { task } = await client.send('yes', { taskId, messageId: 'm' });
    expect([stateOf(task), task.history[2].metadata]).toEqual([
      'INPUT_REQUIRED',
      { inReplyTo: status.message.messageId },
    ]);
    await expect(client.send('yes', { taskId, inReplyTo: status.message.messageId })).rejects.toMatchObject(
      CLOSED,
    );
    await expect(client.send('yes', { inReplyTo: 'q' })).rejects.toThrow('needs a taskId');
  });

  test('names a question that has timed out, even after it has seen the task go on', async () => {
    const working = gate();
    const server = await start(async (task) => {
      await task.ask('gold', 'Gold?', { timeout: 100 }).catch(() => {});
      await task.step('think', () => working.opened);
      await task.ask('silver', 'Silver?');
    });
    const client = await clientOf(server);
    const { id: taskId } = (await client.send('go')).task;
    await expect.poll(async () => stateOf(await client.getTask(taskId))).toBe('WORKING');
    working.open();
    await (await clientOf(server)).wait(taskId);
    await expect(client.send('yes', { taskId })).rejects.toMatchObject(CLOSED);
  });

  test('names no question once the task has gone on, since the next may be learnt from a webhook', async () => {
    const server = await start(twoApprovals);
    const client = await clientOf(server);
    const { id: taskId } = (await client.send('go')).task;
    await client.send('yes', { taskId, returnImmediately: true });
    await (await clientOf(server)).wait(taskId);
    expect(textOf((await client.send('no', { taskId })).task.artifacts[0])).toBe('yes no');
  });
});

test('the command that tasuki send suggests answers its own question and no other', async () => {
  const { url } = await start(twoApprovals, { auth: 'none' });
  const { stderr } = await tasuki(['send', url, 'go']);
  const suggested = /Answer with: tasuki (.*) "<your answer>"/.exec(stderr)[1].split(' ');
  expect((await tasuki([...suggested, 'yes'])).code).toBe(0);
  expect(await tasuki([...suggested, 'yes'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no longer open'),
  });
});

describe('the gateway', () => {
  test("passes on answers that name the upstream's questions", async () => {
    const upstream = await start(twoApprovals);
    const client = await clientOf(await startRootGateway({ url: upstream.url, bearer: TOKENS.alice }));
    const { id: taskId, status } = (await client.send('go')).task;
    await client.send('yes', { taskId });
    await expect(client.send('yes', { taskId, inReplyTo: status.message.messageId })).rejects.toMatchObject(
      CLOSED,
    );
    expect(textOf((await client.send('no', { taskId })).task.artifacts[0])).toBe('yes no');
  });

  test('refuses an answer to a question that the upstream has closed, and then shows the next', async () => {
    const upstream = await start(twoApprovals);
    const client = await clientOf(await startRootGateway({ url: upstream.url, bearer: TOKENS.alice }));
    const { id: taskId, status } = (await client.send('go')).task;
    await answerElsewhere(upstream);
    await expect(client.send('yes', { taskId })).rejects.toMatchObject(CLOSED);
    await expect
      .poll(async () => (await client.wait(taskId)).status.message.messageId)
      .not.toBe(status.message.messageId);
    expect(textOf((await client.send('no', { taskId })).task.artifacts[0])).toBe('yes no');
  });

  test('keeps an answer that names no question from a question that its caller has not seen', async () => {
    const upstream = await start(twoApprovals);
    const gateway = await startRootGateway({ url: upstream.url, bearer: TOKENS.alice });
    const { id: taskId } = (await (await clientOf(gateway)).send('go')).task;
    await answerElsewhere(upstream);
    const events = await collect((await clientOf(gateway)).stream('yes', { taskId }));
    expect(JSON.stringify(events)).toContain('The answer was not taken');
    expect(stateOf(events.at(-1).statusUpdate)).toBe('INPUT_REQUIRED');
  });
});

describe('the MCP bridge', () => {
  const toolOf = async ({ toolNames }) => (await toolNames())[0];

  test('refuses answer_task for a question that is closed', async () => {
    const host = await overHttp(await start(twoApprovals, { mcp: true }));
    const { handle, questionId } = (await host.call(await toolOf(host), { message: 'go' })).structuredContent;
    await host.call('answer_task', { handle, questionId, message: 'yes' });
    const again = await host.call('answer_task', { handle, questionId, message: 'yes' });
    expect([again.isError, textIn(again)]).toEqual([true, expect.stringContaining('no longer open')]);
  });

  test('over stdio names the last question that it gave, if the model names none', async () => {
    const server = await start(twoApprovals, { auth: 'none' });
    const host = await overStdio([server.url]);
    const { handle } = (await host.call(await toolOf(host), { message: 'go' })).structuredContent;
    await answerElsewhere(server);
    for (const _attempt of [1, 2])
      expect(textIn(await host.call('answer_task', { handle, message: 'yes' }))).toContain('no longer open');
    await host.call('get_task', { handle });
    expect(textIn(await host.call('answer_task', { handle, message: 'no' }))).toContain('yes no');
  });

  test.each([NEW, OLD])('binds a form to its question, in revision %s', async (revision) => {
    const server = await start(twoApprovals, { auth: 'none' });
    const respond = () => answerElsewhere(server).then(() => accept('yes'));
    const host = await overStdio([server.url], { revision, respond });
    expect(textIn(await host.call(await toolOf(host), { message: 'go' }))).toContain('no longer open');
    expect((await (await clientOf(server)).listTasks()).tasks.map(stateOf)).toEqual(['INPUT_REQUIRED']);
  });
});
