/** The contract between the runtime and whatever does a task's work: an agent's `run`, an SDK executor or a remote agent. */
import type { TaskIds } from '../protocol/events.ts';
import type { CallContext, Caller, RequestOf } from '../protocol/service.ts';
import type { Message, Metadata, SendMessageRequest, StreamResponse, TaskState } from '../protocol/types.ts';
import type {
  ClaimedTurn,
  Memo,
  NewSignal,
  Scope,
  TaskHead,
  TaskStore,
  TaskWrite,
} from '../store/task-store.ts';
import type { NewWebhook } from '../store/webhook-store.ts';
import type { Log } from '../support/log.ts';
import type { Traced, TraceHeaders } from '../support/trace.ts';

/** What a turn knows of the request that began it. It is stored with the lease, for whoever takes the turn over. */
export interface TurnInput {
  caller: Caller;
  tenant?: string;
  extensions: readonly string[];
  acceptedOutputModes?: string[];
  metadata?: Metadata;
  trace?: TraceHeaders;
  /** If an answer began the turn: it is the first message in the log after this number. */
  answerAfter?: number;
  /** The agent's version when the request came. */
  version?: string;
}

/** A message that has been authenticated and validated, and is not stored yet. */
export interface Send {
  request: SendMessageRequest;
  context: CallContext;
  scope: Scope;
  input: TurnInput;
}

/** The send that began a provisional task. It waits to hear whether there is a task. */
export interface PendingSend {
  /** Whether the caller named the conversation, which may then have earlier tasks. */
  continues: boolean;
  /** To be registered if there is a task. */
  webhook: NewWebhook | undefined;
  /** With the direct reply once the task is discarded, or with the task's metadata once it is acknowledged. */
  resolve(outcome: { message: Message } | { metadata: Metadata | undefined }): void;
  reject(error: unknown): void;
}

/** Batches a turn's writes, and commits them in order. Its promises never reject. */
export interface TurnOutput {
  /** Queues an event. Returns a promise only if the driver should wait for the store to catch up. */
  add(event: StreamResponse): Promise<unknown> | undefined;
  /** Adds to the text of a chunk's one part, if that chunk is still the last event in the queue. Returns whether it did. */
  joinText(chunk: StreamResponse, text: string): boolean;
  /** Queues a memo, to be committed with the events that are queued beside it. */
  remember(memo: Memo): void;
  /** Registers a webhook with the next write, which must have events. The webhook gets those events. */
  register(webhook: NewWebhook): void;
  /** With the next write, asks for a turn to run once the task has finished, or takes that back. */
  needCleanup(needed: boolean): void;
  /** Whether `event` is still queued, and so can still be changed. */
  isQueued(event: StreamResponse): boolean;
  /** Resolves to whether everything queued so far was committed. */
  flush(): Promise<boolean>;
}

/** How a turn leaves a task that is not finished. */
export interface Pause {
  status?: StreamResponse;
  /** Stored only if the turn does pause. */
  memos?: Memo[];
  /** When the next turn begins, unless a signal comes first. By default, only a signal begins it. */
  delayMs?: number;
  /** For the next turn, unless a message begins that. By default, this turn's. */
  input?: TurnInput;
  /** The id of the question that the caller may now answer, or `null` for none. */
  question?: string | null;
  /** The number of the last signal that the driver has read. */
  seenSignals?: number;
  /** The task waits for other code to be deployed. */
  onHold?: boolean;
}

/** One period of work on a task, under a lease. Once it is over, nothing that it writes is stored. */
export interface Turn extends TaskIds, Scope {
  readonly skill: string | undefined;
  readonly input: TurnInput;
  /** The task's first message, if this turn begins straight from the send. Nothing else is stored then. */
  readonly opening: Message | undefined;
  /** Set in the first turn of a provisional task. */
  readonly pendingSend: PendingSend | undefined;
  /** A turn that follows another, with none between them, has that one's fence plus two. */
  readonly fence: number;
  /** The task's state and open question when the turn began. A finished task has a turn only for its cleanup. */
  readonly state: TaskState;
  readonly question: string | undefined;
  /** Whether an earlier attempt at this turn was cut off. */
  readonly isRetry: boolean;
  /** Whether the task is on hold. Such a turn must start no work, since it is begun again if it is cut off. */
  readonly onHold: boolean;
  /** Whether `resume` began this turn. */
  readonly isResumed: boolean;
  readonly writer: TurnOutput;
  readonly log: Log;
  readonly traced: Traced;
  readonly over: boolean;
  /** Whether the turn is over because its task has been failed for its size. */
  readonly isTooLarge: boolean;
  /** Why the turn is over. */
  readonly refusal: Error;
  /** Aborts on a cancel, a lost lease or shutdown. */
  readonly signal: AbortSignal;
  /** The driver may set this, to hear that the task has a new signal. `last` is the highest number, if it is known. */
  onSignal?: (last?: number) => void;
  /** The driver may set this, to hear that the turn was aborted. */
  onAbort?: () => void;

  /** Calls the store, and retries through a short outage, so that a restart of the database fails no task. */
  withRetry<Result>(call: () => Promise<Result>): Promise<Result>;
  /** Call this before an outside effect. If the lease may have lapsed, it gives a promise, after which the turn may be over. */
  confirmLease(): Promise<void> | undefined;

