import type { TaskReads } from '../../runtime/driver.ts';
import type { Memo } from '../../store/task-store.ts';

/** Ties one of our tasks to the upstream's. Stored tasks depend on this shape and on its name. */
export interface Link {
  /** The upstream's address as it was configured when the task began. */
  url: string;
  taskId: string;
  contextId?: string;
  /** The `answerAfter` of the last answer that was sent, or may have been. */
  answered?: number;
}

const NAME = 'upstream';

export const linkMemo = (link: Link): Memo => [NAME, link];

/** There is none until the upstream has acknowledged the task. */
export async function readLink(store: TaskReads, taskId: string): Promise<Link | undefined> {
  return (await store.memos(taskId)).find(([name]) => name === NAME)?.[1] as Link | undefined;
}
