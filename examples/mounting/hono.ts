import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { createHandler } from 'tasuki';
import flightDesk from '../flight-desk/agent.ts';

const desk = await createHandler(flightDesk, { basePath: '/desk' });

const app = new Hono();
app.all('/desk/*', (c) => desk.fetch(c.req.raw));
app.post('/feedback', async (c) => c.json({ received: await c.req.json() }));

const server = serve(
  { fetch: app.fetch, port: Number(process.env.PORT ?? 3000), hostname: '127.0.0.1' },
  ({ port }) => console.log(`The agent is at http://127.0.0.1:${port}/desk`),
);

// The agent closes first, since the server would wait for its open streams.
for (const signal of ['SIGINT', 'SIGTERM'])
  process.once(signal, () => desk.close().then(() => server.close()));
