/** Plays each interop scenario with the official JS SDK's client, and prints what it saw. */
import { createPublicKey, randomUUID } from 'node:crypto';
import {
  AgentCard,
  SendMessageRequest,
  StreamResponse,
  TaskPushNotificationConfig,
  TaskState,
  verifyAgentCardSignature,
} from '@a2a-js/sdk';
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { GrpcTransportFactory } from '@a2a-js/sdk/client/grpc';
import { openWebhook, report, settings } from '../js-support.js';

const { url, binding, token, publicKey, otherKey } = settings;
const Transport = {
  JSONRPC: JsonRpcTransportFactory,
  'HTTP+JSON': RestTransportFactory,
  GRPC: GrpcTransportFactory,
}[binding];
const client = await new ClientFactory({ transports: [new Transport()] }).createFromUrl(url);
const auth = { serviceParameters: { Authorization: `Bearer ${token}` } };
// The SDK's types require it, and its gRPC encoder writes a missing one as "undefined".
const tenant = '';

const request = (parts, { taskId, ...configuration } = {}) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts, taskId },
    configuration,
  });
const send = (text, options) => client.sendMessage(request([{ text }], options), auth);
const stateOf = ({ status }) => TaskState[status.state].replace('TASK_STATE_', '');
const textOf = ({ parts }) => parts.map(({ content }) => content.value).join('');
const webhook = () =>
  openWebhook((body) => {
    const { value } = StreamResponse.fromJSON(body).payload;
    return value.status && stateOf(value);
  });

await report({
  message: async () => textOf(await send('hi')),

  async turns() {
    const asked = await send('ask');
    await send('Oslo', { taskId: asked.id });
    const done = await client.getTask({ tenant, id: asked.id }, auth);
    return [stateOf(asked), textOf(asked.status.message), stateOf(done), textOf(done.artifacts[0])].join(' ');
  },

  async streaming() {
    let [text, state] = ['', ''];
    for await (const { payload } of client.sendMessageStream(request([{ text: 'stream' }]), auth)) {
      if (payload.$case === 'artifactUpdate') text += textOf(payload.value.artifact);
      else state = stateOf(payload.value);
    }
    return `${text} ${state}`;
  },

  async files() {
    const parts = [
      { text: 'echo' },
      { raw: 'AP8Q', mediaType: 'application/octet-stream' },
      { data: { seats: 3 } },
    ];
    const [, file, data] = (await client.sendMessage(request(parts), auth)).artifacts[0].parts;
    return `${file.content.value.toString('hex')} ${file.mediaType} ${data.content.value.seats}`;
  },

  async cancel() {
    const { id } = await send('hang', { returnImmediately: true });
    let state;
    for await (const { payload } of client.resubscribeTask({ tenant, id }, auth)) {
      if (!state) await client.cancelTask({ tenant, id }, auth);
      state = stateOf(payload.value);
    }
    return state;
  },

  async push() {
    const { config, completed } = await webhook();
    const { id: taskId } = await send('ask');
    await client.createTaskPushNotificationConfig(
      TaskPushNotificationConfig.fromJSON({ ...config, taskId, id: 'hook' }),
      auth,
    );
    const stored = await client.getTaskPushNotificationConfig({ tenant, taskId, id: 'hook' }, auth);
    await send('Oslo', { taskId });
    return `${stored.id} ${await completed}`;
  },

  async inlinePush() {
    const { config, completed } = await webhook();
    await send('echo', { taskPushNotificationConfig: config });
    return completed;
  },

  async signature() {
    const card = await new DefaultAgentCardResolver().resolve(url);
    const passes = (form, key) =>
      verifyAgentCardSignature(async () => createPublicKey(key))(form).then(
        () => true,
        () => false,
      );
    if (await passes(AgentCard.toJSON(card), otherKey)) return 'any key passes';
    if (await passes(card, publicKey)) return 'verified';
    return (await passes(AgentCard.toJSON(card), publicKey))
      ? 'verified only after AgentCard.toJSON'
      : 'refused';
  },

  errors: () =>
    client
      .getTask({ tenant, id: 'nope' }, auth)
      .catch((error) => (/TaskNotFound/.test(error.name) ? 'not found' : String(error))),
});
