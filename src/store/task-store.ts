import { A2AError, taskNotFound } from '../protocol/errors.ts';
import type { LogEvent } from '../protocol/log-event.ts';
import type { Message, Task, TaskState } from '../protocol/types.ts';
import type { ChunkFields } from '../protocol/v1_1/live.ts';
import type { FileStore } from './file-store.ts';
import type { UsageStore } from './usage-store.ts';
import type { NewWebhook, WebhookStore } from './webhook-store.ts';

/** A retry is stored as a send whose key is this and the failed task's id, so there is one at most. Stored tasks depend on it. */
export const RETRY_KEY_PREFIX = 'retry:';

export const findRetry = (store: Pick<TaskStore, 'findSend'>, taskId: string) =>
  store.findSend(RETRY_KEY_PREFIX + taskId);

export function storeUnavailable(cause: unknown): A2AError {
  return cause instanceof A2AError
    ? cause
    : new A2AError('UNAVAILABLE', 'The task store is not available', { cause, retryAfterSeconds: 1 });
}

/** The tasks of one caller at one agent. */
export interface Scope {
  agent: string;
  owner: string;
}

export interface TaskHead extends Scope {
  id: string;
  contextId: string;
  skill?: string;
  state: TaskState;
  /** The number of the last event in the task's log. The first is 1, and there are no gaps. */
  seq: number;
  /** Goes up whenever a turn begins, ends or is taken over. */
  fence: number;
  /** The id of the question that the caller may answer, if the task's driver keeps track of it. */
  question?: string;
  /** Set while a turn holds the lease. Only `head` tells. */
  running?: true;
  /** What counts towards the limit on the task's size. */
  bytes?: number;
}

/** The right to run a turn, which expires unless it is renewed. */
export interface LeaseRequest {
  ttlMs: number;
  /** Nobody holds the lease: the turn is queued, and may be claimed once `ttlMs` has passed. */
  deferred?: boolean;
  /** JSON for the replica that takes the turn over. */
  input?: unknown;
  /** With `deferred`: the task waits for other code to be deployed, so a signal does not make it due. */
  onHold?: boolean;
}

export interface Lease {
  taskId: string;
  fence: number;
}

/** A task's counters, which show whether it has changed. */
export interface Position {
  taskId: string;
  seq: number;
  fence: number;
  /** The number of the task's last signal. */
  signals: number;
}

export interface ClaimedTurn {
  head: TaskHead;
  /** How many times the turn has started, including this one. */
  attempts: number;
  input?: unknown;
  /** Whether an earlier attempt began, even one that was surrendered and so is not counted. */
  isRetry: boolean;
  /** About how long the previous attempt ran, if a claim began that too. Otherwise 0. */
  previousMs: number;
  /** When the previous attempt last renewed its lease, if that lease has lapsed. */
  renewedAt?: number;
  /** A claim leaves a task on hold. Only a new lease takes it off. */
  onHold?: true;
}

/** How many turns of one caller at one agent may be claimed. */
export interface DueTurns extends Scope {
  /** How many times they have started. With 0, they are queued, and otherwise their lease has expired. */
  attempts: number;
  count: number;
}

/** A named JSON value that a turn leaves for later turns. It takes no sequence number. */
export type Memo = [name: string, value: unknown];

/** Something that has come to a task from outside, kept for its turns to read in order. */
export interface NewSignal {
  name: string;
  /** A task takes one signal for each key. If this is the id of its open question, that closes. */
  key?: string;
  value?: unknown;
}

export interface Signal extends NewSignal {
  /** The first is 1, and there are no gaps. */
  number: number;
  /** When it came, in epoch milliseconds. */
  at: number;
  /** The caller's message that was written with it, if one was, and that event's number. */
  message?: Message;
  messageSeq?: number;
  /** Set if the message stands for a chunk of an artifact. */
  chunk?: ChunkFields;
}

/** One of the values that an agent keeps for a conversation. */
export interface ConversationValue {
  value: unknown;
  /** Differs after each write. A value that is not set has none. */
  version: string | undefined;
  /** The size of the conversation's other keys and values. */
  otherBytes: number;
}

export interface ConversationWrite extends Pick<ConversationValue, 'version'> {
  /** That of the task which writes. */
  contextId: string;
  key: string;
  /** Nothing deletes the value. */
  json: string | undefined;
}

