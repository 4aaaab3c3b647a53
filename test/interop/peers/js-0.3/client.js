/** Plays each interop scenario with the official JS SDK's 0.3 client, and prints what it saw. */
import { randomUUID } from 'node:crypto';
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from 'a2a-js-sdk-0.3/client';
import { GrpcTransportFactory } from 'a2a-js-sdk-0.3/client/grpc';
import { openWebhook, report, settings } from '../js-support.js';

const { url, binding, token } = settings;
const Transport = {
  JSONRPC: JsonRpcTransportFactory,
  'HTTP+JSON': RestTransportFactory,
  GRPC: GrpcTransportFactory,
}[binding];
const client = await new ClientFactory({ transports: [new Transport()] }).createFromUrl(url);
const auth = { serviceParameters: { Authorization: `Bearer ${token}` } };

const request = (text, { taskId, more = [], ...configuration } = {}) => ({
  message: {
    kind: 'message',
    messageId: randomUUID(),
    role: 'user',
    parts: [{ kind: 'text', text }, ...more],
    taskId,
  },
  configuration,
});
const send = (text, options) => client.sendMessage(request(text, options), auth);
const stateOf = ({ status }) => status.state.toUpperCase().replace('-', '_');
const textOf = ({ parts }) => parts.map(({ text }) => text).join('');

await report({
  message: async () => textOf(await send('hi')),

  async turns() {
    const asked = await send('ask');
    await send('Oslo', { taskId: asked.id });
    const done = await client.getTask({ id: asked.id }, auth);
    return [stateOf(asked), textOf(asked.status.message), stateOf(done), textOf(done.artifacts[0])].join(' ');
  },

  async streaming() {
    let [text, state] = ['', ''];
    for await (const event of client.sendMessageStream(request('stream'), auth)) {
      if (event.artifact) text += textOf(event.artifact);
      else state = stateOf(event);
    }
    return `${text} ${state}`;
  },

  async files() {
    const more = [
      { kind: 'file', file: { bytes: 'AP8Q', mimeType: 'application/octet-stream' } },
      { kind: 'data', data: { seats: 3 } },
    ];
    const [, { file }, { data }] = (await send('echo', { more })).artifacts[0].parts;
    return `${Buffer.from(file.bytes, 'base64').toString('hex')} ${file.mimeType} ${data.seats}`;
  },

  async cancel() {
    const { id } = await send('hang', { blocking: false });
    let state;
    for await (const event of client.resubscribeTask({ id }, auth)) {
      if (!state) await client.cancelTask({ id }, auth);
      state = stateOf(event);
    }
    return state;
  },

  async push() {
    const { config, completed } = await openWebhook(stateOf);
    const { id: taskId } = await send('ask');
    await client.setTaskPushNotificationConfig(
      { taskId, pushNotificationConfig: { ...config, id: 'hook' } },
      auth,
    );
    const stored = await client.getTaskPushNotificationConfig(
      { id: taskId, pushNotificationConfigId: 'hook' },
      auth,
    );
    await send('Oslo', { taskId });
    return `${stored.pushNotificationConfig.id} ${await completed}`;
  },

  async inlinePush() {
    const { config, completed } = await openWebhook(stateOf);
    await send('echo', { pushNotificationConfig: config });
    return completed;
  },

  errors: () =>
    client
      .getTask({ id: 'nope' }, auth)
      .catch((error) => (/TaskNotFound/.test(error.name) ? 'not found' : String(error))),
});
