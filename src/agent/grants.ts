import type { TaskReads } from '../runtime/driver.ts';
import { type Memo, readSnapshot, type TaskHead } from '../store/task-store.ts';
import { throughJson } from '../support/json.ts';
import type { QuestionMemo } from './journal/journal.ts';

/** Records the grant in the memo of the open question, if that asks for this authorization (§7.6.1). */
export async function prepareGrant(store: TaskReads, { id }: TaskHead, name: string, value: unknown) {
  const { task } = await readSnapshot(store, id, { artifacts: false, historyLength: 0 });
  const memos = (await store.memos(id)) as [string, Partial<QuestionMemo>][];
  const [key, memo] = memos.find(([, { questionId }]) => questionId === task.status.message?.messageId) ?? [];
  if (!key || memo?.authorization?.name !== name) return undefined;
  const granted = { ...memo, authorization: { ...memo.authorization, grant: throughJson({ value }) } };
  return { input: memo.authorization.input, memo: [key, granted] satisfies Memo as Memo };
}
