import { connect, textOf } from 'tasuki/client';
import { expect, test } from 'vitest';
import { questionOf } from '../models/desk.ts';
import { say, startModel, use } from '../models/scripted-model.ts';
import { tempFolder } from '../support/folders.ts';
import { tasuki, tasukiServe } from '../support/processes.ts';
import { example, tokenIn } from './run-example.ts';

const AGENT = example('llm-agent/agent.ts');
const KEY = 'key-of-the-model';

test('an order is looked up, refunded after a yes, and collected', async () => {
  const model = await startModel((results) => {
    const tool = ['lookUp', 'refund', 'collect'][results.length];
    return tool ? use([tool, { order: 'A1' }]) : say(results.join(' '));
  });
  const cwd = tempFolder();
  const server = await tasukiServe([AGENT], {
    cwd,
    env: { LLM_URL: model.url, LLM_MODEL: 'small', LLM_API_KEY: KEY },
  });
  const client = await connect(server.url, { bearer: tokenIn(cwd) });

  const { task } = await client.send('Refund order A1');
  expect(questionOf(task)).toContain('Approve refund with {"order":"A1"}?');
  expect(questionOf((await client.send('yes', { taskId: task.id })).task)).toContain(
    'Where should we collect',
  );
  const { artifacts } = (await client.send('Oslo', { taskId: task.id })).task;

  expect(artifacts.map(({ name }) => name)).toEqual(['label.txt', 'answer']);
  expect(textOf(artifacts[1])).toMatch(/A kettle.*"refunded":40.*come to Oslo/);
  expect(model.requests.map(({ headers }) => headers.authorization)).toEqual(Array(4).fill(`Bearer ${KEY}`));
});

test('without an endpoint it says what to set', async () => {
  const { code, stderr } = await tasuki(['serve', AGENT], { cwd: tempFolder(), env: { LLM_URL: '' } });
  expect(code).not.toBe(0);
  expect(stderr).toContain('Set LLM_URL and LLM_MODEL');
});
