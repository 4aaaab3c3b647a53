import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { collect, outline } from '../support/calls.ts';
import { mockAgent, taskIn } from '../support/mock-agent.ts';
import { accept, overStdio } from './clients.ts';

const said = (role, messageId) => ({ messageId, role: `ROLE_${role}`, parts: [{ text: messageId }] });
const [opening, question, answer] = [said('USER', 'go'), said('AGENT', 'Where?'), said('USER', 'Oslo')];
const asking = (message, ...history) => ({
  ...taskIn('INPUT_REQUIRED'),
  status: { state: 'TASK_STATE_INPUT_REQUIRED', message },
  history,
});

/** An agent that cannot stream. After the answer it shows `task` until its poll number `doneAt`. */
function polled(task, doneAt) {
  return mockAgent(
    {
      SendMessage: (reply) => reply.result({ task }),
      GetTask: (reply, earlier) => reply.result(earlier < doneAt ? task : taskIn('COMPLETED')),
    },
    { capabilities: {} },
  );
}

async function answered({ url }, options) {
  return outline(await collect((await connect(url, options)).stream(answer, { taskId: 't' })));
}

test.each([
  ['keeps the question, as the JS SDK does', question],
  ['has lost its message, as in the Python SDK', undefined],
])('after an answer, polling goes on past a status that %s', async (_how, message) => {
  const agent = await polled(asking(message, opening, question, answer), 3);
  expect(await answered(agent)).toEqual(['task INPUT_REQUIRED', 'COMPLETED']);
});

test.each([
  ['a new question', asking(said('AGENT', 'When?'), opening, question, answer), {}],
  ['the same question again', asking(question, opening, question, answer, question), {}],
  ['an agent that stays silent', asking(question, opening, question, answer), { reconnectTimeoutMs: 20 }],
])('polling ends at %s', async (_what, task, options) => {
  expect(await answered(await polled(task, 1), options)).toEqual(['task INPUT_REQUIRED']);
});

test('a stream that is cut after an answer is followed past the old question', async () => {
  const task = asking(question, opening, question, answer);
  const agent = await mockAgent({
    SendStreamingMessage: (reply) => reply.eventsThenCut({ task }),
    SubscribeToTask: (reply) => reply.eventsThenEnd({ task }, { task: taskIn('COMPLETED') }),
  });
  expect(await answered(agent)).toEqual(['task INPUT_REQUIRED', 'COMPLETED']);
});

test('the user gets one form from an agent that is slow to take the answer in', async () => {
  const task = () => {
    const [first, ...later] = agent.requests.flatMap(({ body }) => body.params?.message ?? []);
    return asking(question, first, question, ...later);
  };
  const agent = await mockAgent(
    {
      SendMessage: (reply) => reply.result({ task: task() }),
      GetTask: (reply, earlier) => reply.result(earlier < 4 ? task() : taskIn('COMPLETED')),
    },
    { capabilities: {} },
  );
  const { call, forms } = await overStdio([agent.url], { respond: () => accept('Oslo') });
  expect((await call('ask_mock', { message: 'go' })).structuredContent.state).toBe('completed');
  expect(forms).toEqual(['Mock asks: Where?']);
});
