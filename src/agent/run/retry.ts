/** How a task that an operator retries takes over the journal of the one that failed. */
import { artifactEvent } from '../../protocol/events.ts';
import type { Message } from '../../protocol/types.ts';
import { SIGNALS, type TaskReads, type Turn } from '../../runtime/driver.ts';
import { readSnapshot, type Signal } from '../../store/task-store.ts';
import { endedWithoutResult, latestSend } from '../delegation/latest-send.ts';
import { forgetFailure, hasFailed } from '../journal/failures.ts';
import {
  type CallRecord,
  describeCall,
  FAILED_CALLS_KEY,
  HEADER_KEY,
  type Header,
  INHERITED_SIGNALS_KEY,
  isBudgetRefusalKey,
  type Kind,
  parseKey,
} from '../journal/format.ts';
import type { AgentServices } from './agent-run.ts';
import { needsCancel, readTask, type StoredTask } from './stored-task.ts';

/** These fail by running out of time, which code usually expects. */
const WAITS: Kind[] = ['ask', 'event', 'receive'];

/** Whether a call may have been made because of a failure. Times are whole milliseconds, so one of the same time counts too. */
function mayFollow(call: CallRecord, { entry: failure }: CallRecord): boolean {
  const { from = 0, order = Infinity, branch } = call.entry;
  if (from !== failure.to) return from > (failure.to ?? Infinity);
  const failedBeside = hasFailed(call) && branch && failure.branch && branch !== failure.branch;
  return order > (failure.order ?? Infinity) && !failedBeside;
}

/**
 * The failed calls to run again: those that the task says it failed for, and those that no later call followed, such as the
 * other failures in a `Promise.all`. After a crash the task has said nothing.
 */
function causesOf({ memos, journal: { roots } }: StoredTask): CallRecord[] {
  const named = memos.find(([key]) => key === FAILED_CALLS_KEY)?.[1] as string[] | undefined;
  const lastBegun = roots.reduce((last, { entry }) => Math.max(last, entry.from ?? 0), 0);
  const latest = roots.filter(({ entry }) => entry.from === lastBegun);
  return roots.filter(hasFailed).filter((failure) => {
    if (named?.includes(failure.key)) return true;
    // A call of format 1 has no times.
    if (named && (WAITS.includes(failure.kind) || failure.entry.to === undefined)) return false;
    return !latest.some((call) => mayFollow(call, failure));
  });
}

/** A wait begins anew, with its whole time. */
function reopen({ kind, entry }: CallRecord): void {
  if (kind === 'sleep') return;
  Object.assign(entry, {
    from: Date.now(),
    until: undefined,
    questionId: undefined,
    shown: undefined,
    signals: undefined,
  });
}

/** Changes the records in place. Gives those to keep, and those that ran after the failure, such as in a `catch`. */
function prepareRecords(stored: StoredTask, taskId: string, keysFrom: string) {
  const causes = causesOf(stored);
  const failedAt = Math.min(...causes.map(({ entry }) => entry.to ?? Infinity));
  const firstOrder = Math.min(...causes.map(({ entry }) => entry.order ?? Infinity));
  const later = stored.journal.roots.filter(
    ({ entry }) => (entry.from ?? 0) >= failedAt && (entry.order ?? Infinity) > firstOrder,
  );
  for (const { entry } of later) entry.optional = true;
  const reopened = new Set<CallRecord>();
  for (const cause of causes) forgetFailure(cause, (record) => reopened.add(record));

  function keep(record: CallRecord): CallRecord[] {
    const { kind, entry } = record;
    if (kind === 'delegate' && !entry.outcome && (needsCancel(record) || entry.canceled)) {
      const send = latestSend(record, keysFrom);
      record.entry = {
        format: entry.format,
        from: Date.now(),
        branch: entry.branch,
        optional: entry.optional,
        keysFrom: taskId,
        inherited: send.reply && endedWithoutResult(send.reply) ? undefined : send,
        // Until the code comes to this call, canceling is left to the failed task's cleanup.
        canceled: true,
      };
      return [record];
    }
    if (kind === 'delegate') entry.canceled = true;
    if (!entry.outcome && (reopened.has(record) || entry.until !== undefined || kind === 'ask'))
      reopen(record);
    return [record, ...record.children.flatMap(keep)];
  }
  return { records: stored.journal.roots.flatMap(keep), later };
}

/** The nearest task in a chain of retries that has a journal of its own. */
async function readSource(store: TaskReads, id: string): Promise<[string, StoredTask]> {
  const stored = await readTask(store, id);
  return stored.retryOf && !stored.journal.header ? readSource(store, stored.retryOf) : [id, stored];
}

/** Copies what the failed task had done into this one, in one commit. */
export async function inherit(services: AgentServices, turn: Turn, failedId: string): Promise<void> {
  const [sourceId, stored] = await turn.withRetry(() => readSource(services.store, failedId));
  const { task } = await turn.withRetry(() =>
    readSnapshot(services.store, sourceId, { artifacts: true, historyLength: 0 }),
  );
  const keysFrom = stored.journal.header?.keysFrom ?? sourceId;
  const { records, later } = prepareRecords(stored, turn.id, keysFrom);
  const finished = later.filter(({ kind, entry }) => kind === 'step' && entry.outcome);
  if (finished.length > 0)
    services.log.warn(
      { taskId: turn.id, retryOf: sourceId, calls: finished.map(describeCall) },
      'the failed task ran steps after its failure. If they undid earlier steps, the retry does not know',
    );

  // The new task numbers its own signals from 1, so these take the numbers below.
  const inherited = [...stored.inheritedSignals, ...stored.signals];
  const numberOf = (number: number) => number - stored.signals.length;
  const isFromQuestion = ({ name }: Signal) =>
    !name.startsWith(SIGNALS.event('')) && name !== SIGNALS.message;
  const answered = new Set(records.flatMap(({ entry }) => entry.questionId ?? []));
  const signals = inherited.map((signal) => ({
    ...signal,
    number: numberOf(signal.number),
    messageSeq: undefined,
    // A grant or an answer that nothing took must not approve a question that is asked anew.
    name: isFromQuestion(signal) && !answered.has(signal.key as string) ? 'dropped' : signal.name,
  }));
  for (const { entry } of records) entry.signals = entry.signals?.map(numberOf);

  const { header = { legacyOrders: stored.memos.length } } = stored.journal;
  const newHeader: Header = {
    ...header,
    heldSince: undefined,
    divergence: undefined,
    keysFrom,
  };
  const isOther = (key: string) =>
    key.startsWith('/') &&
    !parseKey(key) &&
    key !== HEADER_KEY &&
    key !== INHERITED_SIGNALS_KEY &&
    !isBudgetRefusalKey(key);
  const recorded = new Set(records.map(({ entry }) => entry.artifactId));
  const messages = stored.history.slice(1, task.status.message ? -1 : undefined);
  await turn.writeTogether({
    events: [
      ...messages.map((message): { message: Message } => ({ message: { ...message, taskId: turn.id } })),
      ...(task.artifacts ?? []).flatMap((artifact) =>
        recorded.has(artifact.artifactId) ? artifactEvent(turn, { artifact, lastChunk: true }) : [],
      ),
    ],
    memos: [
      [HEADER_KEY, newHeader],
      [INHERITED_SIGNALS_KEY, { signals }],
      ...stored.memos.filter(([key]) => isOther(key)),
      ...records.map(({ key, entry }): [string, unknown] => [key, entry]),
    ],
  });
}
