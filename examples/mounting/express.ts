import type { AddressInfo } from 'node:net';
import express from 'express';
import { createHandler } from 'tasuki';
import flightDesk from '../flight-desk/agent.ts';

const desk = await createHandler(flightDesk, { basePath: '/desk' });

const app = express();
// Before the body parser, whose size limit would otherwise apply to the agent too.
app.use('/desk', desk.listener);
app.use(express.json());
app.post('/feedback', (request, response) => response.json({ received: request.body }));

const server = app.listen(Number(process.env.PORT ?? 3000), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`The agent is at http://127.0.0.1:${(server.address() as AddressInfo).port}/desk`);
});

// The agent closes first, since the server would wait for its open streams.
for (const signal of ['SIGINT', 'SIGTERM'])
  process.once(signal, () => desk.close().then(() => server.close()));
