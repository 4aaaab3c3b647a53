/** The responses under `/console/api/`. The page ships with its server, so this may change freely. */
import type { OpenWait } from '../../agent/journal/waiting-for.ts';
import { textOf } from '../../protocol/parts.ts';
import type { Message, StreamResponse, Task, TaskState } from '../../protocol/types.ts';
import type { Version } from '../../protocol/version-names.ts';
import type { Failure, Interruption } from '../../runtime/driver.ts';

/** `link` is the key in the address that `tasuki console` prints. */
export type SignInMethod = { kind: 'bearer' | 'basic' | 'link' } | { kind: 'apiKey'; header: string };

/** Paths are relative to the server's URL, so that the page never leaves its own origin. */
export interface AgentEntry {
  id: string;
  name: string;
  tenant?: string;
  /** Its card and its uploads are below this. */
  path: string;
  rpcPath: string;
  version: Version;
}

export interface Session {
  /** Differs for each user. */
  owner: string;
  /** Absent under `tasuki console`. */
  caller?: string;
  scheme?: string;
  /** Under `tasuki console`: the remote agent's URL, and the interface that reaches it. */
  remote?: { url: string; via: string };
  may: { operate: boolean; seeCalls: boolean; check: boolean };
  agents: AgentEntry[];
  /** The key to use from now on, in place of a single-use one. */
  key?: string;
}

/** Missing credentials get `signIn` with status 200, because a 401 would make the browser show its own password box. */
export type SessionAnswer = { session: Session } | { signIn: SignInMethod[] };

export interface TaskRow {
  id: string;
  state: TaskState;
  /** In epoch milliseconds, as are all times here. */
  statusAt?: number;
  /** The start of the opening message. */
  text?: string;
  agent?: string;
  caller?: string;
  tenant?: string;
  waits?: OpenWait[];
}

export interface TaskRows {
  tasks: TaskRow[];
  counts?: { state: TaskState; count: number }[];
  next?: string;
  /** Set if a search stopped before it had filled the page: the time that it had gone back to. */
  searchedTo?: number;
}

export interface ShownError {
  message: string;
  /** It includes those of the error's causes. */
  stack?: string;
}

export interface Tokens {
  inputTokens: number;
  outputTokens: number;
}

export type WorkKind = 'step' | 'group' | 'model' | 'tool' | 'stream' | 'file';

/** One attempt at a call of the agent's code, or one wait. It has no `to` while it is open. */
export interface Timing {
  /** `retry` is a step's wait for its next attempt. */
  kind: WorkKind | OpenWait['kind'] | 'retry' | 'artifact';
  name: string;
  from?: number;
  to?: number;
  isOpen?: true;
  /** It lasted until the next interruption. */
  isCutOff?: true;
  /** How many calls enclose it, and whether it encloses any. */
  depth?: number;
  encloses?: true;
  /** Set if the call had more than one. */
  attempt?: number;
  until?: number;
  error?: ShownError;
  tokens?: Tokens;
  artifactId?: string;
  remote?: { name: string; url?: string; taskId?: string };
}

/** What the store has about a task beside its log. Only an operator gets more than the times of its artifacts. */
export interface TaskDetails {
  timings: Timing[];
  /** `stoppedAt` is known only for a shutdown. */
  interruptions?: (Interruption & { stoppedAt?: number })[];
  failure?: Failure['error'];
  retriedAs?: string;
  tokens?: Tokens;
  /** The version of the agent that last ran the task. */
  version?: string;
}

export interface TaskLogPage {
  owner: { agent: string; caller?: string; tenant?: string; isViewer: boolean };
  events: StreamResponse[];
  /** Whether the log goes on past these events. */
  more: boolean;
  /** On the last page, if they were asked for. */
  details?: TaskDetails;
  now: number;
}

export interface CallCounts {
  /** Oldest first, with no gaps. The last is still filling. */
  buckets: { at: number; calls: number; errors: number }[];
  bucketMs: number;
  /** Since the process started. */
  totals: { method: string; outcome: string; count: number }[];
}

export function openingText({ history }: Task): string | undefined {
  return summaryOf(history?.find(({ role }) => role === 'ROLE_USER'));
}

export function summaryOf(message: Message | undefined): string | undefined {
  const [first] = message?.parts ?? [];
  return (textOf(message) || first?.filename || JSON.stringify(first?.data))?.slice(0, 200);
}
