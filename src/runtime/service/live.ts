import type { CallContext, LogEntry } from '../../protocol/service.ts';
import { endsSendStream, statusOf } from '../../protocol/task-state.ts';
import type { TaskStatus } from '../../protocol/types.ts';
import type { LiveInput } from '../../protocol/v1_1/live.ts';
import type { TaskLog } from '../log/task-log.ts';

const INPUT_HAS_ENDED = Symbol('The caller has no more input, and the task waits for it');

interface LiveStream {
  taskId: string;
  /** The task's events, to its end. When the signal aborts, it gives those that are committed and then throws. */
  entries(signal: AbortSignal): AsyncIterable<LogEntry>;
  commit(input: LiveInput): Promise<unknown>;
}

/**
 * Commits a caller's later inputs, one at a time, while it gives the task's events. An input's own event is its acknowledgement.
 * A refused input ends the stream with its error. Once the inputs have ended, the stream ends where a send's would.
 */
export async function* liveEntries(
  log: TaskLog,
  context: CallContext,
  { taskId, entries, commit }: LiveStream,
): AsyncGenerator<LogEntry> {
  const stop = new AbortController();
  let [seq, lastInputSeq] = [0, Number.POSITIVE_INFINITY];
  let status: TaskStatus | undefined;
  const isOver = () => seq >= lastInputSeq && status !== undefined && endsSendStream(status);

  async function takeInputs(): Promise<void> {
    for await (const input of context.laterInputs?.(taskId) ?? []) {
      if (stop.signal.aborted) return;
      await commit(input);
    }
    lastInputSeq = (await log.store.head(taskId))?.seq ?? 0;
    if (isOver()) stop.abort(INPUT_HAS_ENDED);
  }

  const { signal } = context;
  signal.addEventListener('abort', () => stop.abort(signal.reason));
  if (signal.aborted) stop.abort(signal.reason);
  takeInputs().catch((error) => stop.abort(error));
  try {
    for await (const entry of entries(stop.signal)) {
      seq = entry.seq ?? seq;
      status = statusOf(entry.event) ?? status;
      yield entry;
      if (isOver()) return;
    }
  } catch (error) {
    if (error !== INPUT_HAS_ENDED) throw error;
  } finally {
    stop.abort();
  }
}
