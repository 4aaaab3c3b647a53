import { TOKENS } from '../../support/servers.ts';
import {
  broken,
  IMPATIENT,
  INTERNAL,
  never,
  OLD,
  resultOf,
  set,
  streaming,
  subscribing,
  wrongCode,
} from './spoilers.ts';

const DELETE = 'DeleteTaskPushNotificationConfig';
const keepingWebhooks = { request: ({ name }) => (name === DELETE ? { result: {} } : undefined) };
const withoutHeaders = (pattern) => ({
  push: ({ headers }) =>
    Object.keys(headers).forEach((name) => void (pattern.test(name) && delete headers[name])),
});

export const UPDATE_FAULTS = {
  'stream-starts-with-task': streaming((events) => events.slice(1)),
  'stream-framing': streaming((events) => [...events, '[DONE]']),
  'stream-order': streaming((events) => [...events.slice(0, -2), events.at(-1), events.at(-2)]),
  'stream-ids': { result: ({ statusUpdate }) => statusUpdate && set(statusUpdate, { taskId: 'other' }) },
  'stream-reaches-result': streaming((events) => events.slice(0, -1)),
  'stream-closes': {
    ...IMPATIENT,
    async *events(events) {
      yield* events;
      await never();
    },
  },
  'stream-matches-task': streaming((events) => events.filter(({ result }) => !result.artifactUpdate)),
  'stream-final-flag': { via: OLD, result: (event) => event.final && set(event, { final: false }) },

  'subscribe-starts-with-task': { ...IMPATIENT, ...subscribing(({ task }) => !task) },
  'subscribe-closes': subscribing(({ task }) => task),
  'subscribers-agree': subscribing(({ task }, { body }) => task || body.id % 2 === 0),
  'task-outlives-stream': (upstream) => {
    const headers = {
      authorization: `Bearer ${TOKENS.alice}`,
      'a2a-version': '1.0',
      'content-type': 'application/json',
    };
    let cancel = () => {};
    return {
      async request({ name, path, params }) {
        const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'CancelTask', params });
        // By the next call, a subscriber has left.
        if (name !== 'SubscribeToTask') await cancel();
        else cancel = () => fetch(upstream.url + path, { method: 'POST', headers, body });
      },
    };
  },

  'push-payload': { push: (note) => set(note, { body: note.body.task ?? note.body }) },
  'push-credentials': withoutHeaders(/authorization/),
  'push-token': withoutHeaders(/token/),
  'push-order': () => {
    const held = [];
    return {
      push: (note) =>
        held.unshift(note) && note.body.statusUpdate?.status.state === 'TASK_STATE_COMPLETED' ? held : [],
    };
  },
  // The relay acknowledges whatever the webhook answers.
  'push-retried': { ...IMPATIENT, push: () => {} },
  'push-stops-after-delete': keepingWebhooks,
  'push-config-create': resultOf('CreateTaskPushNotificationConfig', (config) => delete config.id),
  'push-config-get': broken('GetTaskPushNotificationConfig'),
  'push-config-list': resultOf('ListTaskPushNotificationConfigs', ({ configs }) => configs.pop()),
  'push-config-delete': keepingWebhooks,
  'push-config-delete-twice': () => {
    let deletes = 0;
    return { request: ({ name }) => (name === DELETE && ++deletes === 2 ? INTERNAL : undefined) };
  },
  'push-config-unknown-task': wrongCode('CreateTaskPushNotificationConfig', -32001),
};
