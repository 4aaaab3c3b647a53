/** 0.3 as HTTP+JSON and gRPC write it: the ProtoJSON of the 0.3 schema. */

import { isRecord } from '../../support/json.ts';
import type { Dialect, Quirks } from '../dialect.ts';
import { bytes } from '../proto-json.ts';
import type { Metadata, Part, TaskPushNotificationConfig } from '../types.ts';
import { hybridCard } from './card.ts';
import { each, objectReaders, readDataPart, readNestedWebhook, reshaping } from './read-objects.ts';
import { dialectOf, type Translation, type Translations } from './translations.ts';
import { objectWriters, wrapData, writeWebhook } from './write-objects.ts';

function partReader({ base64Twice }: Quirks) {
  const once = (raw: unknown) => {
    const outer = base64Twice ? bytes.safeParse(raw).data : undefined;
    return outer === undefined ? raw : atob(outer);
  };
  return reshaping(({ text, file: given, data, metadata }) => {
    const file: Metadata = isRecord(given) ? given : {};
    return {
      text,
      raw: once(file.fileWithBytes ?? file.file_with_bytes),
      url: file.fileWithUri ?? file.file_with_uri,
      filename: file.name,
      mediaType: file.mimeType ?? file.mime_type,
      ...readDataPart(isRecord(data) ? (data.data ?? {}) : undefined, metadata),
    };
  });
}

function partWriter({ base64Twice }: Quirks) {
  return (part: Part): object => {
    const { text, raw, url, filename, mediaType, metadata } = part;
    if (text !== undefined) return { text, metadata };
    if (part.data === undefined) {
      return {
        file: {
          fileWithBytes: raw && base64Twice ? btoa(raw) : raw,
          fileWithUri: url,
          name: filename,
          mimeType: mediaType,
        },
        metadata,
      };
    }
    const { data, ...rest } = wrapData(part);
    return { data: { data }, ...rest };
  };
}

const taskName = (id: string) => `tasks/${id}`;
const configName = (taskId: string | undefined, id: string | undefined) =>
  `tasks/${taskId}/pushNotificationConfigs/${id ?? ''}`;

function idsIn(name: unknown): { taskId?: string; id?: string } {
  const [, taskId, id] =
    /^tasks?\/(.*?)(?:\/pushNotificationConfigs(?:\/(.*))?)?$/s.exec(typeof name === 'string' ? name : '') ??
    [];
  return { taskId, id };
}

/** In this schema, zero means that no length was given. */
const readLength = ({ historyLength, history_length }: Metadata) => {
  const length = historyLength ?? history_length;
  return length === 0 || length === '0' ? undefined : length;
};

// On HTTP+JSON the path has given the ids already.
const taskRequest = {
  readRequest: reshaping((params) => ({
    id: params.id ?? idsIn(params.name).taskId,
    historyLength: readLength(params),
  })),
  writeRequest: ({ id, historyLength }: { id: string; historyLength?: number }) => ({
    name: taskName(id),
    historyLength,
  }),
};

const configRequest = {
  readRequest: reshaping((params) => ({ ...idsIn(params.name), ...params })),
  writeRequest: ({ taskId, id }: { taskId: string; id: string }) => ({ name: configName(taskId, id) }),
};

function readConfig(given: Metadata) {
  const named = idsIn(given.name);
  const webhook = readNestedWebhook(given);
  return { ...webhook, taskId: named.taskId, id: webhook.id || named.id };
}

const configResult = {
  readResult: reshaping(readConfig),
  writeResult: (config: TaskPushNotificationConfig) => ({
    name: configName(config.taskId, config.id),
    pushNotificationConfig: writeWebhook(config),
  }),
};

function build(quirks: Quirks): Dialect {
  const read = objectReaders(partReader(quirks));
  const write = objectWriters({
    part: partWriter(quirks),
    state: (state) => (state === 'TASK_STATE_CANCELED' ? 'TASK_STATE_CANCELLED' : state),
    message: ({ referenceTaskIds: _notInSchema, ...rest }, role, content) => ({ ...rest, role, content }),
    tag: () => undefined,
  });

  const events: Pick<Translation<'SubscribeToTask'>, 'readResult' | 'writeResult'> = {
    readResult: reshaping((event) => ({
      task: read.task(event.task),
      message: read.message(event.message ?? event.msg),
      statusUpdate: read.statusUpdate(event.statusUpdate ?? event.status_update),
      artifactUpdate: read.artifactUpdate(event.artifactUpdate ?? event.artifact_update),
    })),
    writeResult: (event, operation) => write.event(operation, event),
  };

  const send: Translation<'SendStreamingMessage'> = {
    ...events,
    readRequest: reshaping((params) => ({
      message: read.message(params.message ?? params.request),
      metadata: params.metadata,
      configuration: reshaping((given) => ({
        acceptedOutputModes: given.acceptedOutputModes ?? given.accepted_output_modes,
        historyLength: readLength(given),
        // A protobuf writer leaves `false` out.
        returnImmediately: !given.blocking,
        taskPushNotificationConfig:
          given.pushNotification ?? given.push_notification ?? given.pushNotificationConfig,
      }))(params.configuration),
    })),
    writeRequest: (request) => write.sendRequest(request, 'pushNotification'),
  };

  const taskResult = { ...taskRequest, readResult: read.task, writeResult: write.task };
  const translations: Translations = {
    SendMessage: { ...send },
    SendStreamingMessage: send,
    GetTask: taskResult,
    CancelTask: taskResult,
    SubscribeToTask: { ...taskRequest, ...events },
    CreateTaskPushNotificationConfig: {
      ...configResult,
      // Some clients post the whole request, and some only its `config`.
      readRequest: reshaping((params) => {
        const config = readConfig(isRecord(params.config) ? params.config : params);
        return {
          ...config,
          taskId: params.taskId ?? idsIn(params.parent).taskId ?? config.taskId,
          id: config.id || params.configId || params.config_id,
        };
      }),
      writeRequest: (config) => ({
        parent: taskName(config.taskId),
        configId: config.id,
        config: configResult.writeResult(config),
      }),
    },
    GetTaskPushNotificationConfig: { ...configRequest, ...configResult },
    ListTaskPushNotificationConfigs: {
      readRequest: reshaping((params) => ({ ...idsIn(params.parent), ...params })),
      writeRequest: ({ taskId, ...page }) => ({ parent: taskName(taskId), ...page }),
      readResult: (page) =>
        reshaping((given) => ({ ...given, configs: each(configResult.readResult, given.configs) }))(
          Array.isArray(page) ? { configs: page } : page,
        ),
      writeResult: (page) => ({ ...page, configs: page.configs.map(configResult.writeResult) }),
    },
    DeleteTaskPushNotificationConfig: { ...configRequest, readResult: () => ({}), writeResult: () => ({}) },
    GetExtendedAgentCard: {
      readRequest: () => ({}),
      writeRequest: () => ({}),
      readResult: (card) => card,
      writeResult: hybridCard,
    },
  };
  return dialectOf(translations, partReader(quirks));
}

const [USUAL, BASE64_TWICE] = [build({}), build({ base64Twice: true })];

export function protoDialect({ base64Twice }: Quirks): Dialect {
  return base64Twice ? BASE64_TWICE : USUAL;
}
