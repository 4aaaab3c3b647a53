/** The rows of the tables, which are the same in both databases, and what they mean. */
import type { LogEvent } from '../protocol/log-event.ts';
import { TaskFold, withLengths } from '../protocol/task-fold.ts';
import { isTerminal, statusOf, TASK_STATES } from '../protocol/task-state.ts';
import type { StreamResponse, Task, TaskState } from '../protocol/types.ts';
import { chunkAsMessage } from '../protocol/v1_1/live.ts';
import { unescaped } from './escape.ts';
import { unpackRow } from './packed-events.ts';
import type {
  ClaimedTurn,
  ConversationValue,
  DueTurns,
  Position,
  Signal,
  TaskHead,
  TaskView,
} from './task-store.ts';

export interface TaskRow {
  pk: number;
  id: string;
  agent: string;
  owner: string;
  context_id: string;
  skill: string | null;
  state: string;
  status_at: number;
  status_seq: number;
  seq: number;
  fence: number;
  signals: number;
  question: string | null;
  bytes?: number;
  /** Only where the query joins the lease. */
  running?: number | boolean | null;
}

/** A log with more events counts as large, however small its rows are. */
export const MAX_FOLDED_EVENTS = 50_000;

export const TERMINAL_STATES = TASK_STATES.filter(isTerminal);

export function stateOf(stored: string): TaskState {
  return stored.startsWith('TASK_STATE_') ? (stored as TaskState) : Number(stored);
}

export function headOf(row: TaskRow): TaskHead {
  return {
    id: unescaped(row.id),
    agent: unescaped(row.agent),
    owner: unescaped(row.owner),
    contextId: unescaped(row.context_id),
    skill: row.skill === null ? undefined : unescaped(row.skill),
    state: stateOf(row.state),
    seq: row.seq,
    fence: row.fence,
    question: row.question ? unescaped(row.question) : undefined,
    running: row.running ? true : undefined,
    bytes: row.bytes,
  };
}

export function positionOf({
  id,
  seq,
  fence,
  signals,
}: Pick<TaskRow, 'id' | 'seq' | 'fence' | 'signals'>): Position {
  return { taskId: unescaped(id), seq, fence, signals };
}

/** A task's row with its lease's, both as they were before the claim. */
export type LeasedRow = TaskRow & {
  attempts: number;
  input: string | null;
  on_hold: number;
  previous_ms: number | null;
  renewed_at: number;
};

export function claimedTurnOf(row: LeasedRow): ClaimedTurn {
  return {
    head: { ...headOf(row), fence: row.fence + 1 },
    attempts: row.attempts + 1,
    input: row.input === null ? undefined : JSON.parse(row.input),
    isRetry: row.attempts > 0 || row.previous_ms !== null,
    previousMs: Math.max(0, row.previous_ms ?? 0),
    renewedAt: row.attempts > 0 && row.renewed_at > 0 ? row.renewed_at : undefined,
    onHold: row.on_hold ? true : undefined,
  };
}

export function dueTurnsOf(row: DueTurns): DueTurns {
  return {
    agent: unescaped(row.agent),
    owner: unescaped(row.owner),
    attempts: row.attempts,
    count: row.count,
  };
}

/** The last status among the events. `offset` is 1 if it is in the first event. */
export function lastStatus(events: StreamResponse[]) {
  const index = events.findLastIndex(statusOf);
  const status = events[index] && statusOf(events[index]);
  return (
    status && {
      state: status.state,
      at: status.timestamp ? Date.parse(status.timestamp) : Date.now(),
      offset: index + 1,
    }
  );
}

export interface SignalRow {
  number: number;
  name: string;
  key: string | null;
  value: string | null;
  at: number;
  message_seq: number | null;
  /** The event at `message_seq`. */
  body: string | null;
}

export function signalOf({ number, name, key, value, at, message_seq, body }: SignalRow): Signal {
  const { message, callerChunk }: Partial<LogEvent> = body === null ? {} : JSON.parse(body);
  return {
    number,
    at,
    name: unescaped(name),
    key: key === null ? undefined : unescaped(key),
    value: value === null ? undefined : JSON.parse(value),
    message,
    messageSeq: message_seq ?? undefined,
    ...(callerChunk && chunkAsMessage(callerChunk, `chunk-${message_seq}`)),
  };
}

export interface ConversationRow {
  value: string | null;
  version: string | null;
  other_bytes: number | null;
}

export function conversationValueOf(row: ConversationRow | undefined): ConversationValue {
  return {
    value: row?.value ? JSON.parse(row.value) : undefined,
    version: row?.version ?? undefined,
    otherBytes: row?.other_bytes ?? 0,
  };
}

/** `bodies` are the rows that the view needs, in order. */
export function foldBodies(bodies: string[], view: TaskView): Task {
  const [first, ...rest] = bodies.flatMap(unpackRow);
  if (!first?.task) throw new Error('The log of a task does not begin with its snapshot');
  const fold = new TaskFold(first.task);
  for (const event of rest) fold.apply(event);
  const { task } = fold;
  if (!view.artifacts) delete task.artifacts;
  return withLengths(task, view);
}
