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

export const role = (roles: Role[]) => z.preprocess((value) => enumName(ROLES, value), z.literal(roles));

export function messageSchema(
  roles: Role[],
  parts: z.ZodType<Part[]>,
  more?: z.ZodRawShape,
): z.ZodType<Message> {
  return protoMessage({
    messageId: id,
    contextId: id.optional(),
    taskId: id.optional(),
    role: role(roles),
    parts,
    metadata: struct.optional(),
    extensions: stringList.optional(),
    referenceTaskIds: stringList.optional(),
    ...more,
  });
}

/** Peers do send messages and closing chunks with no parts, and nothing is gained by refusing them. */
const partsOfPeer = z.array(part).default(() => []);

export const artifactFields = {
  artifactId: id,
  name: z.string().optional(),
  description: z.string().optional(),
  parts: partsOfPeer,
  metadata: struct.optional(),
  extensions: stringList.optional(),
};

/** The members that a later version adds to each object. */
export interface AddedFields {
  message?: z.ZodRawShape;
  artifact?: z.ZodRawShape;
  status?: z.ZodRawShape;
  update?: z.ZodRawShape;
  task?(of: { message: z.ZodType; status: z.ZodType }): z.ZodRawShape;
  event?(of: { message: z.ZodType; update: z.ZodRawShape }): z.ZodRawShape;
}

/** Reads what a peer sends. */
export function objectSchemas(added: AddedFields = {}) {
  const message = messageSchema(['ROLE_USER', 'ROLE_AGENT'], partsOfPeer, added.message);
  const artifact: z.ZodType<Artifact> = protoMessage({ ...artifactFields, ...added.artifact });
  const status = protoMessage({
    state: z
      .preprocess(
        (value) => enumName(TASK_STATES, value),
        z.union([z.enum(TASK_STATES), z.int()], { error: 'expected a task state' }),
      )
      .default('TASK_STATE_UNSPECIFIED'),
    message: message.optional(),
    timestamp: timestamp.optional(),
    ...added.status,
  });
  const task: z.ZodType<Task> = protoMessage({
    id,
    contextId: id.optional(),
    status,
    artifacts: z.array(artifact).optional(),
    history: z.array(message).optional(),
    metadata: struct.optional(),
    ...added.task?.({ message, status }),
  });
  const update = { taskId: id, contextId: id.optional(), metadata: struct.optional(), ...added.update };
  const events = {
    task: task.optional(),
    message: message.optional(),
    statusUpdate: protoMessage({ ...update, status }).optional(),
    artifactUpdate: protoMessage({
      ...update,
      artifact,
      append: bool.optional(),
      lastChunk: bool.optional(),
    }).optional(),
    ...added.event?.({ message, update }),
  };
  const streamResponse = protoMessage(events).check(
    exactlyOneOf(...Object.keys(events)),
  ) as z.ZodType<StreamResponse>;
  return { message, task, streamResponse };
}

export const CURRENT_OBJECTS = objectSchemas();
export const { message, streamResponse } = CURRENT_OBJECTS;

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
