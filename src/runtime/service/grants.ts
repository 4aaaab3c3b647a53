import type { QuestionMemo } from '../../agent/journal/journal.ts';
import { A2AError, quote } from '../../protocol/errors.ts';
import { describeState } from '../../protocol/task-state.ts';
import type { Snapshot } from '../../store/task-store.ts';
import { throughJson } from '../../support/json.ts';
import { turnStatus } from '../log/events.ts';
import type { TaskLog } from '../log/task-log.ts';
import { readSnapshot, TaskReader } from '../log/task-reader.ts';
import type { Turns } from '../scheduler/scheduler.ts';

/** A quick approver may answer before the turn that told it has paused. */
const EARLY_GRANT_MS = 10_000;

/** The task, once its running turn has had a moment to pause. */
export async function onceSettled(taskLog: TaskLog, taskId: string): Promise<Snapshot> {
  const reader = await TaskReader.open(taskLog, taskId);
  await reader.settled({ signal: AbortSignal.timeout(EARLY_GRANT_MS) }).catch(() => {});
  reader.close();
  return readSnapshot(taskLog.store, taskId, { artifacts: false, historyLength: 0 });
}

/** Ends a wait for authorization with no message from the caller (§7.6.1), and begins the next turn. */
export async function grantAuthorization(
  taskLog: TaskLog,
  turns: Turns,
  { head, task }: Snapshot,
  { name, value }: { name: string; value: unknown },
): Promise<void> {
  const notWaiting = new A2AError(
    'UNSUPPORTED_OPERATION',
    `The task is not waiting for the authorization ${quote(name)}. It is ${describeState(head.state)}`,
  );
  if (head.state !== 'TASK_STATE_AUTH_REQUIRED') throw notWaiting;
  const memos = (await taskLog.store.memos(head.id)) as [string, Partial<QuestionMemo>][];
  const [key, memo] = memos.find(([, { questionId }]) => questionId === task.status.message?.messageId) ?? [];
  if (!key || memo?.authorization?.name !== name) throw notWaiting;

  const granted = { ...memo, authorization: { ...memo.authorization, grant: throughJson({ value }) } };
  const { result, start } = await turns.begin({ head, input: memo.authorization.input }, (lease) =>
    taskLog.append({
      taskId: head.id,
      fence: head.fence,
      events: [turnStatus(head, lease)],
      memos: [[key, granted]],
      lease,
    }),
  );
  if (result.outcome !== 'committed') throw notWaiting;
  start();
}
