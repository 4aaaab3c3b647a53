import type { Host } from '../../runtime/scheduler/runtime-services.ts';
import type { Driver } from '../../runtime/scheduler/scheduler.ts';
import { Turn } from '../../runtime/scheduler/turn.ts';
import type { TaskHead } from '../../store/task-store.ts';
import { type Memos, slotOf } from './journal.ts';

const LIMIT_MS = 30_000;

/**
 * Cancels what a task has delegated, when it was ended between turns. The clients are in the agent's code, so that
 * is run from the top over the record alone: it writes nothing, and stops wherever the record does.
 */
export async function unwind(host: Host, driver: Driver, head: TaskHead): Promise<void> {
  const { store } = host.taskLog;
  const memos = await store.memos(head.id);
  const ofKind = (kind: keyof Memos) => memos.filter(([key]) => slotOf(key)?.kind === kind);
  const delegations = ofKind('delegate');
  const mayRunAgain = driver.resumable || ofKind('ask').length + ofKind('sleep').length > 0;
  const latest = delegations.at(-1)?.[1] as Memos['delegate'] | undefined;
  if (!latest || delegations.length <= ofKind('returned').length || !mayRunAgain) return;

  const history = (await store.read(head.id, { artifacts: false }))?.task.history ?? [];
  const [message] = history;
  if (!message) return;
  const { input } = latest;
  const turn = new Turn({ ...head, input, unwinding: true }, host, () => {});
  turn.recall(history, memos);
  setTimeout(() => turn.abort('The task has ended'), LIMIT_MS).unref();
  const { id: taskId, contextId, skill } = head;
  await driver.drive(turn, { store, scope: head, message, taskId, contextId, skill, ...input });
}
