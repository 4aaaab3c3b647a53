/** The interop script (see ../../scripted-agent.ts) on the official JS SDK. */
import { createPrivateKey, randomUUID } from 'node:crypto';
import {
  AgentCard,
  generateAgentCardSignature,
  Message,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatusUpdateEvent,
} from '@a2a-js/sdk';
import {
  AgentEvent,
  DefaultPushNotificationSender,
  DefaultRequestHandler,
  InMemoryPushNotificationStore,
  InMemoryTaskStore,
} from '@a2a-js/sdk/server';
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import { A2AService, grpcService } from '@a2a-js/sdk/server/grpc';
import { listenGrpc, listenHttp, settings } from '../js-support.js';

const hanging = new Map();
const says = (text) => ({ messageId: randomUUID(), role: 'ROLE_AGENT', parts: [{ text }] });

const executor = {
  async execute({ taskId, contextId, userMessage, task }, bus) {
    const { parts } = Message.toJSON(userMessage);
    const { text } = parts[0];
    const status = (state, message) =>
      bus.publish(
        AgentEvent.statusUpdate(
          TaskStatusUpdateEvent.fromJSON({
            taskId,
            contextId,
            status: { state: `TASK_STATE_${state}`, message },
          }),
        ),
      );
    const artifact = (content, append = false) =>
      bus.publish(
        AgentEvent.artifactUpdate(
          TaskArtifactUpdateEvent.fromJSON({
            taskId,
            contextId,
            append,
            artifact: { artifactId: 'a', parts: content },
          }),
        ),
      );

    if (text === 'hi')
      return bus.publish(AgentEvent.message(Message.fromJSON({ ...says('Hello'), contextId })));
    const created = Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' } });
    bus.publish(AgentEvent.task(task ?? { ...created, history: [userMessage] }));
    status('WORKING');
    if (text === 'ask') return status('INPUT_REQUIRED', says('Where?'));
    if (text === 'hang') {
      await new Promise((resolve) => hanging.set(taskId, resolve));
      return status('CANCELED');
    }
    if (task) artifact([{ text: `To ${text}` }]);
    else if (text === 'stream') for (const chunk of 'abc') artifact([{ text: chunk }], chunk !== 'a');
    else artifact(parts);
    status('COMPLETED');
  },
  cancelTask: async (taskId) => hanging.get(taskId)(),
};

const { app, url } = await listenHttp();
const { grpc, grpcAddress } = await listenGrpc();

const card = AgentCard.fromJSON({
  name: 'Bücherei',
  description: 'Follows the interop script.',
  version: '1',
  supportedInterfaces: [
    { url: `${url}/rpc`, protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
    { url: `${url}/rest`, protocolBinding: 'HTTP+JSON', protocolVersion: '1.0' },
    { url: grpcAddress, protocolBinding: 'GRPC', protocolVersion: '1.0' },
  ],
  capabilities: { streaming: true, pushNotifications: true },
  securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
  securityRequirements: [{ schemes: { bearer: {} } }],
  defaultInputModes: ['text/plain', 'application/json', 'application/octet-stream'],
  defaultOutputModes: ['text/plain'],
  skills: [{ id: 'script', name: 'Script', description: 'Follows it.', tags: ['test'] }],
});
const webhooks = new InMemoryPushNotificationStore();
const sign = generateAgentCardSignature(createPrivateKey(settings.privateKey), {
  alg: 'ES256',
  kid: 'peer',
  typ: 'JOSE',
});
const requestHandler = new DefaultRequestHandler(
  card,
  new InMemoryTaskStore(),
  executor,
  undefined,
  webhooks,
  new DefaultPushNotificationSender(webhooks),
  undefined,
  sign,
);
const handling = { requestHandler, userBuilder: UserBuilder.noAuthentication };
app.use('/.well-known/agent-card.json', agentCardHandler({ agentCardProvider: requestHandler }));
app.use('/rpc', jsonRpcHandler(handling));
app.use('/rest', restHandler(handling));
grpc.addService(A2AService, grpcService(handling));
console.log(`listening at ${url}`);