  /** Adds a signal to the task, with `status` if there is one. Does nothing if the signal's key is taken. */
  addSignal(signal: NewSignal, status?: StreamResponse): Promise<void>;

  /** Makes a write that needs no lease, with retries. The turn's later writes wait for it. */
  writeAlongside(write: () => Promise<void>): void;
  /** Commits these in one write. Resolves to false if `conversation` has been changed by another task. */
  writeTogether(write: Partial<Pick<TaskWrite, 'events' | 'memos' | 'conversation'>>): Promise<boolean>;

  /** Commits the status that finishes the task or makes it wait for its caller. A cleanup ends with none. */
  end(status?: StreamResponse): Promise<void>;
  /** Ends the turn, and leaves the next to any replica. If there is an unseen signal, it resolves to false and the turn goes on. */
  pause(how: Pause): Promise<boolean>;
  /** After `pause`: makes the next turn due now. Resolves to false if another turn has begun since. */
  wake(): Promise<boolean>;
  /** Fails the task. The error goes to the log, and the caller gets only a reference to it. */
  crash(error: unknown): Promise<void>;
  /** Deletes a provisional task that has turned out to be none. */
  discard(): Promise<void>;
  /** Stops the turn as a crash would, because the store cannot be reached. */
  loseStore(error: unknown): void;
  /** Once this turn is over: begins another in this process, if the task still waits for authorization. Resolves to whether a turn runs here. */
  resume(): Promise<boolean>;
}

export interface Driver {
  /** The agent's id, under which its tasks are stored. */
  readonly id: string;
  readonly version?: string;
  /** Set if the driver's turns read the task's signals. Each message to a task is then one. */
  readonly readsSignals?: boolean;
  /** Whether a turn that a crash cut off is begun again. */
  readonly resumable: boolean;
  /**
   * Set if only the first turn can tell whether a message begins a task. The task is committed first, so that no retry
   * runs it twice, and the caller hears of it only when the turn resolves `pendingSend`.
   */
  readonly provisional?: boolean;
  /** Set if `reply` is all that the agent has. */
  readonly repliesOnly?: boolean;

  /** Gives the id of the skill that an opening message is for, or throws if the agent cannot take the message. */
  accept(send: Send): string | undefined | Promise<string | undefined>;
  /** May answer an opening message directly, before any task exists. */
  reply?(send: Send, contextId: string, skill: string | undefined): Promise<Message | undefined>;
  /** Throws if the agent would not take this message for one of its tasks. */
  acceptFollowUp?(send: Send, head: TaskHead): void | Promise<void>;
  /** Passes on a message to a task that is not waiting for one. The message is committed only if this resolves. */
  forward?(send: Send, head: TaskHead): Promise<void>;

  run(turn: Turn): Promise<void>;

  /** Stops work that goes on elsewhere, before the task is marked CANCELED. A throw leaves the task as it is. */
  cancel?(head: TaskHead, request: RequestOf<'CancelTask'>, context: CallContext): Promise<void>;
  /** Gives the signal that grants this authorization, if the task can take it now. `input` is for a task that has no lease. */
  grant?(head: TaskHead, name: string): Promise<{ signal: NewSignal; input?: TurnInput } | undefined>;
  /** Whether this process has put a task on hold. */
  hasHeldTasks?(): boolean;
  /** Called once the last turn has been handed over. */
  close?(): void;
}

/** A driver writes only through its turns. */
export type TaskReads = Pick<
  TaskStore,
  | 'head'
  | 'read'
  | 'list'
  | 'events'
  | 'memos'
  | 'signals'
  | 'findSend'
  | 'conversationValue'
  | 'conversationList'
>;

/** What is kept of why a task failed, for its operator and for a retry. Stored tasks depend on this shape. */
export interface Failure {
  /** That of the turn which failed. */
  input?: TurnInput;
  /** What the agent threw. */
  error?: { name: string; message: string; stack: string; reference: string };
}

/** In a task's metadata: the id of the failed task that it goes on from. */
export const RETRY_OF = 'tasuki/retryOf';

export const FAILURE_MEMO = 'failure';

export const failureMemo = (failure: Failure): Memo => [FAILURE_MEMO, failure];

/** A turn that was cut off, kept for the operator. Stored tasks depend on this shape. Times are in epoch milliseconds. */
export interface Interruption {
  /** When its lease was last renewed. Absent if the server handed the turn over as it shut down. */
  renewedAt?: number;
  /** When a server took the task over, to resume it or to fail it. */
  foundAt: number;
  failed?: true;
}

export const INTERRUPTION_PREFIX = 'interruption:';

/** These memos hold the time at which a server that was shutting down stopped a turn. */
export const HANDOVER_PREFIX = 'handover:';

export function interruptionMemo({ head, renewedAt }: ClaimedTurn, failed?: true): Memo {
  return [
    INTERRUPTION_PREFIX + head.fence,
    { renewedAt, foundAt: Date.now(), failed } satisfies Interruption,
  ];
}

/** The names of the signals that the runtime writes. Stored tasks depend on them. */
export const SIGNALS = {
  /** Its key is the question's id. */
  answer: 'answer',
  message: 'message',
  event: (name: string) => `event:${name}`,
};
