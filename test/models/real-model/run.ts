/**
 * Each framework's template against a real model at LLM_URL, through a proxy that keeps the ledger. To serve a small one:
 *
 *   python to-gguf.py smol.gguf
 *   llama-server -m smol.gguf --port 8080 --jinja --chat-template-file tools.jinja --temp 0 -n 40
 *   LLM_URL=http://127.0.0.1:8080/v1 npm run real-model
 */
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { connect, textOf } from 'tasuki/client';
import { expect, test } from 'vitest';
import { stateOf } from '../../support/calls.ts';
import { ROOT, tempFolder } from '../../support/folders.ts';
import { tasuki, tasukiServe } from '../../support/processes.ts';
import { listenOnLoopback, TOKENS } from '../../support/servers.ts';
import { questionOf } from '../desk.ts';

const { LLM_URL, LLM_MODEL = 'smol' } = process.env;
if (!LLM_URL) throw new Error('Set LLM_URL to an OpenAI-compatible API');

test.each(['ai', 'langgraph', 'openai-agents'])('%s', { timeout: 600_000 }, async (template) => {
  const toolResults = [];
  const proxy = await listenOnLoopback(async (request, response) => {
    const body = await text(request);
    toolResults.push(
      JSON.parse(body).messages.flatMap(({ role, content }) => (role === 'tool' ? [content] : [])),
    );
    const headers = {
      'content-type': 'application/json',
      authorization: request.headers.authorization ?? '',
    };
    const answer = await fetch(LLM_URL + request.url, { method: 'POST', headers, body });
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') });
    // A kill cuts the response.
    await pipeline(Readable.fromWeb(answer.body), response).catch(() => {});
  });
  const cwd = tempFolder({ 'config.json': JSON.stringify({ auth: { tokens: TOKENS }, leaseMs: 2000 }) });
  let [server, client] = [undefined, undefined];
  async function restart() {
    await server?.kill('SIGKILL');
    const args = [join(ROOT, 'template', template, 'agent.ts'), '--config', 'config.json'];
    server = await tasukiServe(args, { cwd, env: { LLM_URL: proxy.url, LLM_MODEL } });
    client = await connect(server.url, { bearer: TOKENS.alice });
  }

  await restart();
  const { task: asked } = await client.send('Refund order A1');
  expect(questionOf(asked)).toContain('Approve refund');
  await restart();
  let cutAt = '';
  for await (const { artifactUpdate } of client.stream('yes', { taskId: asked.id })) {
    cutAt = textOf(artifactUpdate?.artifact);
    if (cutAt) break;
  }
  await restart();
  const task = await client.wait(asked.id);

  const { stdout: usage } = await tasuki(['usage', '--config', 'config.json'], { cwd });
  const parts = task.artifacts?.flatMap((artifact) => artifact.parts);
  console.log(
    JSON.stringify({ template, question: questionOf(asked), cutAt, parts, toolResults }, null, 1),
    usage,
  );
  expect([stateOf(task), parts?.length]).toEqual(['COMPLETED', 1]);
  const [result] = toolResults[1];
  expect(toolResults).toEqual([[], [result], [result]]);
});
