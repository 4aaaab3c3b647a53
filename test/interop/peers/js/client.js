/** Plays each interop scenario with the official JS SDK's client, and prints what it saw. */
import { randomUUID } from 'node:crypto';
import { SendMessageRequest, TaskState } from '@a2a-js/sdk';
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from '@a2a-js/sdk/client';

const { url, binding, token } = JSON.parse(process.argv[2]);
const transports = { JSONRPC: new JsonRpcTransportFactory(), 'HTTP+JSON': new RestTransportFactory() };
const client = await new ClientFactory({ transports: [transports[binding]] }).createFromUrl(url);
const auth = { serviceParameters: { Authorization: `Bearer ${token}` } };

const request = (parts, { taskId, ...configuration } = {}) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts, taskId },
    configuration,
  });
const send = (text, options) => client.sendMessage(request([{ text }], options), auth);
const stateOf = ({ status }) => TaskState[status.state].replace('TASK_STATE_', '');
const textOf = ({ parts }) => parts.map(({ content }) => content.value).join('');

const scenarios = {
  message: async () => textOf(await send('hi')),

  async turns() {
    const asked = await send('ask');
    await send('Oslo', { taskId: asked.id });
    const done = await client.getTask({ id: asked.id }, auth);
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
    return stateOf(await client.cancelTask({ id }, auth));
  },

  errors: () =>
    client
      .getTask({ id: 'nope' }, auth)
      .catch((error) => (/TaskNotFound/.test(error.name) ? 'not found' : String(error))),
};

const results = {};
for (const [name, play] of Object.entries(scenarios)) results[name] = await play().catch(String);
console.log(JSON.stringify(results));
