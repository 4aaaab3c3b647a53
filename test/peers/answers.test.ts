/** The ways in which real agents give an answer, each read by all that reads an agent. */
import { describe, expect, test } from 'vitest';
import { connect, followText, textOf } from '../../src/client/index.ts';
import { outputOf } from '../../src/protocol/parts.ts';
import { accept, overHttp, overStdio } from '../mcp/clients.ts';
import { collect } from '../support/calls.ts';
import { startRootGateway } from '../support/gateways.ts';
import { cardWith, listed, mockAgent, mockServer, statusUpdate, taskIn } from '../support/mock-agent.ts';
import { tasuki } from '../support/processes.ts';
import { start, TOKENS } from '../support/servers.ts';

const ids = { taskId: 't', contextId: 'c' };
const says = (messageId, ...parts) => ({
  ...ids,
  messageId,
  role: 'ROLE_AGENT',
  parts: parts.map((part) => (typeof part === 'string' ? { text: part } : part)),
});
const statusWith = (state, message) => ({
  statusUpdate: { ...ids, status: { state: `TASK_STATE_${state}`, message } },
});
const thought = { text: 'Hmm.', metadata: { adk_thought: true } };
const [WORKING, COMPLETED] = [{ task: taskIn('WORKING') }, statusUpdate('COMPLETED')];
const oldChunk = {
  kind: 'artifact-update',
  ...ids,
  artifact: { artifactId: 'a', parts: [{ kind: 'text', text: 'Red fox' }] },
};

const notes = (...texts) => texts.map((text, at) => statusWith('WORKING', says(`n${at}`, text)));
const TOKENS_OF_ANSWER = ['R', 'ed', ' f', 'ox'];
const tokenMessages = TOKENS_OF_ANSWER.map((text, at) => says(`m${at}`, text));
const reasoning = { ...says('r', 'Hmm.'), metadata: { agno_content_category: 'reasoning' } };

const STREAMS = {
  'updates that name no task': [
    WORKING,
    { kind: 'artifact-update', artifact: oldChunk.artifact },
    { kind: 'status-update', status: { state: 'completed' } },
  ],
  'a Message for each token': [WORKING, ...tokenMessages.map((message) => ({ message })), COMPLETED],
  'a note for each token': [WORKING, ...notes(...TOKENS_OF_ANSWER), COMPLETED],
  'tokens, and then a note with them all': [WORKING, ...notes(...TOKENS_OF_ANSWER, 'Red fox'), COMPLETED],
  'tokens that began before the snapshot': [
    {
      task: {
        ...WORKING.task,
        history: tokenMessages.slice(0, 2),
        status: notes(' f')[0].statusUpdate.status,
      },
    },
    statusWith('WORKING', says('o', 'ox')),
    COMPLETED,
  ],
  'tokens in the history': [WORKING, { task: { ...taskIn('COMPLETED'), history: tokenMessages } }],
  'a note before one that is marked as reasoning': [
    WORKING,
    ...notes('Red fox'),
    statusWith('WORKING', reasoning),
    COMPLETED,
  ],
  'chunks with reasoning between them': [
    WORKING,
    {
      artifactUpdate: {
        ...ids,
        artifact: { artifactId: 'a', parts: [{ text: 'Re' }, thought, { text: 'd fox' }] },
      },
    },
    COMPLETED,
  ],
  '0.3 events after a 1.0 task': [
    WORKING,
    oldChunk,
    { kind: 'status-update', ...ids, status: { state: 'completed' } },
  ],
  '0.3 events with 1.0 states': [WORKING, oldChunk, { kind: 'status-update', ...COMPLETED.statusUpdate }],
  'chunks of one Message': [
    WORKING,
    ...['R', 'ed f', 'ox'].map((text) => ({ message: says('m', text) })),
    COMPLETED,
  ],
  'Messages with their own spacing': [
    WORKING,
    { message: says('m', 'Red') },
    { message: says('n', ' fox') },
    COMPLETED,
  ],
  'Messages that the last status repeats': [
    WORKING,
    { message: says('m', 'Red ') },
    { message: says('m', 'fox') },
    statusWith('COMPLETED', says('n', 'Red fox')),
  ],
  'the last progress note': [
    WORKING,
    statusWith('WORKING', says('m', 'Looking')),
    statusWith('WORKING', says('n', 'Red fox')),
    statusWith('WORKING', says('o', thought)),
    COMPLETED,
  ],
  'an artifact with reasoning': [
    WORKING,
    { artifactUpdate: { ...ids, artifact: { artifactId: 'a', parts: [thought, { text: 'Red fox' }] } } },
    COMPLETED,
  ],
  'chunks in the history': [
    WORKING,
    {
      task: { ...taskIn('COMPLETED'), history: [says('l', 'Looking'), says('m', 'Re'), says('m', 'd fox')] },
    },
  ],
  'flaws in minor fields': [
    WORKING,
    {
      statusUpdate: {
        ...ids,
        metadata: [],
        status: {
          state: 'completed',
          timestamp: 'tomorrow',
          message: { role: 'assistant', parts: [{ text: 'Red fox', data: null }] },
        },
      },
    },
  ],
};

