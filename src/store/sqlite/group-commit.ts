import { type Database, inTransaction } from './driver.ts';

interface PendingWrite {
  work(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const MOST_TURNS = 8;
const SQLITE_BUSY = 5;

function isBusy(error: unknown): boolean {
  const { errcode = 0 } = error as { errcode?: number };
  return (errcode & 0xff) === SQLITE_BUSY;
}

/** Runs the writes that arrive together in one transaction, and so under one fsync. */
export class GroupCommit {
  readonly #db: Database;
  #pending: PendingWrite[] = [];

  constructor(db: Database) {
    this.#db = db;
  }

  /** `work` may be run again after a rollback, so it must touch nothing but the database. */
  write<Result>(work: () => Result): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#pending.push({ work, resolve, reject }) === 1) setImmediate(() => this.#gather(0, 1));
    });
  }

  /** A commit costs far more than a write, so under load it waits while each turn of the loop brings more. */
  #gather(earlier: number, turns: number): void {
    const count = this.#pending.length;
    if (count > Math.max(earlier, 1) && turns < MOST_TURNS)
      setImmediate(() => this.#gather(count, turns + 1));
    else this.flush();
  }

  flush(): void {
    const writes = this.#pending;
    this.#pending = [];
    if (writes.length > 0) this.#commit(writes);
  }

  #commit(writes: PendingWrite[]): void {
    try {
      const results = inTransaction(this.#db, () => writes.map((write) => write.work()));
      for (const [index, write] of writes.entries()) write.resolve(results[index]);
    } catch (error) {
      // One bad write must not fail its neighbours. A locked database would only make each wait in turn.
      if (writes.length === 1 || isBusy(error)) for (const write of writes) write.reject(error);
      else for (const write of writes) this.#commit([write]);
    }
  }
}
