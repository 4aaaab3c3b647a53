import type { FileReads } from './file-store.ts';
import type { TaskHead, TaskStore } from './task-store.ts';

/** A store that is opened only to look. It may be in any released format, and is not migrated. */
export interface ReadOnlyStore
  extends Pick<
    TaskStore,
    'head' | 'read' | 'list' | 'overview' | 'events' | 'memos' | 'signals' | 'conversationList' | 'close'
  > {
  readonly files: FileReads;
  /** The input that is stored for the task's next turn, if any. */
  turnInput(task: TaskHead): Promise<unknown>;
  usageTotals: TaskStore['usage']['totals'];
}

/** The first format that has signals and usage. */
export const SIGNALS_FORMAT = 3;