/** Its snapshots never have the answer. */
const streaming = (events) =>
  mockAgent({
    SendMessage: (reply) => reply.result(WORKING),
    GetTask: (reply) => reply.result(WORKING.task),
    SendStreamingMessage: (reply) => reply.eventsThenEnd(...events),
    SubscribeToTask: (reply) => reply.eventsThenEnd(...events),
  });

const answerIn = (task) => outputOf(task).map(textOf).filter(Boolean).join('\n');
const asAlice = ({ url }) => connect(url, { bearer: TOKENS.alice });

async function streamed({ url }) {
  const stream = (await connect(url)).stream('go');
  await collect(stream);
  return stream.task;
}

async function throughGateway({ url }) {
  const client = await asAlice(await startRootGateway({ url }));
  return client.getTask((await client.send('go')).task.id);
}

async function delegated({ url }, options) {
  const server = await start(
    async (task) => (await task.delegate('peer', await connect(url), 'go', options)).text,
  );
  return answerIn((await (await asAlice(server)).send('go')).task);
}

async function callFirstTool(host) {
  return (await host.call((await host.toolNames())[0], { message: 'go' })).structuredContent;
}

describe.each(Object.entries(STREAMS))('an answer in %s', (_name, events) => {
  test('reaches the client, the gateway, delegate and MCP', async () => {
    const agent = await streaming(events);
    expect({
      send: answerIn((await (await connect(agent.url)).send('go')).task),
      stream: answerIn(await streamed(agent)),
      gateway: answerIn(await throughGateway(agent)),
      delegate: await delegated(agent),
      mcp: (await callFirstTool(await overHttp(await startRootGateway({ url: agent.url })))).text,
    }).toEqual({
      send: 'Red fox',
      stream: 'Red fox',
      gateway: 'Red fox',
      delegate: 'Red fox',
      mcp: 'Red fox',
    });
  });
});

test('delegate gets answers that are said only on the stream of a send', async () => {
  const question = statusWith('INPUT_REQUIRED', says('q', 'Which?'));
  for (const turns of [
    [STREAMS['a Message for each token']],
    [[WORKING, question], STREAMS['0.3 events after a 1.0 task']],
  ]) {
    const agent = await mockAgent({
      SendStreamingMessage: (reply) => reply.eventsThenEnd(...turns.shift()),
      GetTask: (reply) => reply.result({ ...WORKING.task, status: question.statusUpdate.status }),
    });
    expect(await delegated(agent, { onQuestion: () => 'Any' })).toBe('Red fox');
  }
});

test("delegate keeps earlier output when an answer's stream has no snapshot", async () => {
  const { status } = statusWith('INPUT_REQUIRED', says('q', 'Which?')).statusUpdate;
  const task = { ...WORKING.task, status, artifacts: [{ artifactId: 'first', parts: [{ text: 'One' }] }] };
  const agent = await mockAgent({
    SendStreamingMessage: (reply, earlier) =>
      reply.eventsThenEnd(...(earlier ? [oldChunk, COMPLETED] : [{ task }])),
    GetTask: (reply) => reply.result(task),
  });
  expect(await delegated(agent, { onQuestion: () => 'Any' })).toBe('One\nRed fox');
});

