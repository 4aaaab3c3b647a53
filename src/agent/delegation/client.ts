import * as z from 'zod';
import type { AgentCard } from '../../protocol/card-types.ts';
import { isRetryable } from '../../protocol/errors.ts';
import type {
  ListTasksRequest,
  ListTasksResponse,
  Message,
  Metadata,
  Part,
  SendMessageResponse,
  StreamResponse,
  Task,
} from '../../protocol/types.ts';
import { isRecord } from '../../support/json.ts';
import { checkedAsIs, functionSchema, timeoutMsOf, toParts } from '../outputs.ts';

export type DelegatedMessage = string | Part[] | (Partial<Message> & Pick<Message, 'parts'>);

/** A question from the other agent. */
export interface DelegateQuestion {
  readonly text: string;
  /** The JSON Schema that the answer must fit, if the question has one. */
  readonly schema: Metadata | undefined;
  /** Absent if the agent only said that it needs input. */
  readonly message: Message | undefined;
  readonly task: Task;
}

/** Gives the answer, or nothing to pass the question on to the caller. */
export type OnQuestion = (
  question: DelegateQuestion,
) => string | Part[] | null | undefined | Promise<string | Part[] | null | undefined>;

export interface DelegationRequest {
  message: DelegatedMessage;
  timeoutMs: number | undefined;
  onQuestion: OnQuestion | undefined;
  onBehalf: { audience: string } | undefined;
}

const optionsSchema = z
  .strictObject({
    skill: z.string().optional(),
    timeout: z.unknown().optional(),
    onQuestion: functionSchema<OnQuestion>().optional(),
    onBehalf: z.strictObject({ audience: z.string().min(1) }).optional(),
  })
  .default({});

export function toDelegationRequest(
  ownTaskId: string,
  message: unknown,
  options: unknown,
): DelegationRequest {
  const { skill, timeout, onQuestion, onBehalf } = checkedAsIs(
    optionsSchema,
    options,
    'options for task.delegate',
  );
  return {
    message: toMessage(ownTaskId, message, skill),
    timeoutMs: timeoutMsOf(timeout, 'delegate'),
    onQuestion,
    onBehalf,
  };
}

/** Of a message to this very task only the parts go on: its ids and metadata mean nothing to another agent. */
function toMessage(ownTaskId: string, message: unknown, skill: string | undefined): DelegatedMessage {
  const { parts, ...given }: Partial<Message> =
    isRecord(message) && 'parts' in message ? (message as object) : { parts: message as Part[] };
  const fields = given.taskId === ownTaskId ? {} : given;
  if (fields.taskId !== undefined)
    throw new TypeError('task.delegate begins a task, so its message takes no taskId');
  return {
    ...fields,
    ...(skill !== undefined && { metadata: { ...fields.metadata, skillId: skill } }),
    parts: toParts(parts, 'message for task.delegate(name, client, message)'),
  };
}

/** What `task.delegate` needs of the client that `connect` gives. */
export interface DelegateClient {
  readonly card: AgentCard;
  send(
    message: DelegatedMessage,
    options: {
      messageId: string;
      taskId?: string;
      contextId?: string;
      returnImmediately?: boolean;
      signal?: AbortSignal;
    },
  ): Promise<SendMessageResponse>;
  stream?(
    message: DelegatedMessage,
    options: { messageId: string; taskId?: string; contextId?: string; signal?: AbortSignal },
  ): AsyncIterable<StreamResponse> & { readonly task: Task | undefined };
  wait(id: string, options: { signal: AbortSignal }): Promise<Task>;
  getTask(id: string): Promise<Task>;
  listTasks(filter: ListTasksRequest): Promise<ListTasksResponse>;
  cancelTask(id: string, options?: { signal?: AbortSignal }): Promise<Task>;
}

/** The other agent's clock dates its tasks. */
const CLOCK_SKEW_MS = 5 * 60_000;
const PAGES_SEARCHED = 20;

export function hasMessage({ history = [] }: Task, messageId: string): boolean {
  return history.some((message) => message.messageId === messageId);
}

/** The task that a message began, if the agent can list it. Few agents deduplicate, so sending again is the last resort. */
export async function findBegunTask(
  client: DelegateClient,
  messageId: string,
  sentAt: number,
): Promise<string | undefined> {
  const statusTimestampAfter = new Date(sentAt - CLOCK_SKEW_MS).toISOString();
  let pageToken: string | undefined;
  try {
    for (let pages = 0; pages < PAGES_SEARCHED; pages++) {
      const page = await client.listTasks({
        statusTimestampAfter,
        historyLength: 50,
        pageSize: 100,
        pageToken,
      });
      const found = page.tasks.find((task) => hasMessage(task, messageId));
      pageToken = page.nextPageToken;
      if (found || !pageToken) return found?.id;
    }
  } catch (error) {
    if (isRetryable(error)) throw error;
  }
  return undefined;
}
