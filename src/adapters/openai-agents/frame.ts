import { AsyncLocalStorage } from 'node:async_hooks';
import type { TaskHandle } from '../../index.ts';
import type { LiveAnswer } from '../frameworks/answer.ts';
import type { RunOptions } from '../frameworks/options.ts';

/** One run of the SDK inside a task: the task's own, or one that a guardrail or a tool has begun. */
export interface Frame {
  readonly task: TaskHandle;
  readonly options: RunOptions;
  /** How the names of its calls begin. */
  readonly prefix: string;
  /** Only the task's own run speaks to the caller. */
  readonly answer?: LiveAnswer;
  /** An output guardrail has to see the answer before the caller does. */
  isGuarded?: boolean;
  /** Why the latest response ended. */
  finishReason?: string;
  /** How many model calls have succeeded. Some providers use the same call ids in each. */
  round: number;
  /** How many runs of each agent have begun in it. */
  readonly runs: Map<string, number>;
}

export const frames = new AsyncLocalStorage<Frame>();

export function newFrame(
  { task, options }: Pick<Frame, 'task' | 'options'>,
  prefix: string,
  answer?: LiveAnswer,
): Frame {
  return { task, options, prefix, answer, round: 0, runs: new Map() };
}
