import { v4 } from 'uuid';
import * as z from 'zod';
import { isRecord } from '../support/json.ts';
import { invalidField } from './errors.ts';
import {
  artifactFields,
  flatPushConfig,
  id,
  messageSchema,
  part,
  pushConfigFields,
} from './object-schemas.ts';
import {
  bool,
  enumName,
  exactlyOneOf,
  int32,
  protoMessage,
  stringList,
  struct,
  timestamp,
  uint63,
} from './proto-json.ts';
import type { Operation, RequestOf } from './service.ts';
import { TASK_STATES } from './task-state.ts';
import type { Message } from './types.ts';
import { chunkAsMessage, INPUT_ID } from './v1_1/live.ts';
import { majorMinor, VERSIONS } from './version-names.ts';
import type { Protocol } from './versions.ts';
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

const pushConfigName = protoMessage({ tenant, taskId: id, id });
const parts = z.array(part, { error: 'expected a list of at least one part' });

function liveInput(message: z.ZodType<Message>) {
  const chunk = protoMessage({
    taskId: id.optional(),
    contextId: id.optional(),
    artifact: protoMessage(artifactFields),
    append: bool.optional(),
    lastChunk: bool.optional(),
    metadata: struct
      .refine((metadata) => id.optional().safeParse(metadata[INPUT_ID]).success, {
        error: `expected ${INPUT_ID} to be a string, as a messageId is`,
      })
      .optional(),
  });
  return protoMessage({
    tenant,
    message: message.optional(),
    artifactUpdate: chunk.optional(),
    metadata: struct.optional(),
  })
    .check(exactlyOneOf('message', 'artifactUpdate'))
    .transform(({ artifactUpdate, message, ...rest }) =>
      artifactUpdate
        ? { ...rest, ...chunkAsMessage(artifactUpdate, v4()) }
        : { ...rest, message: message as Message },
    );
}

type Requests = { [Name in Operation]: z.ZodType<RequestOf<Name>> };

/** A version with no timeline takes the members of 1.1 for unknown ones, and ignores them. */
function requestSchemas(hasTimeline: boolean): Requests {
  const added = (fields: z.ZodRawShape) => (hasTimeline ? fields : undefined);
  const lengths = { historyLength, ...added({ timelineLength: historyLength }) };
  const message = messageSchema(['ROLE_USER'], parts, added({ elicitationIds: stringList.optional() }));
  const protocolVersion = z.string().transform(majorMinor).pipe(z.enum(VERSIONS)).optional();
  const webhook = { ...pushConfigFields, ...added({ protocolVersion }) };
  const sendMessage = protoMessage({
    tenant,
    message,
    configuration: z
      .preprocess(
        withWebhookRenamed,
        protoMessage({
          acceptedOutputModes: stringList.optional(),
          taskPushNotificationConfig: protoMessage(webhook).optional(),
          ...lengths,
          returnImmediately: bool.optional(),
          ...added({ ifGenerationMatch: uint63.optional() }),
        }),
      )
      .optional(),
    metadata: struct.optional(),
  });
  return {
    SendMessage: sendMessage,
    SendStreamingMessage: sendMessage,
    SendLiveMessage: z.lazy(() => liveInput(message)),
    GetTask: protoMessage({ tenant, id, ...lengths, ...added({ currentGeneration: uint63.optional() }) }),
    ListTasks: protoMessage({
      tenant,
      contextId: id.optional(),
      status: stateFilter.optional(),
      pageSize: int32(1, 100).optional(),
      pageToken: id.optional(),
      ...lengths,
      statusTimestampAfter: timestamp.optional(),
      includeArtifacts: bool.optional(),
    }),
    CancelTask: protoMessage({ tenant, id, metadata: struct.optional() }),
    SubscribeToTask: protoMessage({ tenant, id }),
    CreateTaskPushNotificationConfig: z.preprocess(
      flatPushConfig,
      protoMessage({ tenant, ...webhook, taskId: id }),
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
}

const REQUESTS = requestSchemas(false);
let withTimeline: Requests | undefined;

/** The methods that rules know. Each input of a live stream is judged as a streaming send, so that no rule on sends misses it. */
export const OPERATIONS = Object.keys(REQUESTS).filter((name) => name !== 'SendLiveMessage');

export function isOperation(name: string): name is Operation {
  return OPERATIONS.includes(name);
}

function countParts(params: unknown): number {
  if (!isRecord(params)) return 0;
  const update = params.artifactUpdate ?? params.artifact_update;
  const holders = [params.message, isRecord(update) && update.artifact];
  return Math.max(
    ...holders.map((holder) => (isRecord(holder) && Array.isArray(holder.parts) ? holder.parts.length : 0)),
  );
}

/** Validates an operation's parameters and returns them in canonical form. */
export function readRequest<Name extends Operation>(
  operation: Name,
  params: unknown,
  maxParts: number,
  protocol?: Pick<Protocol, 'hasTimeline'>,
): RequestOf<Name> {
  if (countParts(params) > maxParts) {
    throw invalidField('message.parts', `has more than the limit of ${maxParts} parts`);
  }
  if (protocol?.hasTimeline) withTimeline ??= requestSchemas(true);
  return parseParams(((protocol?.hasTimeline && withTimeline) || REQUESTS)[operation], params ?? {});
}
