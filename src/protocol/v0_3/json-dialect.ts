/** 0.3 as JSON-RPC and webhooks write it. */
import { isRecord } from '../../support/json.ts';
import { describeState } from '../task-state.ts';
import type { Metadata, Part, TaskPushNotificationConfig, TaskState } from '../types.ts';
import { hybridCard } from './card.ts';
import { each, objectReaders, readDataPart, readNestedWebhook, reshaping } from './read-objects.ts';
import { dialectOf, type Translation, type Translations } from './translations.ts';
import { objectWriters, wrapData, writeWebhook } from './write-objects.ts';

const readPart = reshaping(({ text, file, data, metadata }) => {
  const { bytes, uri, name, mimeType, mime_type } = isRecord(file) ? file : ({} as Metadata);
  return {
    text,
    raw: bytes,
    url: uri,
    filename: name,
    mediaType: mimeType ?? mime_type,
    ...readDataPart(data ?? undefined, metadata),
  };
});
const read = objectReaders(readPart);

function writePart(part: Part): object {
  const { text, raw, url, filename, mediaType, metadata } = part;
  if (text !== undefined) return { kind: 'text', text, metadata };
  if (part.data !== undefined) return { kind: 'data', ...wrapData(part) };
  return { kind: 'file', file: { bytes: raw, uri: url, name: filename, mimeType: mediaType }, metadata };
}

function writeState(state: TaskState): string {
  return typeof state === 'number' || state === 'TASK_STATE_UNSPECIFIED'
    ? 'unknown'
    : describeState(state).replace(' ', '-');
}

const write = objectWriters({
  part: writePart,
  state: writeState,
  message: (rest, role, parts) => ({
    kind: 'message',
    ...rest,
    role: role === 'ROLE_USER' ? 'user' : 'agent',
    parts,
  }),
  tag: (kind) => ({ kind }),
});

/** Recognises an event by its members, because some agents leave out `kind`. */
const readEvent = reshaping((event) => {
  if (event.artifact) return { artifactUpdate: read.artifactUpdate(event) };
  if (!event.status) return { message: read.message(event) };
  return event.id ? { task: read.task(event) } : { statusUpdate: read.statusUpdate(event) };
});

const events: Pick<Translation<'SubscribeToTask'>, 'readResult' | 'writeResult'> = {
  readResult: readEvent,
  writeResult: (event, operation) => Object.values(write.event(operation, event))[0],
};

const send: Translation<'SendStreamingMessage'> = {
  ...events,
  readRequest: reshaping((params) => ({
    message: read.message(params.message),
    metadata: params.metadata,
    configuration: reshaping((given) => ({
      ...given,
      returnImmediately: given.blocking === false,
    }))(params.configuration),
  })),
  writeRequest: (request) => write.sendRequest(request, 'pushNotificationConfig'),
};

const sameRequest = { readRequest: (params: unknown) => params, writeRequest: (request: object) => request };
const taskResult = { ...sameRequest, readResult: read.task, writeResult: write.task };

const readConfig = reshaping((given) => ({
  ...readNestedWebhook(given),
  taskId: given.taskId ?? given.task_id,
}));
const writeConfig = (config: TaskPushNotificationConfig) => ({
  taskId: config.taskId,
  pushNotificationConfig: writeWebhook(config),
});

const configName = {
  // With no id, 0.3 means the task's only configuration, which the SDKs name after the task.
  readRequest: reshaping(({ id, pushNotificationConfigId }) => ({
    taskId: id,
    id: pushNotificationConfigId ?? id,
  })),
  writeRequest: ({ taskId, id }: { taskId: string; id: string }) => ({
    id: taskId,
    pushNotificationConfigId: id,
  }),
};

const TRANSLATIONS: Translations = {
  SendMessage: { ...send },
  SendStreamingMessage: send,
  GetTask: taskResult,
  CancelTask: taskResult,
  SubscribeToTask: { ...sameRequest, ...events },
  CreateTaskPushNotificationConfig: {
    readRequest: readConfig,
    writeRequest: writeConfig,
    readResult: readConfig,
    writeResult: writeConfig,
  },
  GetTaskPushNotificationConfig: { ...configName, readResult: readConfig, writeResult: writeConfig },
  ListTaskPushNotificationConfigs: {
    readRequest: reshaping(({ id }) => ({ taskId: id })),
    writeRequest: ({ taskId }) => ({ id: taskId }),
    readResult: (configs) => ({ configs: each(readConfig, configs) }),
    writeResult: ({ configs }) => configs.map(writeConfig),
  },
  DeleteTaskPushNotificationConfig: { ...configName, readResult: () => ({}), writeResult: () => null },
  GetExtendedAgentCard: {
    readRequest: () => ({}),
    writeRequest: () => undefined,
    readResult: (card) => card,
    writeResult: hybridCard,
  },
};

export const JSON_DIALECT = dialectOf(TRANSLATIONS, readPart);
