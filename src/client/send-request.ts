import { v4 } from 'uuid';
import type { SendMessageRequest } from '../protocol/types.ts';
import type { MessageInput, SendOptions } from './options.ts';

function messageFields(input: MessageInput) {
  if (typeof input === 'string') return { parts: [{ text: input }] };
  if (Array.isArray(input)) return { parts: input };
  if (Array.isArray(input?.parts)) return input;
  throw new TypeError('A message is a string, a list of parts, or an object with parts');
}

export function sendRequest(input: MessageInput, options: SendOptions): SendMessageRequest {
  const given: Exclude<MessageInput, string | unknown[]> = messageFields(input);
  const { acceptedOutputModes, historyLength, returnImmediately, taskPushNotificationConfig, skill } =
    options;
  return {
    message: {
      ...given,
      messageId: given.messageId ?? v4(),
      role: given.role ?? 'ROLE_USER',
      taskId: options.taskId ?? given.taskId,
      contextId: options.contextId ?? given.contextId,
      metadata: skill === undefined ? given.metadata : { ...given.metadata, skillId: skill },
    },
    configuration: { acceptedOutputModes, historyLength, returnImmediately, taskPushNotificationConfig },
    metadata: options.metadata,
  };
}
