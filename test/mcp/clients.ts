import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, onTestFinished } from 'vitest';
import { ROOT } from '../support/folders.ts';
import { TOKENS } from '../support/servers.ts';

export const [NEW, OLD] = ['2026-07-28', '2025-11-25'];
export const REVISIONS = [NEW, OLD];

export const accept = (answer) => ({ action: 'accept', content: { answer } });

/** The official client. With `respond` it shows forms, and with `withTasks` it has the tasks extension. */
async function open(transport, { revision = NEW, respond, withTasks }) {
  const tasks = withTasks && new TasksClientExtension();
  const client = new Client(
    { name: 'test', version: '1' },
    {
      ...(revision === NEW
        ? { versionNegotiation: { mode: { pin: NEW } } }
        : { supportedProtocolVersions: [revision] }),
      capabilities: respond ? { elicitation: {} } : {},
      extensions: tasks ? [tasks] : [],
    },
  );
  const forms = [];
  if (respond) {
    client.setRequestHandler('elicitation/create', ({ params }) => {
      forms.push(params.message);
      return respond(params);
    });
  }
  onTestFinished(() => client.close());
  await client.connect(transport);
  expect(client.getNegotiatedProtocolVersion()).toBe(revision);
  return {
    client,
    tasks,
    forms,
    call: (name, input, options) => client.callTool({ name, arguments: input }, options),
    tools: async () => (await client.listTools()).tools,
    toolNames: async () => (await client.listTools()).tools.map(({ name }) => name),
  };
}

/** Starts `tasuki mcp` as a host does. */
export function overStdio(args, options = {}) {
  const cli = join(ROOT, 'dist/cli/main.js');
  const child = { command: process.execPath, args: [cli, 'mcp', ...args], stderr: 'ignore' };
  return open(new StdioClientTransport(child), options);
}

export function overHttp({ url }, { token = TOKENS.alice, query = '', ...options } = {}) {
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  return open(new StreamableHTTPClientTransport(new URL(`${url}/mcp${query}`), { requestInit }), options);
}

export const textIn = ({ content }) => content.flatMap(({ text }) => text ?? []).join('\n');
