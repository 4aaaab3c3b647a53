import * as z from 'zod';
import { isRecord } from '../support/json.ts';
import {
  bool,
  bytes,
  enumName,
  exactlyOneOf,
  protoMessage,
  stringList,
  struct,
  timestamp,
} from './proto-json.ts';
import { TASK_STATES } from './task-state.ts';
import type { Artifact, Message, Part, Role, StreamResponse, Task } from './types.ts';

const MAX_ID_LENGTH = 1024;

export const id = z.string().max(MAX_ID_LENGTH, { error: `is longer than ${MAX_ID_LENGTH} characters` });

const notNull = (value: unknown) => value !== undefined && value !== null;

/** Content is chosen by presence: empty text, `false` and even null data all count. */
export const part = protoMessage(
  {
    text: z.string().optional(),
    raw: bytes.optional(),
    url: z.string().optional(),
    data: z.unknown().optional(),
    filename: z.string().optional(),
    mediaType: z.string().optional(),
    metadata: struct.optional(),
  },
  { text: notNull, raw: notNull, url: notNull, data: (value) => value !== undefined },
).check(exactlyOneOf('text', 'raw', 'url', 'data')) as z.ZodType<Part>;

const ROLES = ['ROLE_UNSPECIFIED', 'ROLE_USER', 'ROLE_AGENT'];

export function messageSchema(roles: Role[], parts: z.ZodType<Part[]>): z.ZodType<Message> {
  return protoMessage({
    messageId: id,
    contextId: id.optional(),
    taskId: id.optional(),
    role: z.preprocess((value) => enumName(ROLES, value), z.literal(roles)),
    parts,
    metadata: struct.optional(),
    extensions: stringList.optional(),
    referenceTaskIds: stringList.optional(),
  });
}

/** Peers do send messages and closing chunks with no parts, and nothing is gained by refusing them. */
const partsOfPeer = z.array(part).default(() => []);

export const message = messageSchema(['ROLE_USER', 'ROLE_AGENT'], partsOfPeer);

const artifact: z.ZodType<Artifact> = protoMessage({
  artifactId: id,
  name: z.string().optional(),
  description: z.string().optional(),
  parts: partsOfPeer,
  metadata: struct.optional(),
  extensions: stringList.optional(),
});

const taskStatus = protoMessage({
  state: z
    .preprocess(
      (value) => enumName(TASK_STATES, value),
      z.union([z.enum(TASK_STATES), z.int()], { error: 'expected a task state' }),
    )
    .default('TASK_STATE_UNSPECIFIED'),
  message: message.optional(),
  timestamp: timestamp.optional(),
});

export const task: z.ZodType<Task> = protoMessage({
  id,
  contextId: id.optional(),
  status: taskStatus,
  artifacts: z.array(artifact).optional(),
  history: z.array(message).optional(),
  metadata: struct.optional(),
});

const update = { taskId: id, contextId: id.optional(), metadata: struct.optional() };

export const streamResponse = protoMessage({
  task: task.optional(),
  message: message.optional(),
  statusUpdate: protoMessage({ ...update, status: taskStatus }).optional(),
  artifactUpdate: protoMessage({
    ...update,
    artifact,
    append: bool.optional(),
    lastChunk: bool.optional(),
  }).optional(),
}).check(exactlyOneOf('task', 'message', 'statusUpdate', 'artifactUpdate')) as z.ZodType<StreamResponse>;

const headerValue = z
  .string()
  .max(8192)
  .regex(/^[ -~]*$/, { error: 'must be printable ASCII, as it is sent in a header' });

/** Also takes the list of `schemes` that 0.3 and the examples of 1.0.0 have. */
const authentication = z.preprocess(
  (value) => (isRecord(value) ? { scheme: [value.schemes].flat()[0], ...value } : value),
  protoMessage({
    scheme: z.string().regex(/^[\w!#$%&'*+.^`|~-]{1,64}$/, { error: 'expected a scheme such as Bearer' }),
    credentials: headerValue.optional(),
  }),
);

export const pushConfigFields = {
  id: id.optional(),
  taskId: id.optional(),
  url: z.string().max(8192),
  token: headerValue.optional(),
  authentication: authentication.optional(),
};

/** Lifts the fields of a configuration that is nested, as it was before 1.0. */
export function flatPushConfig(value: unknown): unknown {
  const nested =
    isRecord(value) && (value.pushNotificationConfig ?? value.push_notification_config ?? value.config);
  return isRecord(nested) ? { ...nested, ...(value as object) } : value;
}
