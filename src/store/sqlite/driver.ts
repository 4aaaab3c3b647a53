import { createRequire } from 'node:module';

export type SqlValue = string | number | null;

export interface Statement<Row> {
  run(...values: SqlValue[]): { changes: number; lastInsertRowid: number };
  get(...values: SqlValue[]): Row | undefined;
  all(...values: SqlValue[]): Row[];
  iterate(...values: SqlValue[]): Iterable<Row>;
}

/** The part of `node:sqlite` that the store uses. One driver binds numbers as REAL, the other as INTEGER. */
export interface Database {
  readonly isTransaction: boolean;
  exec(sql: string): void;
  prepare<Row = never>(sql: string): Statement<Row>;
  close(): void;
}

interface Driver {
  DatabaseSync: new (path: string) => Database;
}

/** Node 20 has no `node:sqlite`, so a prebuilt package with the same interface stands in. */
export function openDatabase(path: string): Database {
  const driver: Driver =
    (process.getBuiltinModule('node:sqlite') as Driver | undefined) ??
    createRequire(import.meta.url)('@photostructure/sqlite');
  return new driver.DatabaseSync(path);
}

/** For reads of several statements, between which another connection could otherwise commit. */
export function inSnapshot<Result>(db: Database, read: () => Result): Result {
  return inTransaction(db, read, 'BEGIN');
}

export function inTransaction<Result>(db: Database, work: () => Result, begin = 'BEGIN IMMEDIATE'): Result {
  db.exec(begin);
  try {
    const result = work();
    db.exec('COMMIT');
    return result;
  } catch (error) {
    // Some failures, such as a full disk, roll back by themselves.
    if (db.isTransaction) db.exec('ROLLBACK');
    throw error;
  }
}
