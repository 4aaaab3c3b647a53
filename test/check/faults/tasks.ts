import {
  broken,
  changing,
  INTERNAL,
  ignoring,
  OLD,
  resultOf,
  set,
  TWO_BINDINGS,
  wrongCode,
} from './spoilers.ts';

const sentTask = (change) => resultOf('SendMessage', ({ task }, call) => task && change(task, call));
const listed = (change) => resultOf('ListTasks', change);
const onRest = (change) => ({ via: TWO_BINDINGS, result: (result, call) => !call.name && change(result) });

export const TASK_FAULTS = {
  'send-answered': resultOf('SendMessage', (result) => set(result, { ...result.task, task: undefined })),
  'send-blocks': sentTask(({ status }) => set(status, { state: 'TASK_STATE_WORKING' })),
  'send-returns-immediately': { options: { waitMs: 3000 }, ...ignoring('SendMessage', 'configuration') },
  'get-task': resultOf('GetTask', (task) => delete task.artifacts),
  'task-ids-unique': { result: ({ task }) => task && set(task, { id: 'the-only-id' }) },
  'context-kept': changing('SendStreamingMessage', ({ message }) => delete message.contextId),
  'cancel-running-task': broken('CancelTask'),
  'cancel-twice': () => {
    let cancels = 0;
    return { request: ({ name }) => (name === 'CancelTask' && ++cancels === 2 ? INTERNAL : undefined) };
  },

  'answer-continues-task': changing(
    'SendMessage',
    ({ message }) => message.contextId || delete message.taskId,
  ),
  'context-inferred': sentTask(
    (task, { params }) => params.message.taskId && set(task, { contextId: 'new' }),
  ),
  'context-mismatch-refused': changing('SendMessage', ({ message }) => delete message.contextId),
  'history-order': resultOf('GetTask', ({ history }) => history?.reverse()),
  'history-length-zero': changing('GetTask', (params) => params.historyLength || delete params.historyLength),
  'history-length-limit': ignoring('GetTask', 'historyLength'),

  'list-tasks': broken('ListTasks'),
  'list-required-fields': listed((page) => page.nextPageToken || delete page.nextPageToken),
  'list-page-size': ignoring('ListTasks', 'pageSize'),
  'list-paging': ignoring('ListTasks', 'pageToken'),
  'list-total-size': listed((page) => set(page, { totalSize: page.tasks.length })),
  'list-order': listed(({ tasks }) => tasks.reverse()),
  'list-by-context': ignoring('ListTasks', 'contextId'),
  'list-by-status': ignoring('ListTasks', 'status'),
  'list-by-time': ignoring('ListTasks', 'statusTimestampAfter'),
  'list-omits-artifacts': listed(({ tasks }) => tasks.map((task) => set(task, { artifacts: [] }))),
  'list-includes-artifacts': ignoring('ListTasks', 'includeArtifacts'),
  'list-bad-page-size': ignoring('ListTasks', 'pageSize'),
  'list-bad-page-token': wrongCode('ListTasks', -32602),

  'bindings-share-tasks': onRest((task) => delete task.artifacts),
  'bindings-share-lists': onRest((page) => page.tasks?.pop()),

  'json-required-fields': sentTask(({ artifacts }) => delete artifacts[0].parts),
  'json-camel-case': sentTask((task) => set(task, { context_id: task.contextId, contextId: undefined })),
  'json-enum-names': sentTask(({ status }) => set(status, { state: 3 })),
  'json-timestamps': sentTask(({ status }) => set(status, { timestamp: '2026-02-03T09:00:00-07:00' })),
  'json-types': {
    result: ({ artifactUpdate }) => artifactUpdate && set(artifactUpdate, { lastChunk: 'true' }),
  },
  'json-one-content': {
    result: ({ artifactUpdate }) => artifactUpdate && set(artifactUpdate.artifact.parts[0], { url: 'x' }),
  },
  'json-no-extra-fields': sentTask((task) => set(task, { kind: 'task' })),
  'old-jsonrpc-form': { via: OLD, result: (result) => delete result.kind },
  'old-rest-form': {
    via: ['HTTP+JSON 0.3'],
    result: ({ task }) => task && set(task.status, { state: 'completed' }),
  },
};