test.each(['chunks of one Message', 'the last progress note', 'an artifact with reasoning'])(
  'an answer in %s reaches tasuki mcp and tasuki send',
  async (name) => {
    const { url } = await streaming(STREAMS[name]);
    const [result, sent] = await Promise.all([
      overStdio([url]).then(callFirstTool),
      tasuki(['send', url, 'go']),
    ]);
    expect([result.text, sent.stdout]).toEqual(['Red fox', 'Red fox\n']);
  },
);

test("a Tasuki agent's progress is never its answer", async () => {
  const server = await start((task) => task.progress('Looking'), { auth: 'none' });
  const host = await overHttp(await start((task) => task.progress('Looking')));
  const results = [await streamed(server), await throughGateway(server)].map(answerIn);
  const texts = await Promise.all([host, await overStdio([server.url])].map(callFirstTool));
  expect([...results, await delegated(server), ...texts.map(({ text }) => text ?? '')]).toEqual([
    '',
    '',
    '',
    '',
    '',
  ]);
});

test('whole Messages stay apart, and come before the last status or a question', async () => {
  for (const state of ['COMPLETED', 'INPUT_REQUIRED']) {
    const events = [
      WORKING,
      { message: says('m', 'One.') },
      { message: says('n', 'Two.') },
      statusWith(state, says('o', 'Three?')),
    ];
    const { status } = await throughGateway(await streaming(events));
    expect(textOf(status.message)).toBe('One.\nTwo.\nThree?');
  }
});

test('reasoning stays in the task, and a note is no answer beside an artifact or in a failure', async () => {
  const task = await throughGateway(await streaming(STREAMS['an artifact with reasoning']));
  expect(task.artifacts[0].parts).toEqual([thought, { text: 'Red fox' }]);
  const note = statusWith('WORKING', says('m', 'Looking'));
  for (const ending of [[oldChunk, COMPLETED], [statusUpdate('FAILED')]])
    expect((await streamed(await streaming([WORKING, note, ...ending]))).status.message).toBeUndefined();
});

test("neither reasoning nor an echo of the caller is part of a reply's text", async () => {
  const echo = { ...says('u', 'go'), role: 'ROLE_USER' };
  const messages = [echo, reasoning, says('m', 'Red fox')].map((message) => ({ message }));
  for (const events of [messages, [WORKING, ...messages, COMPLETED]]) {
    const client = await connect((await streaming(events)).url);
    expect((await collect(followText(client.stream('go')))).map(({ delta }) => delta)).toEqual(['Red fox']);
  }
});

test('the gateway fails a task whose only output could not be read', async () => {
  const broken = { artifactUpdate: { ...ids, artifact: { artifactId: 'a', parts: [{ words: 'Red fox' }] } } };
  const { status } = await throughGateway(
    await mockAgent({
      SendStreamingMessage: (reply) => reply.eventsThenEnd(WORKING, broken, COMPLETED),
      GetTask: (reply) => reply.result(taskIn('COMPLETED')),
      CancelTask: (reply) => reply.error(-32002),
    }),
  );
  expect([status.state, textOf(status.message)]).toEqual([
    'TASK_STATE_FAILED',
    expect.stringContaining('parts[0]'),
  ]);
});

test('a stream that begins with Messages is read to its end', async () => {
  const pieces = [{ message: says('m', 'Red ') }, { message: says('m', 'fox') }];
  expect(answerIn(await throughGateway(await streaming([...pieces, COMPLETED])))).toBe('Red fox');
  const events = await collect((await connect((await streaming(pieces)).url)).stream('go'));
  expect(events.map(({ message }) => textOf(message))).toEqual(['Red fox']);
});

