/** The interop script (see ../../scripted-agent.ts) on the official JS SDK 0.3. */
import { randomUUID } from 'node:crypto';
import { DefaultRequestHandler, InMemoryTaskStore } from 'a2a-js-sdk-0.3/server';
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from 'a2a-js-sdk-0.3/server/express';
import { A2AService, grpcService } from 'a2a-js-sdk-0.3/server/grpc';
import { listenGrpc, listenHttp } from '../js-support.js';

const hanging = new Map();
const textParts = (text) => [{ kind: 'text', text }];
const says = (text) => ({ kind: 'message', messageId: randomUUID(), role: 'agent', parts: textParts(text) });

const executor = {
  async execute({ taskId, contextId, userMessage, task }, bus) {
    const { text } = userMessage.parts[0];
    const status = (state, message) =>
      bus.publish({
        kind: 'status-update',
        taskId,
        contextId,
        status: { state, message },
        final: state !== 'working',
      });
    const artifact = (parts, append = false) =>
      bus.publish({
        kind: 'artifact-update',
        taskId,
        contextId,
        append,
        artifact: { artifactId: 'a', parts },
      });

    if (text === 'hi') return bus.publish({ ...says('Hello'), contextId });
    if (!task)
      bus.publish({
        kind: 'task',
        id: taskId,
        contextId,
        status: { state: 'submitted' },
        history: [userMessage],
      });
    status('working');
    if (text === 'ask') return status('input-required', says('Where?'));
    if (text === 'hang') {
      await new Promise((resolve) => hanging.set(taskId, resolve));
      return status('canceled');
    }
    if (task) artifact(textParts(`To ${text}`));
    else if (text === 'stream') for (const chunk of 'abc') artifact(textParts(chunk), chunk !== 'a');
    else artifact(userMessage.parts);
    status('completed');
  },
  cancelTask: async (taskId) => hanging.get(taskId)(),
};

const { app, url } = await listenHttp();
const { grpc, grpcAddress } = await listenGrpc();

const card = {
  name: 'Bücherei',
  description: 'Follows the interop script.',
  version: '1',
  protocolVersion: '0.3.0',
  url: `${url}/rpc`,
  additionalInterfaces: [
    { url: `${url}/rest`, transport: 'HTTP+JSON' },
    { url: grpcAddress, transport: 'GRPC' },
  ],
  capabilities: { streaming: true, pushNotifications: true },
  securitySchemes: { bearer: { type: 'http', scheme: 'Bearer' } },
  security: [{ bearer: [] }],
  defaultInputModes: ['text/plain', 'application/json', 'application/octet-stream'],
  defaultOutputModes: ['text/plain'],
  skills: [{ id: 'script', name: 'Script', description: 'Follows it.', tags: ['test'] }],
};
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
const handling = { requestHandler, userBuilder: UserBuilder.noAuthentication };
app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }));
app.use('/rpc', jsonRpcHandler(handling));
app.use('/rest', restHandler(handling));
grpc.addService(A2AService, grpcService(handling));
console.log(`listening at ${url}`);
