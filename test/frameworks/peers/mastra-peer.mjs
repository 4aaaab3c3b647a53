/** It is copied beside Mastra's packages, and takes the same commands as the Python peers. */
import { serve } from '@hono/node-server';
import { A2AAgent } from '@mastra/core/a2a';
import { Agent } from '@mastra/core/agent';
import { Mastra } from '@mastra/core/mastra';
import { MastraServer } from '@mastra/hono';
import { InMemoryTaskStore } from '@mastra/server/a2a/store';
import { Hono } from 'hono';

const [command, target] = process.argv.slice(2);

if (command === 'serve') {
  const model = { id: 'local/scripted', url: process.env.MODEL_URL, apiKey: 'none' };
  const peer = new Agent({ id: 'peer', name: 'peer', instructions: 'Answer.', model });
  const app = new Hono();
  await new MastraServer({
    app,
    mastra: new Mastra({ agents: { peer } }),
    taskStore: new InMemoryTaskStore(),
  }).init();
  serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(target) });
} else {
  const remote = new A2AAgent({ url: `${target}/.well-known/agent-card.json` });
  const send = await remote.generate('Hello').then(({ text }) => text, String);
  const stream = await remote.stream('Hello').then(({ text }) => text, String);
  console.log('RESULT', JSON.stringify({ send, stream }));
}
