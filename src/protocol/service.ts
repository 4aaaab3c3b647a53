import type { TraceHeaders } from '../support/trace.ts';
import type { AgentCard } from './card-types.ts';
import type {
  ListTaskPushNotificationConfigsResponse,
  ListTasksRequest,
  ListTasksResponse,
  Metadata,
  SendMessageRequest,
  SendMessageResponse,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
} from './types.ts';
import type { LiveInput } from './v1_1/live.ts';

/** Who made a call. Two callers are the same only if `scheme`, `issuer` and `id` all agree. */
export interface Caller {
  /** The caller's id, such as the subject of its JWT. It is unique only together with `scheme` and `issuer`. */
  readonly id: string;
  /** How the caller was authenticated, such as `token`, `apiKey` or `jwt`. It is `none` without authentication. */
  readonly scheme: string;
  /** Who vouches for the caller, such as the issuer of its JWT. */
  readonly issuer?: string;
  /** The scopes that the caller has been granted. */
  readonly scopes: readonly string[];
  /** The claims of the caller's token, or those that a custom verifier gave. */
  readonly claims: Readonly<Metadata>;
}

export interface CallContext {
  readonly caller: Caller;
  /** The protocol version that the caller speaks, as major.minor. */
  readonly version: string;
  readonly tenant: string | undefined;
  /** The URIs of the extensions that the caller asked for and the agent has. */
  readonly extensions: readonly string[];
  /** The address under which the caller reaches the server, with no trailing slash. */
  readonly serverUrl: string;
  /** The `seq` of the last event that the caller has, if it is resuming a stream. */
  readonly resumeAfter: number | undefined;
  /** Makes other work a part of this call's trace. */
  readonly trace: TraceHeaders | undefined;
  /** Aborts when the caller has left. That ends the call, never the task. */
  readonly signal: AbortSignal;
  /** Called once a send's message has been stored or refused. */
  onStored?(): void;
  /** On a live stream: the inputs after the first, each checked and addressed to this task. The next is read only when it is asked for. */
  laterInputs?(taskId: string): AsyncIterable<LiveInput>;
}

/** An event of a stream, and its number in the task's log. A direct reply has none. */
export interface LogEntry {
  event: StreamResponse;
  seq?: number;
}

/** The request and the result of each of the specification's operations. */
interface Operations {
  SendMessage: [SendMessageRequest, SendMessageResponse];
  SendStreamingMessage: [SendMessageRequest, StreamResponse];
  /** The request is the stream's first input. */
  SendLiveMessage: [LiveInput, StreamResponse];
  GetTask: [
    { id: string; historyLength?: number; timelineLength?: number; currentGeneration?: string },
    Task,
  ];
  ListTasks: [ListTasksRequest, ListTasksResponse];
  CancelTask: [{ id: string; metadata?: Metadata }, Task];
  SubscribeToTask: [{ id: string }, StreamResponse];
  CreateTaskPushNotificationConfig: [
    TaskPushNotificationConfig & { taskId: string },
    TaskPushNotificationConfig,
  ];
  GetTaskPushNotificationConfig: [{ taskId: string; id: string }, TaskPushNotificationConfig];
  ListTaskPushNotificationConfigs: [
    { taskId: string; pageSize?: number; pageToken?: string },
    ListTaskPushNotificationConfigsResponse,
  ];
  DeleteTaskPushNotificationConfig: [{ taskId: string; id: string }, object];
  GetExtendedAgentCard: [object, AgentCard];
}

export type Operation = keyof Operations;
export type StreamingOperation = 'SendStreamingMessage' | 'SendLiveMessage' | 'SubscribeToTask';
export type UnaryOperation = Exclude<Operation, StreamingOperation>;
export type RequestOf<Name extends Operation> = Operations[Name][0] & { tenant?: string };
export type ResultOf<Name extends Operation> = Operations[Name][1];

/**
 * The one interface between bindings and agents. Requests are valid and canonical, and failures are `A2AError`s. A
 * stream does nothing until it is read, and throws any refusal from its first read.
 */
export type AgentService = {
  [Name in Operation]: (
    request: RequestOf<Name>,
    context: CallContext,
  ) => Name extends StreamingOperation ? AsyncIterable<LogEntry> : Promise<ResultOf<Name>>;
};

export function isStreaming(operation: Operation): operation is StreamingOperation {
  return (
    operation === 'SendStreamingMessage' || operation === 'SendLiveMessage' || operation === 'SubscribeToTask'
  );
}

/** The name under which a caller's tasks are stored. Stored data depends on this format. */
export function ownerOf(
  { scheme, issuer = '', id }: Pick<Caller, 'scheme' | 'issuer' | 'id'>,
  tenant?: string,
): string {
  const names = tenant === undefined ? [scheme, issuer, id] : [scheme, issuer, id, tenant];
  return names.map((name) => name.replace(/[%:]/g, encodeURIComponent)).join(':');
}

/** Undoes `ownerOf`. */
export function parseOwner(owner: string) {
  const [scheme = '', issuer, caller = '', tenant] = owner
    .split(':')
    .map((name) => name.replaceAll('%3A', ':').replaceAll('%25', '%'));
  return { scheme, issuer: issuer || undefined, caller, tenant };
}
