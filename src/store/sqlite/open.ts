import { closeSync, existsSync, mkdirSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../../protocol/errors.ts';
import { type Database, openDatabase } from './driver.ts';
import { formatVersion, migrate } from './migrate.ts';

export const IN_MEMORY = ':memory:';

export interface SqliteOptions {
  /** `full` syncs each commit to the disk. With `normal`, a power cut can undo the latest commits. */
  synchronous?: 'full' | 'normal';
}

/** SQLite gives the WAL the permissions of the database, so the database is created first, readable only by its owner. */
function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    closeSync(openSync(path, 'wx', 0o600));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    if (statSync(path).isDirectory()) throw new Error('it is a folder, and the store is a file');
  }
}

function configure(db: Database, { synchronous = 'full' }: SqliteOptions): void {
  db.exec('PRAGMA busy_timeout = 2000');
  formatVersion(db);
  db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = ${synchronous}`);
  // Statement journals would otherwise be temporary files.
  db.exec('PRAGMA temp_store = MEMORY');
  // Every commit rewrites the same few pages, so a longer WAL saves most of the copying at its checkpoints.
  db.exec('PRAGMA wal_autocheckpoint = 8000; PRAGMA cache_size = -4000');
  // What is deleted is overwritten, so that an erased caller leaves nothing in the file.
  db.exec('PRAGMA secure_delete = ON');
}

/** Opens or creates the database, and brings it to the current format. */
export function openMigrated(path: string, options: SqliteOptions): Database {
  let db: Database | undefined;
  try {
    if (path !== IN_MEMORY) createPrivately(path);
    db = openDatabase(path);
    configure(db, options);
    migrate(db);
    return db;
  } catch (cause) {
    db?.close();
    throw new Error(`Cannot open the store ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** A second connection to a database that is open. */
export function openConnection(path: string, options: SqliteOptions): Database {
  const db = openDatabase(path);
  configure(db, options);
  return db;
}

/** Opens a database in the format that it has. Throws if the file is missing, where `openMigrated` would create it. */
export function openUnchanged(path: string): Database {
  if (!existsSync(path)) throw new Error(`There is no store at ${path}`);
  let db: Database | undefined;
  try {
    db = openDatabase(path);
    db.exec('PRAGMA busy_timeout = 2000');
    if (formatVersion(db) === 0) throw new Error('it is empty');
    return db;
  } catch (cause) {
    db?.close();
    throw new Error(`Cannot open the store ${path}: ${messageOf(cause)}`, { cause });
  }
}

export function openExisting(path: string): Database {
  openUnchanged(path).close();
  return openMigrated(path, {});
}
