import { textOf } from '../../protocol/parts.ts';
import type { Message } from '../../protocol/types.ts';
import { RETRY_OF, type TaskReads } from '../../runtime/driver.ts';
import { type Memo, readSnapshot, type Signal } from '../../store/task-store.ts';
import { type CallRecord, INHERITED_SIGNALS_KEY } from '../journal/format.ts';
import { readJournal, type StoredJournal } from '../journal/read.ts';

/** What earlier turns have left. */
export interface StoredTask {
  journal: StoredJournal;
  memos: Memo[];
  signals: Signal[];
  /** The id of the failed task that this one goes on from, and that task's signals. */
  retryOf?: string;
  inheritedSignals: Signal[];
  history: Message[];
  /** The number of the last event that `history` covers. */
  seq: number;
  /** When the task last changed its status, and when the signals were read, in epoch milliseconds. */
  statusAt: number;
  readAt: number;
}

export function newTask(opening: Message): StoredTask {
  const journal = { header: undefined, roots: [], all: [] };
  return {
    journal,
    memos: [],
    signals: [],
    inheritedSignals: [],
    history: [opening],
    seq: 1,
    statusAt: 0,
    readAt: 0,
  };
}

export async function readTask(
  store: Pick<TaskReads, 'memos' | 'read' | 'signals'>,
  taskId: string,
): Promise<StoredTask> {
  const readAt = Date.now();
  const [memos, { head, task }] = await Promise.all([
    store.memos(taskId),
    readSnapshot(store, taskId, { artifacts: false }),
  ]);
  // Read last, so that every answer in the history has its signal.
  const signals = await store.signals(taskId, 0);
  const history = task.history ?? [];
  const journal = readJournal(memos, { history, signals });
  const streams = journal.all.filter(({ kind, entry }) => kind === 'stream' && entry.outcome);
  if (streams.length > 0) {
    const artifactIds = new Set(streams.map(({ entry }) => entry.artifactId as string));
    const view = { artifacts: true, artifactIds, historyLength: 0 };
    const { task: withArtifacts } = await readSnapshot(store, taskId, view);
    const byId = new Map(withArtifacts.artifacts?.map((artifact) => [artifact.artifactId, artifact]));
    for (const record of streams) record.text = textOf(byId.get(record.entry.artifactId as string));
  }
  return {
    journal,
    memos,
    signals,
    retryOf: task.metadata?.[RETRY_OF] as string | undefined,
    inheritedSignals:
      (memos.find(([key]) => key === INHERITED_SIGNALS_KEY)?.[1] as { signals: Signal[] } | undefined)
        ?.signals ?? [],
    history,
    seq: head.seq,
    statusAt: Date.parse(task.status.timestamp as string),
    readAt,
  };
}

/** Whether this is a delegation whose task may still be running. */
export function needsCancel({ kind, entry }: CallRecord): boolean {
  const hasReturned = entry.outcome ? !entry.outcome.error : entry.order !== undefined;
  return kind === 'delegate' && !hasReturned && !entry.canceled;
}
