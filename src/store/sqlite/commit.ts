import { type Database, inTransaction } from './driver.ts';
import { prepareFileSql } from './files.ts';
import { prepareHousekeepingWrites } from './housekeeping.ts';
import { prepareLeases } from './leases.ts';
import { prepareTaskCounts, type TaskCounts } from './task-counts.ts';
import { prepareUsageWrites } from './usage.ts';
import { prepareTaskWrites } from './write-tasks.ts';
import { prepareWebhookWrites } from './write-webhooks.ts';

/** All the store's writes. A write may run again after a rollback, so it must change nothing but the database. */
function prepareWrites(db: Database, counts: TaskCounts) {
  const { renew, claim, surrender, forgiveAttempt, wakeOnHold } = prepareLeases(db);
  return {
    ...prepareTaskWrites(db, counts),
    ...prepareWebhookWrites(db),
    ...prepareHousekeepingWrites(db),
    ...prepareUsageWrites(db),
    files: prepareFileSql(db),
    renew,
    claim,
    surrender,
    forgiveAttempt,
    wakeOnHold,
  };
}

export type Writes = ReturnType<typeof prepareWrites>;
export type WriteCall = [name: keyof Writes, ...values: unknown[]];
export type WriteOutcome = { result: unknown } | { error: unknown };

const SQLITE_BUSY = 5;

function isBusy(error: unknown): boolean {
  const { errcode = 0 } = error as { errcode?: number };
  return (errcode & 0xff) === SQLITE_BUSY;
}

/** Runs writes in one transaction, and so under one fsync. */
export function prepareCommit(db: Database): (calls: WriteCall[]) => WriteOutcome[] {
  const counts = prepareTaskCounts(db);
  const writes = prepareWrites(db, counts) as Record<keyof Writes, (...values: unknown[]) => unknown>;
  function apply(calls: WriteCall[]): WriteOutcome[] {
    const outcomes = calls.map(([name, ...values]) => {
      // Housekeeping reads `task_counts`, so the pending changes are written first.
      if (name !== 'create' && name !== 'append') counts.write();
      return { result: writes[name](...values) };
    });
    counts.write();
    return outcomes;
  }
  return function commit(calls): WriteOutcome[] {
    try {
      return inTransaction(db, () => apply(calls));
    } catch (error) {
      counts.forget();
      // Retry the writes one by one, so that a bad one fails alone. If the database is locked, that would not help.
      if (calls.length === 1 || isBusy(error)) return calls.map(() => ({ error }));
      return calls.flatMap((call) => commit([call]));
    }
  };
}
