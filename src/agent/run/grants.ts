import { isTerminal } from '../../protocol/task-state.ts';
import type { Driver, TaskReads } from '../../runtime/driver.ts';
import { readSnapshot, type TaskHead } from '../../store/task-store.ts';
import type { CallRecord } from '../journal/format.ts';
import { legacyInputOf, wasRepliedInLegacy } from '../journal/legacy.ts';
import { readJournal } from '../journal/read.ts';

/** The name of a grant that came before its `authorize` was called. */
export const earlyGrant = (name: string) => `grant:${name}`;

const isOpen = (record: CallRecord | undefined): boolean =>
  !record || (record.entry.order === undefined && !record.entry.outcome && isOpen(record.parent));

/**
 * A grant goes to the oldest open authorization of its name. A working task also takes one ahead of time, but only if
 * none of that name has been granted or has timed out. Otherwise a late or repeated grant would approve the next.
 */
export async function grantFor(
  store: TaskReads,
  head: TaskHead,
  name: string,
): ReturnType<Required<Driver>['grant']> {
  if (isTerminal(head.state)) return undefined;
  const memos = await store.memos(head.id);
  const { task } = await readSnapshot(store, head.id, { artifacts: false });
  const signals = await store.signals(head.id, 0);
  const { all } = readJournal(memos, { history: task.history ?? [], signals });
  const namesakes = all.filter((record) => record.entry.authorization && record.name === name);
  const signalOf = ({ entry }: CallRecord) => signals.find(({ key }) => key === entry.questionId);

  const open = namesakes.filter((record) => isOpen(record) && !record.entry.optional && !signalOf(record));
  const chosen = open.find(({ entry }) => entry.questionId === head.question) ?? open[0];
  if (chosen) {
    const input = head.running || head.question ? undefined : legacyInputOf(memos, chosen.key);
    return { signal: { name: 'grant', key: chosen.entry.questionId }, input };
  }
  const wasReplied = (record: CallRecord) =>
    signalOf(record)?.message !== undefined || wasRepliedInLegacy(record.entry);
  const isWorking = head.running || head.state === 'TASK_STATE_SUBMITTED';
  const signal = { name: earlyGrant(name), key: earlyGrant(name) };
  return isWorking && namesakes.every(wasReplied) ? { signal } : undefined;
}
