import * as z from 'zod';
import { describeViolations, invalidResponse } from './errors.ts';
import { CURRENT_OBJECTS, flatPushConfig, objectSchemas, pushConfigFields } from './object-schemas.ts';
import { exactlyOneOf, int32, protoMessage } from './proto-json.ts';
import { agentCard } from './read-card.ts';
import type { Operation, ResultOf } from './service.ts';
import type { SendMessageResponse } from './types.ts';
import { addedFields } from './v1_1/added-fields.ts';
import type { Protocol } from './versions.ts';
import { violationsOf } from './violations.ts';

const nextPageToken = z.string().default('');

type Results = { [Name in Operation]: z.ZodType<ResultOf<Name>> };

function resultSchemas(
  { message, task, streamResponse }: typeof CURRENT_OBJECTS,
  webhook?: z.ZodRawShape,
): Results {
  const pushConfig = z.preprocess(flatPushConfig, protoMessage({ ...pushConfigFields, ...webhook }));
  return {
    SendMessage: protoMessage({ task: task.optional(), message: message.optional() }).check(
      exactlyOneOf('task', 'message'),
    ) as z.ZodType<SendMessageResponse>,
    SendStreamingMessage: streamResponse,
    SendLiveMessage: streamResponse,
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
}

const RESULTS = resultSchemas(CURRENT_OBJECTS);
let withTimeline: Results | undefined;

/** Validates what a peer answered, or one event of its stream, and returns it in canonical form. Members of a later version are dropped. */
export function readResult<Name extends Operation>(
  operation: Name,
  value: unknown,
  protocol?: Pick<Protocol, 'hasTimeline'>,
): ResultOf<Name> {
  if (protocol?.hasTimeline)
    withTimeline ??= resultSchemas(objectSchemas(addedFields()), { protocolVersion: z.string().optional() });
  const result = ((protocol?.hasTimeline && withTimeline) || RESULTS)[operation].safeParse(value);
  if (result.success) return result.data;
  const problems = describeViolations(violationsOf(result.error));
  throw invalidResponse(`The agent's answer to ${operation} is not valid: ${problems}`);
}
