/** The floor: `node:http` and JSON, with no validation, authentication, log or store. */
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';

const subscribers = new Map();
const taskOf = (id, state) => ({ id, status: { state } });
const event = (id, result) => `data: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\n\n`;

function answer({ id, method, params }, response) {
  const reply = (result) => {
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ jsonrpc: '2.0', id, result }));
  };
  if (process.env.BEHAVIOUR === 'reply') return reply({ message: { ...params.message, role: 'ROLE_AGENT' } });
  if (method === 'SendMessage') {
    const task = taskOf(randomUUID(), 'TASK_STATE_WORKING');
    subscribers.set(task.id, []);
    return reply({ task });
  }
  if (method === 'SubscribeToTask') {
    subscribers.get(params.id).push(response);
    response.setHeader('content-type', 'text/event-stream');
    return response.write(event(id, { task: taskOf(params.id, 'TASK_STATE_WORKING') }));
  }
  const task = taskOf(params.id, 'TASK_STATE_CANCELED');
  for (const subscriber of subscribers.get(task.id).splice(0))
    subscriber.end(event(id, { statusUpdate: { taskId: task.id, status: task.status } }));
  return reply(task);
}

const server = createServer((request, response) => {
  const chunks = [];
  request.on('data', (chunk) => chunks.push(chunk));
  request.on('end', () => answer(JSON.parse(Buffer.concat(chunks)), response));
}).listen(0, '127.0.0.1', () => console.log(`listening at http://127.0.0.1:${server.address().port}`));
