import { once } from 'node:events';
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import { CHUNK, chunksAskedFor, ready } from './ready.js';

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const text = userMessage.parts[0].content.value;
    const status = (state) => ({ state, timestamp: new Date().toISOString() });
    const setState = (state) =>
      bus.publish(
        AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: status(state) })),
      );
    const task = Task.fromJSON({ id: taskId, contextId, status: status('TASK_STATE_SUBMITTED') });
    bus.publish(AgentEvent.task({ ...task, history: [userMessage] }));
    setState('TASK_STATE_WORKING');
    const chunks = chunksAskedFor(text);
    for (const [index, chunk] of (chunks > 0 ? Array(chunks).fill(CHUNK) : [text]).entries()) {
      const artifact = { artifactId: 'echo', name: 'echo', parts: [{ text: chunk }] };
      const update = { taskId, contextId, artifact, append: index > 0, lastChunk: index >= chunks - 1 };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
    }
    setState('TASK_STATE_COMPLETED');
    bus.finished();
  },
  async cancelTask() {},
};

const app = express();
const server = app.listen(0, '127.0.0.1');
await once(server, 'listening');
const url = `http://127.0.0.1:${server.address().port}/`;
const card = AgentCard.fromJSON({
  name: 'Echo',
  supportedInterfaces: [{ url, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
  capabilities: { streaming: true },
});
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
app.use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
ready({ url, headers: {} });
