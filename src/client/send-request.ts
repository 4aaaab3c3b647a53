import { v4 } from 'uuid';
import { withInReplyTo } from '../protocol/questions.ts';
import type { Message, SendMessageRequest } from '../protocol/types.ts';
import { type MessageInput, refuseUnknownKeys, type SendOptions } from './options.ts';

function messageFields(input: MessageInput) {
  if (typeof input === 'string') return { parts: [{ text: input }] };
  if (Array.isArray(input)) return { parts: input };
  if (Array.isArray(input?.parts)) return input;
  throw new TypeError('A message is a string, a list of parts, or an object with parts');
}

const KNOWN = {
  messageId: 1,
  taskId: 1,
  inReplyTo: 1,
  contextId: 1,
  skill: 1,
  acceptedOutputModes: 1,
  historyLength: 1,
  timelineLength: 1,
  ifGenerationMatch: 1,
  returnImmediately: 1,
  taskPushNotificationConfig: 1,
  metadata: 1,
  signal: 1,
};

export function sendRequest(input: MessageInput, options: SendOptions): SendMessageRequest {
  refuseUnknownKeys(options, KNOWN);
  const given: Exclude<MessageInput, string | unknown[]> = messageFields(input);
  const { acceptedOutputModes, historyLength, returnImmediately, taskPushNotificationConfig, skill } =
    options;
  const message: Message = {
    ...given,
    messageId: options.messageId ?? given.messageId ?? v4(),
    role: given.role ?? 'ROLE_USER',
    taskId: options.taskId ?? given.taskId,
    contextId: options.contextId ?? given.contextId,
    metadata: skill === undefined ? given.metadata : { ...given.metadata, skillId: skill },
  };
  if (options.inReplyTo !== undefined && message.taskId === undefined)
    throw new TypeError('inReplyTo names a question of a task, so it needs a taskId');
  return {
    message: withInReplyTo(message, options.inReplyTo),
    configuration: {
      acceptedOutputModes,
      historyLength,
      returnImmediately,
      taskPushNotificationConfig,
      timelineLength: options.timelineLength,
      ifGenerationMatch: options.ifGenerationMatch?.toString(),
    },
    metadata: options.metadata,
  };
}
