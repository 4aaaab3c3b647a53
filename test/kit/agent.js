/** The agent that the official compatibility kit expects. CONTRIBUTING.md says how to run it. */

import { resolveAgents } from '../../dist/server/agents/served-agents.js';
import { readOptions, serveSchema } from '../../dist/server/options/options.js';
import { listen } from '../../dist/server/serve.js';
import { ServerServices } from '../../dist/server/services/services.js';

const file = { filename: 'output.txt', mediaType: 'text/plain' };

/** By the start of the message's id. */
const ARTIFACTS = [
  ['tck-artifact-text', { text: 'Generated text content' }],
  ['tck-artifact-file-url', { url: 'https://files.example/output.txt', ...file }],
  ['tck-artifact-file', { raw: btoa('output'), ...file }],
  ['tck-artifact-data', { data: { key: 'value', count: 42 } }],
];

const agent = {
  name: 'Kit agent',
  description: 'Acts on the start of each message id.',
  version: '1.0.0',
  inputModes: ['*/*'],
  reply: ({ message }) =>
    message.messageId.startsWith('tck-message-response') ? 'Direct message response' : undefined,
  async run(task) {
    let { message } = task;
    while (message.messageId.startsWith('tck-input-required'))
      ({ message } = await task.ask('more', 'And then?'));
    const [, part] = ARTIFACTS.find(([start]) => message.messageId.startsWith(start)) ?? [];
    if (part) await task.artifact({ parts: [part] });
  },
};

// The kit registers webhooks at outside names. None of them resolves here, so nothing leaves the machine.
const resolve = async (host) =>
  host === 'localhost' ? ['127.0.0.1'] : Promise.reject(new Error('is not looked up'));

const settings = readOptions(serveSchema, {
  port: process.argv[2] ?? 9999,
  store: ':memory:',
  // The kit cannot send credentials, and without authentication there is no extended card for it to test.
  auth: process.argv.includes('extended') ? { custom: { verify: () => ({ id: 'kit' }) } } : 'none',
  versions: ['1.0'],
  // The kit sends one message under one id in test after test, and expects a new task each time.
  deduplicate: process.argv.includes('deduplicate'),
  push: { allow: ['127.0.0.1'] },
  logLevel: 'error',
});
const { url } = await listen(
  await ServerServices.open(settings, await resolveAgents(agent), { resolve }),
  settings,
);
console.log(`listening at ${url}`);
