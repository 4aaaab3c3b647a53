/** Talks to real agent frameworks, both ways. CONTRIBUTING.md says how to run it, and docs/interop.md has its results. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { connect } from '../../dist/client/index.js';
import { serve, textOf } from '../../dist/index.js';
import { FRAMEWORKS } from './frameworks.js';
import { ANSWER, CHUNKS, serveModel } from './model.js';
import { callFromPeer, install, servePeer } from './peer.js';

const CLI = join(import.meta.dirname, '../../dist/cli/main.js');

/** What a framework's client reads wrongly through no fault of Tasuki's. A run fails if one of these changes. */
const KNOWN_FAULTS = {
  'adk reads by stream': /^(broken\.)?$/,
  'adk reads by query': /must use https|same origin/,
  'fasta2a reads by send': /^KeyError: 'task'$/,
  'agno reads by send': /^$/,
  'crewai reads by stream': /^Grü ße from the har bour, un broken/,
  'strands reads by stream': /^Grü\nße from the har\nbour, un\nbroken/,
};

const agent = (run) => ({ name: 'Tasuki', description: 'A peer.', version: '1.0.0', run });

async function using(opening, use) {
  const resource = await opening;
  try {
    return await use(resource);
  } finally {
    await resource.close();
  }
}

const served = (definition, options) =>
  serve(definition, { port: 0, store: ':memory:', auth: 'none', logLevel: 'error', drainMs: 0, ...options });

/** The text as a program would read it, with none of Tasuki's inner helpers. */
function answerIn({ task, message }) {
  if (!task) return textOf(message);
  if (task.status.state !== 'TASK_STATE_COMPLETED')
    return `${task.status.state}: ${textOf(task.status.message)}`;
  return [...(task.artifacts ?? []), task.status.message].map(textOf).filter(Boolean).join('\n');
}

async function openBridge(url, confirmed) {
  const capabilities = confirmed === undefined ? {} : { elicitation: {} };
  const client = new Client({ name: 'host', version: '1' }, { capabilities });
  if (capabilities.elicitation)
    client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { confirmed } }));
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, 'mcp', url] }));
  return client;
}

async function callTool(client, input, name) {
  const { tools } = await client.listTools();
  const result = await client.callTool({ name: name ?? tools[0].name, arguments: input });
  return result.structuredContent ?? { text: result.content[0].text };
}

const throughGateway = (url, use) =>
  using(served(undefined, { agents: { peer: { url } } }), async (gateway) =>
    use(await connect(`${gateway.url}/agents/peer`)),
  );

function throughDelegate(url, message, options) {
  const run = async (task) => (await task.delegate('peer', await connect(url), message, options)).text;
  return using(served(agent(run)), async (server) => answerIn(await (await connect(server.url)).send('Go')));
}

const READING = {
  send: async (url) => answerIn(await (await connect(url)).send('Hello')),
  async stream(url) {
    const stream = (await connect(url)).stream('Hello');
    let last;
    for await (last of stream);
    return answerIn({ task: stream.task, message: last.message });
  },
  gateway: (url) =>
    throughGateway(url, async (client) =>
      answerIn({ task: await client.getTask((await client.send('Hello')).task.id) }),
    ),
  delegate: (url) => throughDelegate(url, 'Hello'),
  mcp: (url) => using(openBridge(url), async (client) => (await callTool(client, { message: 'Hello' })).text),
};

const form = (confirmed) => (url) =>
  using(openBridge(url, confirmed), async (client) => (await callTool(client, { message: 'refund' })).text);

/** With the text that each must give. */
const CONFIRMING = {
  'mcp form, yes': [form(true), 'Refunded 40'],
  'mcp form, no': [form(false), 'Not refunded'],
  answer_task: [
    (url) =>
      using(openBridge(url), async (client) => {
        const { handle, questionId } = await callTool(client, { message: 'refund' });
        return (await callTool(client, { handle, questionId, message: 'yes' }, 'answer_task')).text;
      }),
    'Refunded 40',
  ],
  gateway: [
    (url) =>
      throughGateway(url, async (client) =>
        answerIn(await client.send('yes', { taskId: (await client.send('refund')).task.id })),
      ),
    'Refunded 40',
  ],
  delegate: [(url) => throughDelegate(url, 'refund', { onQuestion: () => 'yes' }), 'Refunded 40'],
};

function report(name, text, right = ANSWER) {
  const isExpected = KNOWN_FAULTS[name]?.test(text) ?? text === right;
  const verdict = !isExpected ? 'FAIL' : text === right ? 'pass' : 'known';
  console.log(`${verdict.padEnd(6)}${name}${text === right ? '' : `: ${JSON.stringify(text)}`}`);
  if (!isExpected) process.exitCode = 1;
}

/** As a model writes them, so that each travels alone. */
async function* slowly(chunks) {
  for (const chunk of chunks) {
    yield chunk;
    await sleep(50);
  }
}

async function talkTo(name, model) {
  const { path = '', hasClient = true, confirms } = FRAMEWORKS[name];
  const command = install(name);
  await using(servePeer(command, model.url), async ({ url }) => {
    for (const [way, read] of Object.entries(READING))
      report(`${name} read by ${way}`, (await read(url + path).catch(String))?.trimEnd());
    for (const [way, [confirm, right]] of confirms ? Object.entries(CONFIRMING) : [])
      report(`${name} confirmed by ${way}`, await confirm(url + path).catch(String), right);
  });
  if (!hasClient) return;
  const run = async (task) => void (await task.stream('answer', slowly(CHUNKS), { join: true }));
  await using(served(agent(run)), async ({ url }) => {
    for (const [way, text] of Object.entries(await callFromPeer(command, model.url, url)))
      report(`${name} reads by ${way}`, text);
  });
}

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(FRAMEWORKS);
const unknown = chosen.find((name) => !Object.hasOwn(FRAMEWORKS, name));
if (unknown)
  throw new Error(`There is no framework "${unknown}". There are ${Object.keys(FRAMEWORKS).join(', ')}`);
await using(serveModel(), async (model) => {
  for (const name of chosen) await talkTo(name, model).catch((error) => report(name, error.message));
});
