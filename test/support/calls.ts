import { randomUUID } from 'node:crypto';
import { openRemote } from '../../src/client/connect.ts';
import { TOKENS } from './servers.ts';

export const INTERFACES = ['1.0', '0.3'].flatMap((version) =>
  ['JSONRPC', 'HTTP+JSON', 'GRPC'].map((binding) => ({ binding, version })),
);

/** 0.3's protobuf schema, which two bindings use, has no field for the tasks that a message refers to. */
export const carriesReferences = ({ binding, version }) => version === '1.0' || binding === 'JSONRPC';

export function userMessage(content, fields = {}) {
  const parts = typeof content === 'string' ? [{ text: content }] : content;
  return { messageId: randomUUID(), role: 'ROLE_USER', parts, ...fields };
}

/** Bare operations on one interface. Nothing is retried or followed up, so no fault of the server is hidden. */
export async function callsOn({ url }, { binding, version }, credentials = { bearer: TOKENS.alice }) {
  const { remote } = await openRemote(url, {
    bindings: [binding],
    versions: [version],
    cardCache: false,
    ...credentials,
  });
  const call = (operation, request = {}) => remote.call(operation, request, {});
  const send = (content, fields, configuration) =>
    call('SendMessage', { message: userMessage(content, fields), configuration });
  return {
    call,
    send,
    task: async (...given) => (await send(...given)).task,
    begin: async (content, fields) => (await send(content, fields, { returnImmediately: true })).task,
    get: (id, fields) => call('GetTask', { id, ...fields }),
    cancel: (id) => call('CancelTask', { id }),
    stream: (content, fields, signal) =>
      remote.stream('SendStreamingMessage', { message: userMessage(content, fields) }, { signal }),
    subscribe: (id, signal) => remote.stream('SubscribeToTask', { id }, { signal }),
  };
}

export async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

export const shortState = (state) => String(state).replace('TASK_STATE_', '');

export const stateOf = (task) => shortState(task.status.state);

/** Each event in a few words. */
export function outline(events) {
  const texts = (holder) => (holder?.parts ?? []).map((part) => part.text).join('');
  return events.map(({ task, message, statusUpdate, artifactUpdate }) => {
    if (task) return `task ${stateOf(task)}`;
    if (statusUpdate) return `${stateOf(statusUpdate)} ${texts(statusUpdate.status.message)}`.trim();
    if (message) return `message ${texts(message)}`;
    return `${artifactUpdate.append ? 'append' : 'artifact'} ${texts(artifactUpdate.artifact)}`.trim();
  });
}

/** Holds an agent at a point until the test lets it on. */
export function gate() {
  let open = (_value) => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

export const forever = () => new Promise(() => {});
