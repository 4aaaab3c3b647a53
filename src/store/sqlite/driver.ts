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

const STAND_IN = '@photostructure/sqlite';

/** Node's own driver could not bind `?1` before 22.20 and 24.7, and lacked other features before that. */
function isComplete({ DatabaseSync }: Driver): boolean {
  const db = new DatabaseSync(':memory:');
  try {
    const [row] = db.prepare<{ text: string }>('SELECT ?2 || ?1 AS text').iterate('b', 'a');
    return row?.text === 'ab' && db.isTransaction === false;
  } catch {
    return false;
  } finally {
    db.close();
  }
}

/** Where `node:sqlite` is missing or incomplete, a prebuilt package with the same interface stands in. */
function loadDriver(): Driver {
  const builtIn = process.getBuiltinModule?.('node:sqlite') as Driver | undefined;
  if (builtIn && isComplete(builtIn)) return builtIn;
  try {
    return createRequire(import.meta.url)(STAND_IN);
  } catch (cause) {
    throw new Error(
      `Node ${process.versions.node} needs the optional dependency ${STAND_IN}, which did not load. Install it, or use Node 22.20, 24.7 or later`,
      { cause },
    );
  }
}

let driver: Driver | undefined;

export function openDatabase(path: string): Database {
  driver ??= loadDriver();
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
