import { AnswerFold } from '../protocol/lenient/answer-fold.ts';
import { firstTask } from '../protocol/task-fold.ts';
import { isInterrupted, isSettled, statusOf } from '../protocol/task-state.ts';
import type { Message, StreamResponse, Task, TaskStatus } from '../protocol/types.ts';
import type { BridgedAgent } from './agent.ts';

interface FollowOptions {
  waitMs: number;
  /** Ends the wait early. */
  signal?: AbortSignal;
  /** For how much longer to wait for the task's id, once `signal` has aborted. */
  graceMs?(): number;
  /** The events follow a message to a task, so the first snapshot may be from before the agent took it in. */
  isAnswer?: boolean;
  onStatus?(status: TaskStatus): void;
}

/** `failure` is what broke the stream after the task was known. */
type FollowResult = { reply: Message } | { task: Task; failure?: unknown };

/** Reads events until the task is settled or the wait is over. The wait lasts at least until there is a task to name. */
export async function follow(
  agent: Pick<BridgedAgent, 'notesMayAnswer'>,
  open: (signal: AbortSignal) => AsyncIterable<StreamResponse>,
  { waitMs, signal, graceMs, isAnswer = false, onStatus }: FollowOptions,
): Promise<FollowResult> {
  signal?.throwIfAborted();
  const reading = new AbortController();
  let fold: AnswerFold | undefined;
  let [isOver, mayBeStale] = [false, false];
  let failure: unknown;
  const endWait = () => {
    isOver = true;
    if (fold) reading.abort();
  };
  const timers = [setTimeout(endWait, waitMs)];
  const leave = () => {
    endWait();
    timers.push(setTimeout(() => reading.abort(), graceMs?.() ?? 0));
  };
  signal?.addEventListener('abort', leave);

  try {
    for await (const event of open(reading.signal)) {
      if (event.message && !fold) return { reply: event.message };
      const status = statusOf(event);
      if (status) mayBeStale = isAnswer && !fold && !event.statusUpdate && isInterrupted(status.state);
      fold ??= new AnswerFold(firstTask(event), agent.notesMayAnswer);
      fold.apply(event);
      if (status && !isSettled(status.state)) onStatus?.(status);
      if (isOver || (isSettled(fold.status.state) && !mayBeStale)) break;
    }
  } catch (error) {
    if (!fold) throw error;
    if (!reading.signal.aborted) failure = error;
  } finally {
    for (const timer of timers) clearTimeout(timer);
    signal?.removeEventListener('abort', leave);
  }
  if (!fold) throw new Error('The agent ended its stream without an answer');
  const isUnproven = mayBeStale && (isOver || failure !== undefined);
  return {
    task: isUnproven ? { ...fold.task, status: { state: 'TASK_STATE_WORKING' } } : fold.task,
    failure,
  };
}
