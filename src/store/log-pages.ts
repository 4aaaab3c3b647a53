import { setImmediate as nextTurn } from 'node:timers/promises';
import { taskNotFound } from '../protocol/errors.ts';
import type { LogEvent } from '../protocol/log-event.ts';
import type { TaskHead, TaskStore } from './task-store.ts';

export const PAGE_BYTES = 256 * 1024;

export type LogReads = Pick<TaskStore, 'events' | 'eventsAt'>;

/** A task as it was at one event. */
export type LogPoint = Pick<TaskHead, 'id' | 'seq'>;

/** SQLite answers at once, so other calls are let in before each page. */
export async function readPage(taskId: string, read: () => Promise<LogEvent[]>): Promise<LogEvent[]> {
  await nextTurn();
  const events = await read();
  // The log has no gaps, so the task has been deleted.
  if (events.length === 0) throw taskNotFound(taskId);
  return events;
}

/** Gives `take` each event from the first to `seq`, and holds a page at a time. It stops if `take` returns false. */
export async function scanLog(
  store: LogReads,
  { id, seq: end }: LogPoint,
  take: (event: LogEvent, seq: number) => unknown,
): Promise<void> {
  for (let seq = 0; seq < end; ) {
    const events = await readPage(id, () => store.events(id, seq, PAGE_BYTES));
    for (const event of events.slice(0, end - seq)) if (take(event, ++seq) === false) return;
  }
}
