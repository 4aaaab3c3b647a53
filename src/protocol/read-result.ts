import * as z from 'zod';
import { describeViolations, invalidResponse } from './errors.ts';
import { flatPushConfig, message, pushConfigFields, streamResponse, task } from './object-schemas.ts';
import { exactlyOneOf, int32, protoMessage } from './proto-json.ts';
import { agentCard } from './read-card.ts';
import type { Operation, ResultOf } from './service.ts';
import type { SendMessageResponse } from './types.ts';
import { violationsOf } from './violations.ts';

const pushConfig = z.preprocess(flatPushConfig, protoMessage(pushConfigFields));
const nextPageToken = z.string().default('');

const RESULTS: { [Name in Operation]: z.ZodType<ResultOf<Name>> } = {
  SendMessage: protoMessage({ task: task.optional(), message: message.optional() }).check(
    exactlyOneOf('task', 'message'),
  ) as z.ZodType<SendMessageResponse>,
  SendStreamingMessage: streamResponse,
  GetTask: task,
  ListTasks: protoMessage({
    tasks: z.array(task).default(() => []),
    nextPageToken,
    pageSize: int32(0).default(0),
    totalSize: int32(0).default(0),
  }),
  CancelTask: task,
  SubscribeToTask: streamResponse,
  CreateTaskPushNotificationConfig: pushConfig,
  GetTaskPushNotificationConfig: pushConfig,
  ListTaskPushNotificationConfigs: protoMessage({
    configs: z.array(pushConfig).default(() => []),
    nextPageToken,
  }),
  DeleteTaskPushNotificationConfig: z.unknown().transform(() => ({})),
  GetExtendedAgentCard: agentCard,
};

/** Validates what a peer answered, or one event of its stream, and returns it in canonical form. */
export function readResult<Name extends Operation>(operation: Name, value: unknown): ResultOf<Name> {
  const result = RESULTS[operation].safeParse(value);
  if (result.success) return result.data;
  const problems = describeViolations(violationsOf(result.error));
  throw invalidResponse(`The agent's answer to ${operation} is not valid: ${problems}`);
}
