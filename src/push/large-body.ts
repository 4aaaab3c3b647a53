import { jsonPieces, type ResultWriter } from '../protocol/json-pieces.ts';
import { readLargeTask } from '../store/large-tasks.ts';
import type { TaskHead, TaskStore } from '../store/task-store.ts';

/** A larger task is posted in pieces. That takes chunked encoding, which some receivers do not read. */
export const MAX_WHOLE_BYTES = 8 * 1024 * 1024;

/** The task at `seq`. Nothing is read until the post begins, so the post's timeout covers the reading. */
export async function* largeBody(
  store: TaskStore,
  at: Pick<TaskHead, 'id' | 'seq'>,
  { dialect, present }: Omit<ResultWriter, 'encode'>,
): AsyncGenerator<string> {
  const task = await readLargeTask(store, at, { artifacts: true, inPieces: true });
  const encode = (small: object) => JSON.stringify(dialect.writeResult('GetTask', small));
  for await (const piece of jsonPieces(task, { dialect, present, encode })) if (piece) yield piece;
}