test.each(['events', 'eventsThenCut'])(
  'a lone Message is whole though its stream is not closed (%s)',
  async (how) => {
    const agent = await mockAgent({
      SendStreamingMessage: (reply) => reply[how]({ message: says('m', 'Hi') }),
    });
    expect(await collect((await connect(agent.url)).stream('go'))).toEqual([{ message: says('m', 'Hi') }]);
  },
);

test('an address that only streams takes a plain send', async () => {
  const server = await mockServer(({ method, body }, response) => {
    if (method === 'GET')
      return cardWith([listed(`${server.url}/v1/message:stream`, 'JSONRPC', { protocolVersion: '0.3' })]);
    if (body.method !== 'message/stream') return response.writeHead(400).end();
    const frames = STREAMS['updates that name no task'].map(
      (result) => `data: ${JSON.stringify({ jsonrpc: '2.0', result })}\n\n`,
    );
    return response.setHeader('content-type', 'text/event-stream').end(frames.join(''));
  });
  expect(await delegated(server)).toBe('Red fox');
});

describe("ADK's tool confirmation", () => {
  const name = 'adk_request_confirmation';
  const call = {
    data: { id: 'call-1', name, args: { originalFunctionCall: { name: 'refund', args: { amount: 40 } } } },
    metadata: { adk_type: 'function_call' },
  };
  const asking = {
    ...taskIn('WORKING'),
    status: statusWith('INPUT_REQUIRED', says('q', call)).statusUpdate.status,
  };
  const response = (confirmed) => [
    { data: { id: 'call-1', name, response: { confirmed } }, metadata: { adk_type: 'function_response' } },
  ];

  async function confirming() {
    const answers = [];
    const server = await mockServer(({ method, body }) => {
      if (method === 'GET') return cardWith([listed(server.url)], { capabilities: {} });
      if (body.params.message?.taskId) answers.push(body.params.message.parts);
      const task = answers.length > 0 ? taskIn('COMPLETED', 'Done') : asking;
      return { jsonrpc: '2.0', id: body.id, result: body.method === 'GetTask' ? task : { task } };
    });
    return { ...server, answers };
  }

  test('is a form over MCP', async () => {
    const agent = await confirming();
    const host = await overStdio([agent.url], {
      respond: () => ({ ...accept(), content: { confirmed: false } }),
    });
    expect((await callFirstTool(host)).text).toBe('Done');
    expect([host.forms, agent.answers]).toEqual([
      ['Mock asks: Allow the tool refund with {"amount":40}?'],
      [response(false)],
    ]);
  });

  test('takes neither an unclear answer nor one to another question', async () => {
    const agent = await confirming();
    const host = await overStdio([agent.url]);
    const { handle, questionId } = await callFirstTool(host);
    for (const wrong of [
      { questionId, message: 'yes, but only 20' },
      { questionId: 'earlier', message: 'yes' },
    ])
      expect((await host.call('answer_task', { handle, ...wrong })).isError).toBe(true);
    await host.call('answer_task', { handle, questionId, data: { confirmed: true } });
    expect(agent.answers).toEqual([response(true)]);
  });

  test.each([
    [
      'delegate',
      (agent) => delegated(agent, { onQuestion: ({ text }) => (text.includes('refund') ? 'yes' : 'no') }),
    ],
    [
      "a delegating agent's caller",
      async ({ url }) => {
        const client = await asAlice(
          await start(async (task) => (await task.delegate('peer', await connect(url), 'go')).text),
        );
        await client.send('yes', { taskId: (await client.send('go')).task.id });
      },
    ],
    ['tasuki send', ({ url }) => tasuki(['send', url, 'yes', '--task-id', 't'])],
    [
      'the client',
      async ({ url }) => {
        const client = await connect(url);
        await client.send('Yes.', { taskId: (await client.send('go')).task.id });
      },
    ],
    [
      'the gateway',
      async ({ url }) => {
        const gateway = await startRootGateway({ url });
        const { task } = await (await asAlice(gateway)).send('go');
        await (await asAlice(gateway)).send('yes', { taskId: task.id });
      },
    ],
  ])('is answered through %s', async (_way, answer) => {
    const agent = await confirming();
    await answer(agent);
    expect(agent.answers).toEqual([response(true)]);
  });
});
