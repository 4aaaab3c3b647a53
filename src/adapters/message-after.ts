import type { Message } from '../protocol/types.ts';
import type { TaskReads } from '../runtime/driver.ts';

/** The caller's first message in a task's log after `seq`. */
export async function messageAfter(store: TaskReads, taskId: string, seq: number): Promise<Message> {
  const events = await store.events(taskId, seq, 1);
  if (events.length === 0) throw new Error(`The log of task ${taskId} lacks the answer to a question`);
  return events.find(({ message }) => message)?.message ?? messageAfter(store, taskId, seq + events.length);
}
