import { newerFormatError } from '../format.ts';
import { type Database, inTransaction } from './driver.ts';
import { taskLog } from './migrations/001-task-log.ts';
import { webhooks } from './migrations/002-webhooks.ts';
import { conversations } from './migrations/003-conversations.ts';
import { files } from './migrations/003-files.ts';
import { signals } from './migrations/003-signals.ts';
import { taskSize } from './migrations/003-task-size.ts';
import { usage } from './migrations/003-usage.ts';
import { webhookBatches } from './migrations/003-webhook-batches.ts';
import { dropCountTriggers } from './task-counts.ts';

/** A database's format is the number of migrations applied to it. A released migration never changes. */
const MIGRATIONS = [taskLog, webhooks, signals + conversations + usage + files + webhookBatches + taskSize];

/** "TSKI", in the file's header. */
const APPLICATION_ID = 0x54534b49;

/** Changes nothing. Throws for a database that this release must not write to. */
export function formatVersion(db: Database): number {
  const {
    application = 0,
    version = 0,
    objects = 0,
  } = db
    .prepare<{ application: number; version: number; objects: number }>(
      `SELECT application_id AS application, user_version AS version,
                (SELECT count(*) FROM sqlite_schema) AS objects
         FROM pragma_application_id, pragma_user_version`,
    )
    .get() ?? {};
  if (application !== APPLICATION_ID && (application !== 0 || objects > 0)) {
    throw new Error('it is the database of another program');
  }
  if (version > MIGRATIONS.length) throw newerFormatError(version, MIGRATIONS.length);
  return version;
}

export function migrate(db: Database): void {
  inTransaction(db, () => {
    // Read under the write lock, since another process may be starting too.
    const pending = MIGRATIONS.slice(formatVersion(db));
    for (const migration of pending) db.exec(migration);
    dropCountTriggers(db);
    if (pending.length === 0) return;
    db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}`);
  });
}
