import { questionIdOf } from '../../protocol/questions.ts';
import type { Task } from '../../protocol/types.ts';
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
  /** The `messageId` of the upstream's question that our task shows. */
  question?: string;
}

const NAME = 'upstream';

export const linkMemo = (link: Link): Memo => [NAME, link];

/** There is none until the upstream has acknowledged the task. */
export async function readLink(store: TaskReads, taskId: string): Promise<Link | undefined> {
  return (await store.memos(taskId)).find(([name]) => name === NAME)?.[1] as Link | undefined;
}

/** Some agents give a question a new id in each read, so the old one must also be in the history. */
export function asksAnother({ status, history = [] }: Task, { question }: Link): boolean {
  return questionIdOf(status) !== question && history.some(({ messageId }) => messageId === question);
}
