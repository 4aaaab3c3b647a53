import { AsyncLocalStorage } from 'node:async_hooks';
import type { TaskHandle } from '../../index.ts';

/** What the code that a framework calls can know of its task. `key` is set inside a tool. */
export const ambient = new AsyncLocalStorage<{ task: TaskHandle; key?: string }>();

/**
 * The task that this tool is running for.
 *
 * @example
 * const { text } = await currentTask().ask('address', 'Where should it go?');
 */
export function currentTask(): TaskHandle {
  const task = ambient.getStore()?.task;
  if (!task) throw new Error('currentTask() works only inside runModel, runGraph or runAgent');
  return task;
}

/**
 * A key for this tool call, which is the same if a crash makes the call run again.
 *
 * @example
 * await payments.refund(order, { idempotencyKey: idempotencyKey() });
 */
export function idempotencyKey(): string {
  const key = ambient.getStore()?.key;
  if (!key) throw new Error('idempotencyKey() works only inside a tool of runModel, runGraph or runAgent');
  return key;
}
