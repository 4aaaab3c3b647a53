import { messageOf } from '../../protocol/errors.ts';
import type { Database } from './driver.ts';

/**
 * Leaves the whole database in its one file, unless another process has it open. SQLite does that when its last
 * connection closes, but Node 20's driver keeps a connection open until its statements are garbage collected.
 */
export function closeWhole(db: Database): void {
  try {
    db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  } catch (error) {
    process.emitWarning(
      `The store's latest writes stay in its -wal file, so keep the two together: ${messageOf(error)}`,
    );
  }
  try {
    // Leaving WAL mode removes its files, and they are not made again until the next read.
    db.exec('PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE; PRAGMA journal_mode = WAL');
  } catch {
    // Another connection still uses them.
  }
  db.close();
}
