import { type Database, inTransaction } from './driver.ts';
import { prepareFileSql } from './files.ts';
import { prepareHousekeepingWrites } from './housekeeping.ts';
import { prepareLeases } from './leases.ts';
import { prepareUsageWrites } from './usage.ts';
import { prepareTaskWrites } from './write-tasks.ts';
import { prepareWebhookWrites } from './write-webhooks.ts';

/** All the store's writes. A write may run again after a rollback, so it must change nothing but the database. */
function prepareWrites(db: Database) {
  const { renew, claim, surrender, forgiveAttempt, wakeOnHold } = prepareLeases(db);
  return {
    ...prepareTaskWrites(db),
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
  const writes = prepareWrites(db) as Record<keyof Writes, (...values: unknown[]) => unknown>;
  return function commit(calls): WriteOutcome[] {
    try {
      return inTransaction(db, () => calls.map(([name, ...values]) => ({ result: writes[name](...values) })));
    } catch (error) {
      // Retry the writes one by one, so that a bad one fails alone. If the database is locked, that would not help.
      if (calls.length === 1 || isBusy(error)) return calls.map(() => ({ error }));
      return calls.flatMap((call) => commit([call]));
    }
  };
}