interface Write {
  events: LogEvent[];
  /** Identifies the send behind this write. A second write with the same key does nothing. */
  sendKey?: string;
  /** Begins a turn. */
  lease?: LeaseRequest;
  /** A webhook to register with this write. It receives this write's events too. */
  webhook?: NewWebhook;
  /** The ids of its owner's files that the task is to refer to, beside those that the events name. */
  files?: string[];
  /** The outcome is `full` if the write would take an unfinished task past this size. */
  maxBytes?: number;
}

/** The first event is the task's first snapshot. */
export interface NewTask extends Write, Scope {
  id: string;
  contextId: string;
  skill?: string;
}

/** A write whose last status is terminal or interrupted ends the turn, and leaves no lease but the one that it names. */
export interface TaskWrite extends Write {
  taskId: string;
  /** If given, the write is refused unless this is still the task's fence. */
  fence?: number;
  /** If given, the outcome is `conflict` unless this is the number of the task's last event. */
  ifSeq?: number;
  memos?: Memo[];
  /** Makes the write safe to retry: if the task's last `writeId` is the same, the outcome is `duplicate`. */
  writeId?: string;
  /** The outcome is `conflict` if its key is taken. It makes a deferred turn due. */
  signal?: NewSignal;
  /** Makes a deferred turn due. */
  wake?: boolean;
  /** The outcome is `conflict` if the task has a signal with a higher number, so that no turn pauses past one. */
  seenSignals?: number;
  /** The outcome is `conflict` if the value's version is no longer the one given. */
  conversation?: ConversationWrite;
  /** Sets or clears the open question. */
  question?: string | null;
  /**
   * The input of a turn that is to run once the task has finished, however that happens, or `null` for none.
   * That turn may write anything but events, and ends by setting this to `null`.
   */
  cleanup?: unknown;
}

export type WriteResult =
  /** `owed` is set if these events made a webhook due. */
  | { outcome: 'committed'; seq: number; fence: number; owed?: true }
  | { outcome: 'duplicate'; taskId: string }
  /** The task is finished or missing, or its fence has moved. */
  | { outcome: 'refused' }
  | { outcome: 'conflict' }
  | { outcome: 'full' };

export interface TaskView {
  artifacts: boolean;
  /** How many of the latest messages; all if absent. */
  historyLength?: number;
  /** The task comes as A2A 1.1 has it, with this many of the latest timeline entries, or all. Its whole log is read. */
  timeline?: boolean;
  timelineLength?: number;
  /** A large task comes as a `LargeTask`, and not whole. */
  inPieces?: boolean;
  /** The only artifacts that are needed. A large task comes without the others. */
  artifactIds?: ReadonlySet<string>;
  /** A large task comes without its oldest messages, if its parts would be larger than this. */
  trimToBytes?: number;
}

export interface Snapshot {
  head: TaskHead;
  /** The fold of the events up to `head.seq`. */
  task: Task;
}

/** A cursor in a list of tasks. Lists are sorted by status time and then by id, latest first. */
export type ListPosition = [statusAt: number, id: string];

export interface TaskQuery extends Scope, TaskView {
  contextId?: string;
  /** With `contextId`: only the tasks that were created before the one with this id. */
  createdBefore?: string;
  /** Leaves out the tasks whose log holds only their creation. */
  begunOnly?: boolean;
  state?: TaskState;
  /** In epoch milliseconds, inclusive. */
  statusSince?: number;
  after?: ListPosition;
  limit: number;
  /** A page ends before the task that would take it past this size, unless that is its first. */
  maxBytes: number;
}

export interface TaskPage {
  tasks: Task[];
  /** The number of tasks on all pages. */
  total: number;
  next?: ListPosition;
}

/** Looks across owners, so it is for operators alone. */
export interface OverviewQuery {
  agent?: string;
  /** Matches this caller id under any scheme, issuer and tenant. */
  callerId?: string;
  /** One state, or any of several. */
  state?: TaskState | TaskState[];
  /** The id of a task or of a context. */
  id?: string;
  /** With `id`: it is the beginning of a task's id. */
  isPrefix?: boolean;
  after?: ListPosition;
  limit: number;
}

export interface TaskSummary extends TaskHead {
  statusAt: number;
  /** The task's first snapshot, unless that is large. */
  opening?: Task;
}

export interface Overview {
  tasks: TaskSummary[];
  /** Only the `agent` and `callerId` filters apply to these counts. */
  counts: { state: TaskState; count: number }[];
  next?: ListPosition;
}

