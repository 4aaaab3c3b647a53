import * as z from 'zod';
import { isRecord } from '../support/json.ts';
import { invalidField } from './errors.ts';
import { flatPushConfig, id, messageSchema, part, pushConfigFields } from './object-schemas.ts';
import { bool, enumName, int32, protoMessage, stringList, struct, timestamp } from './proto-json.ts';
import type { Operation, RequestOf } from './service.ts';
import { TASK_STATES } from './task-state.ts';
import { parseParams } from './violations.ts';

const tenant = id.optional();
const historyLength = int32(0).optional();

/** Also takes the short spelling, `working` or `input-required`, which 1.0.0 showed in its examples. */
const stateFilter = z
  .preprocess((value) => {
    const name = enumName(TASK_STATES, value);
    if (typeof name !== 'string' || name.startsWith('TASK_STATE_')) return name;
    return `TASK_STATE_${name.toUpperCase().replaceAll('-', '_')}`;
  }, z.enum(TASK_STATES))
  .transform((state) => (state === 'TASK_STATE_UNSPECIFIED' ? undefined : state));

/** 0.3 and the examples of 1.0.0 use another name for `taskPushNotificationConfig`. */
function withWebhookRenamed(configuration: unknown): unknown {
  const webhook =
    isRecord(configuration) &&
    (configuration.pushNotificationConfig ?? configuration.push_notification_config);
  return webhook ? { taskPushNotificationConfig: webhook, ...(configuration as object) } : configuration;
}

const sendMessage = protoMessage({
  tenant,
  message: messageSchema(['ROLE_USER'], z.array(part, { error: 'expected a list of at least one part' })),
  configuration: z
    .preprocess(
      withWebhookRenamed,
      protoMessage({
        acceptedOutputModes: stringList.optional(),
        taskPushNotificationConfig: protoMessage(pushConfigFields).optional(),
        historyLength,
        returnImmediately: bool.optional(),
      }),
    )
    .optional(),
  metadata: struct.optional(),
});

const pushConfigName = protoMessage({ tenant, taskId: id, id });

const REQUESTS: { [Name in Operation]: z.ZodType<RequestOf<Name>> } = {
  SendMessage: sendMessage,
  SendStreamingMessage: sendMessage,
  GetTask: protoMessage({ tenant, id, historyLength }),
  ListTasks: protoMessage({
    tenant,
    contextId: id.optional(),
    status: stateFilter.optional(),
    pageSize: int32(1, 100).optional(),
    pageToken: id.optional(),
    historyLength,
    statusTimestampAfter: timestamp.optional(),
    includeArtifacts: bool.optional(),
  }),
  CancelTask: protoMessage({ tenant, id, metadata: struct.optional() }),
  SubscribeToTask: protoMessage({ tenant, id }),
  CreateTaskPushNotificationConfig: z.preprocess(
    flatPushConfig,
    protoMessage({ tenant, ...pushConfigFields, taskId: id }),
  ),
  GetTaskPushNotificationConfig: pushConfigName,
  ListTaskPushNotificationConfigs: protoMessage({
    tenant,
    taskId: id,
    pageSize: int32(0).optional(),
    pageToken: id.optional(),
  }),
  DeleteTaskPushNotificationConfig: pushConfigName,
  GetExtendedAgentCard: protoMessage({ tenant }),
};

export function isOperation(name: string): name is Operation {
  return Object.hasOwn(REQUESTS, name);
}

function countParts(params: unknown): number {
  const parts = isRecord(params) && isRecord(params.message) && params.message.parts;
  return Array.isArray(parts) ? parts.length : 0;
}

/** Validates an operation's parameters and returns them in canonical form. */
export function readRequest<Name extends Operation>(
  operation: Name,
  params: unknown,
  maxParts: number,
): RequestOf<Name> {
  if (countParts(params) > maxParts) {
    throw invalidField('message.parts', `has more than the limit of ${maxParts} parts`);
  }
  return parseParams(REQUESTS[operation], params ?? {});
}

export const OPERATIONS = Object.keys(REQUESTS);
