/** What the JS peers of both generations need besides their SDK. */
import { once } from 'node:events';
import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import express from 'express';

export const settings = JSON.parse(process.argv[2]);

export async function listenHttp() {
  const app = express();
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { app, url: `http://127.0.0.1:${server.address().port}` };
}

export async function listenGrpc() {
  const grpc = new Server();
  const port = await promisify(grpc.bindAsync).call(grpc, '127.0.0.1:0', ServerCredentials.createInsecure());
  return { grpc, grpcAddress: `127.0.0.1:${port}` };
}

/** `completed` resolves once a notification with the token reports that state, as `stateIn` reads it. */
export async function openWebhook(stateIn) {
  const { app, url } = await listenHttp();
  const token = 'webhook-token';
  const completed = new Promise((resolve) => {
    app.post('/', express.json({ type: '*/*' }), (request, response) => {
      response.end();
      const isOurs = request.get('X-A2A-Notification-Token') === token;
      if (isOurs && stateIn(request.body) === 'COMPLETED') resolve('COMPLETED');
    });
  });
  return { config: { url, token }, completed };
}

export async function report(scenarios) {
  const results = {};
  for (const [name, play] of Object.entries(scenarios)) {
    const late = new Promise((resolve) => setTimeout(resolve, settings.timeoutMs, 'timed out'));
    results[name] = await Promise.race([play().catch(String), late]);
  }
  process.stdout.write(`${JSON.stringify(results)}\n`, () => process.exit());
}
