import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect, dataOf, textOf } from 'tasuki/client';
import { expect, test } from 'vitest';
import { stateOf } from '../support/calls.ts';
import { tempFolder } from '../support/folders.ts';
import { tasukiServe } from '../support/processes.ts';
import { TOKENS } from '../support/servers.ts';
import { example } from './run-example.ts';

test('the invoice desk takes typed input, a form and a file, and keeps the rate through a kill', {
  timeout: 90_000,
}, async () => {
  const cwd = tempFolder({ 'tasuki.yaml': JSON.stringify({ auth: { tokens: TOKENS } }) });
  async function boot() {
    const server = await tasukiServe(
      [example('invoice-desk/agent.ts'), '--config', join(cwd, 'tasuki.yaml')],
      { cwd },
    );
    return { server, desk: await connect(server.url, { bearer: TOKENS.alice }) };
  }
  const first = await boot();
  const sheet = await first.desk.upload('\uFEFF1.5 Login page\r\n\r\n4 報告書\r\n', {
    filename: 'hours.txt',
    mediaType: 'text/plain',
  });
  const order = [{ data: { customer: 'Åkesson' } }, sheet];
  await expect(first.desk.send([{ data: {} }, sheet])).rejects.toThrow('data.customer');
  const { id: taskId, contextId } = (await first.desk.send(order)).task;
  await first.server.kill('SIGKILL');

  const { desk } = await boot();
  expect(
    textOf((await desk.send([{ data: { eurosPerHour: -1 } }], { taskId })).task.status.message),
  ).toContain('eurosPerHour: ');
  const { task } = await desk.send([{ data: { eurosPerHour: 80 } }], { taskId });
  expect(dataOf(task)).toEqual({ number: 1, customer: 'Åkesson', hours: 5.5, euros: 440 });
  expect(await text(await desk.download(task.artifacts[0].parts[0]))).toBe(
    'Invoice 1 for Åkesson\n120.00 Login page\n320.00 報告書\n',
  );

  const more = await Promise.all([1, 2].map(() => desk.send(order, { contextId })));
  expect(more.map((sent) => dataOf(sent.task).number).sort()).toEqual([2, 3]);
  const bad = await desk.send([order[0], await desk.upload('1,5 Lunch', { mediaType: 'text/plain' })]);
  expect([stateOf(bad.task), textOf(bad.task.status.message)]).toEqual([
    'REJECTED',
    expect.stringContaining('1,5 Lunch'),
  ]);
});