/**
 * Durable tasks. A write is atomic and resolves only once it is committed.
 * A finished task refuses every write, so exactly one terminal state wins.
 */
export interface TaskStore {
  readonly webhooks: WebhookStore;
  readonly usage: UsageStore;
  readonly files: FileStore;

  create(task: NewTask): Promise<WriteResult>;
  append(write: TaskWrite): Promise<WriteResult>;

  head(taskId: string): Promise<TaskHead | undefined>;
  read(taskId: string, view: TaskView): Promise<Snapshot | undefined>;
  list(query: TaskQuery): Promise<TaskPage>;
  /** Its cost grows with the number of owners, and not with the number of tasks. */
  overview(query: OverviewQuery): Promise<Overview>;
  /** The events that follow `afterSeq`: at least one if there are any, and about `maxBytes` at most. */
  events(taskId: string, afterSeq: number, maxBytes: number): Promise<LogEvent[]>;
  /** As `events`, for those with these numbers and in this order. */
  eventsAt(taskId: string, seqs: number[], maxBytes: number): Promise<LogEvent[]>;
  /** In the order in which their names were first written. With `name`, only that one. */
  memos(taskId: string, name?: string): Promise<Memo[]>;
  /** The signals whose number is above `after`, in order. */
  signals(taskId: string, after: number): Promise<Signal[]>;
  countSignals(taskId: string, name: string): Promise<number>;
  /** A conversation's values are deleted with its last task. */
  conversationValue(conversation: Scope & { contextId: string }, key: string): Promise<ConversationValue>;
  /** The JSON of a list's items, in order. */
  conversationList(conversation: Scope & { contextId: string }, list: string): Promise<string[]>;
  /** The id of the task that a send with this key went to. */
  findSend(sendKey: string): Promise<string | undefined>;
  /** Tasks that do not exist are left out. */
  positions(taskIds: string[]): Promise<Position[]>;
  /** Reports tasks that other processes have changed. A report may be lost. */
  watch?(onHint: (positions: Position[]) => void): void;
  countTasks(scope: Scope, states: TaskState[]): Promise<number>;

  /** Extends the leases that are still held, and returns those that are not. */
  renew(leases: Lease[], ttlMs: number): Promise<Lease[]>;
  /** Claims turns, oldest first: those whose lease has expired if `begun`, and otherwise deferred ones that are due. */
  claimExpired(claim: {
    agent: string;
    begun: boolean;
    /** Only this caller's turns, or those that have started so many times. */
    owner?: string;
    attempts?: number;
    limit: number;
    ttlMs: number;
    /** The ids of tasks to skip. */
    except: string[];
  }): Promise<ClaimedTurn[]>;
  /** Expires a lease now, and does not count the attempt. */
  surrender(lease: Lease): Promise<void>;

  /** Does not count the attempt of a turn that was cut off before and is running again. */
  forgiveAttempt(lease: Lease): Promise<void>;

  /** The turns of every agent that may be claimed now. Those that have waited longest come first. */
  dueTurns(): Promise<DueTurns[]>;
  countOnHold(agent: string): Promise<number>;
  /** Makes the turns that are on hold due. */
  wakeOnHold(agent: string): Promise<void>;

  /** Tasks that have been in one of these states since before a time. */
  idleSince(query: {
    agents: string[];
    states: TaskState[];
    before: number;
    limit: number;
  }): Promise<TaskHead[]>;
  /** Deletes tasks that finished before a time and have no pending webhook delivery or unfinished retry. Returns how many. */
  deleteFinished(query: { agents: string[]; before: number; limit: number }): Promise<number>;
  /** Deletes one task, in any state. */
  discard(taskId: string): Promise<void>;
  /** Deletes an owner's usage, and its tasks in any state, at every agent and tenant. Returns how many tasks. */
  erase(owner: string, limit: number): Promise<number>;
  /** Keeps the first value that any process gives for this name, and returns it. */
  initSetting(name: string, value: string): Promise<string>;
  putSetting(name: string, value: string): Promise<void>;

  /** Commits what is pending first. */
  close(): Promise<void>;
}

export function isInScope(head: TaskHead, scope: Scope): boolean {
  return head.agent === scope.agent && head.owner === scope.owner;
}

export async function readSnapshot(
  store: Pick<TaskStore, 'read'>,
  taskId: string,
  view: TaskView,
): Promise<Snapshot> {
  const snapshot = await store.read(taskId, view);
  if (!snapshot) throw taskNotFound(taskId);
  return snapshot;
}
