/** What the console's page is told, under `/console/api/`. The page ships with its server, so this may change freely. */
import { textOf } from '../../protocol/parts.ts';
import type { StreamResponse, Task, TaskState } from '../../protocol/types.ts';

/** `link` is the key in the address that `tasuki console` prints. */
export type SignInMethod = { kind: 'bearer' | 'basic' | 'link' } | { kind: 'apiKey'; header: string };

/** Paths are below the server's address, so that the page never leaves its own origin. */
export interface AgentEntry {
  id: string;
  name: string;
  tenant?: string;
  cardPath: string;
  rpcPath: string;
  version: string;
}

export interface Session {
  /** Absent when the agent is someone else's. */
  caller?: string;
  /** The address of an agent that is someone else's, and the interface that reaches it. */
  remote?: { url: string; via: string };
  may: { operate: boolean; seeCalls: boolean; check: boolean };
  agents: AgentEntry[];
  /** Replaces a key that was good for one use. */
  key?: string;
}

/** A refusal is no 401 here, which would make the browser show a password box of its own. */
export type SessionAnswer = { session: Session } | { signIn: SignInMethod[] };

export interface TaskLine {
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

export interface TaskLines {
  tasks: TaskLine[];
  counts?: { state: TaskState; count: number }[];
  next?: string;
}

/** When a part of the work was done, as far as that was recorded. An artifact's `name` is its id. */
export interface Mark {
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
  marks: Mark[];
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
