/** The responses under `/console/api/`. The page ships with its server, so this may change freely. */
import { textOf } from '../../protocol/parts.ts';
import type { StreamResponse, Task, TaskState } from '../../protocol/types.ts';

/** `link` is the key in the address that `tasuki console` prints. */
export type SignInMethod = { kind: 'bearer' | 'basic' | 'link' } | { kind: 'apiKey'; header: string };

/** Paths are relative to the server's URL, so that the page never leaves its own origin. */
export interface AgentEntry {
  id: string;
  name: string;
  tenant?: string;
  cardPath: string;
  rpcPath: string;
  version: string;
}

export interface Session {
  /** Absent under `tasuki console`. */
  caller?: string;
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
}

export interface TaskRows {
  tasks: TaskRow[];
  counts?: { state: TaskState; count: number }[];
  next?: string;
}

/** The recorded times of a step, sleep or artifact. An artifact's `name` is its id. */
export interface Timing {
  kind: 'step' | 'sleep' | 'artifact';
  name: string;
  from?: number;
  to?: number;
  attempts?: number;
  error?: string;
}

export interface TaskLogPage {
  owner: { agent: string; caller?: string; tenant?: string; isViewer: boolean };
  events: StreamResponse[];
  /** Whether the log goes on past these events. */
  more: boolean;
  marks: Timing[];
  now: number;
}

export interface CallCounts {
  /** Oldest first, with no gaps. The last is still filling. */
  buckets: { at: number; calls: number; errors: number }[];
  bucketMs: number;
  /** Since the process started. */
  totals: { method: string; outcome: string; count: number }[];
}

export function openingText(task: Task | undefined): string | undefined {
  const message = task?.history?.find(({ role }) => role === 'ROLE_USER');
  return (textOf(message) || message?.parts[0]?.filename)?.slice(0, 200);
}
