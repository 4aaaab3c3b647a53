/** A program that uses the built package's main parts once, prints what it saw, and must then exit by itself. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { serve } from 'tasuki';
import { connect, textOf } from 'tasuki/client';

const receiver = createServer((_request, response) => response.end()).listen(0, '127.0.0.1');
await once(receiver, 'listening');
const pushed = once(receiver, 'request');

const agent = {
  name: 'Tour',
  description: 'Asks, and answers.',
  version: '1',
  run: async (task) => `${task.text} ${(await task.ask('size', 'Which size?')).text}`,
};
const server = await serve(agent, {
  port: 0,
  store: process.argv[2],
  logLevel: 'warn',
  push: { allow: ['127.0.0.1'] },
});
const client = await connect(server.url, { bearer: server.token });
const taskPushNotificationConfig = { url: `http://127.0.0.1:${receiver.address().port}`, token: 'ours' };
const asked = await client.send('tea', { taskPushNotificationConfig });
const { task } = await client.send('large', { taskId: asked.task.id });
const [{ headers }] = await pushed;
const { totalSize } = await client.listTasks();

await server.close();
receiver.close();
receiver.closeAllConnections();
console.log(JSON.stringify([textOf(task.artifacts[0]), headers['x-a2a-notification-token'], totalSize]));
