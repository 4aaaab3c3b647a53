/** The official JS SDK on Express. Its argument is `memory`, `sqlite` or a PostgreSQL URL. */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { AgentCard, Role, TaskState } from '@a2a-js/sdk';
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from '@a2a-js/sdk/server';
import { agentCardHandler, jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import { pacedTokens } from './tokens.js';

const { BEHAVIOUR } = process.env;
const held = new Map();

const partsOf = (value) => [{ content: { $case: 'text', value } }];
const statusOf = (state) => ({ state, timestamp: new Date().toISOString() });

const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const text = userMessage.parts[0].content.value;
    const setState = (state) =>
      bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: statusOf(state) }));
    const emit = (chunk, append, lastChunk) => {
      const artifact = { artifactId: 'echo', name: 'echo', parts: partsOf(chunk) };
      bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact, append, lastChunk }));
    };

    if (BEHAVIOUR === 'reply') {
      const message = { messageId: randomUUID(), contextId, role: Role.ROLE_AGENT, parts: partsOf(text) };
      bus.publish(AgentEvent.message(message));
      return bus.finished();
    }
    const status = statusOf(TaskState.TASK_STATE_SUBMITTED);
    bus.publish(AgentEvent.task({ id: taskId, contextId, status, artifacts: [], history: [userMessage] }));
    setState(TaskState.TASK_STATE_WORKING);
    if (BEHAVIOUR === 'hold') await new Promise((resolve) => held.set(taskId, resolve));
    if (BEHAVIOUR === 'echo') emit(text, false, true);
    if (BEHAVIOUR === 'stream') {
      for (let index = 0, count = Number(text); index < count; index++)
        emit(String(index).padStart(20, '0'), index > 0, index === count - 1);
    }
    if (BEHAVIOUR === 'tokens') {
      let index = 0;
      for await (const token of pacedTokens(Number(text))) emit(token, index > 0, ++index === Number(text));
    }
    setState(BEHAVIOUR === 'hold' ? TaskState.TASK_STATE_CANCELED : TaskState.TASK_STATE_COMPLETED);
    bus.finished();
  },
  cancelTask: async (taskId) => held.get(taskId)(),
};

const where = process.argv[2];
const store =
  where === 'memory'
    ? new InMemoryTaskStore()
    : await (await import('./official-database.js')).openStore(where);

const app = express();
const server = app.listen(0, '127.0.0.1');
await once(server, 'listening');
const url = `http://127.0.0.1:${server.address().port}`;
const card = AgentCard.fromJSON({
  name: 'Echo',
  description: 'Says it back.',
  version: '1.0.0',
  supportedInterfaces: [{ url: `${url}/a2a/jsonrpc`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
  capabilities: { streaming: true },
  defaultInputModes: ['text/plain'],
  defaultOutputModes: ['text/plain'],
  skills: [{ id: 'echo', name: 'Echo', description: 'Says it back.', tags: ['echo'] }],
});
const requestHandler = new DefaultRequestHandler(card, store, executor);
app.use('/a2a/jsonrpc', jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }));
console.log(`listening at ${url}`);
