import { isTerminal } from '../../protocol/task-state.ts';
import { LONG_POLL_MS } from '../../protocol/v1_1/long-poll.ts';
import type { TaskHead } from '../../store/task-store.ts';
import type { TaskLog } from '../log/task-log.ts';

/** Resolves once the task is past a generation or has ended, or else when the time is up or the server stops. It holds no connection to the store. */
export async function waitForGeneration(
  log: TaskLog,
  head: TaskHead,
  generation: number,
  caller: AbortSignal,
): Promise<void> {
  if (head.seq > generation || isTerminal(head.state)) return;
  const cursor = log.follow(head.id);
  const stop = () => cursor.fail(undefined);
  const timer = setTimeout(stop, LONG_POLL_MS);
  caller.addEventListener('abort', stop);
  try {
    cursor.seek(head.seq);
    cursor.notify((await log.store.head(head.id))?.seq ?? 0);
    for (let { seq } = head; seq <= generation && !caller.aborted; ) {
      const events = await cursor.next().catch(() => undefined);
      if (!events || isTerminal(events.at(-1)?.statusUpdate?.status.state ?? head.state)) break;
      seq += events.length;
    }
  } finally {
    clearTimeout(timer);
    log.release(cursor);
  }
  caller.throwIfAborted();
}
