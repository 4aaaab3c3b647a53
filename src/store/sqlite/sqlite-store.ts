import { headOf } from '../rows.ts';
import type { TaskStore } from '../task-store.ts';
import { GroupCommit } from './group-commit.ts';
import { prepareHousekeeping } from './housekeeping.ts';
import { prepareLeases } from './leases.ts';
import { prepareListTasks } from './list-tasks.ts';
import { openMigrated, type SqliteOptions } from './open.ts';
import { prepareOverview } from './overview.ts';
import { prepareFoldTask, prepareReadEvents, prepareReadMemos } from './read-log.ts';
import { prepareCountTasks, prepareFindSend, prepareFindTask, preparePositions } from './task-rows.ts';
import { prepareWebhookStore } from './webhooks.ts';
import { prepareWrites } from './write-tasks.ts';

/** A transaction begins and ends within one synchronous call, so reads only ever see committed data. */
export function openSqliteStore(path: string, options: SqliteOptions = {}): TaskStore {
  const db = openMigrated(path, options);
  const commits = new GroupCommit(db);
  const writes = prepareWrites(db);
  const leases = prepareLeases(db);
  const findTask = prepareFindTask(db);
  const foldTask = prepareFoldTask(db);
  const listTasks = prepareListTasks(db);
  const overview = prepareOverview(db);
  const readEvents = prepareReadEvents(db);
  const readMemos = prepareReadMemos(db);
  const findSend = prepareFindSend(db);
  const countTasks = prepareCountTasks(db);
  const positions = preparePositions(db);

  return {
    ...prepareHousekeeping(db, commits),
    webhooks: prepareWebhookStore(db, commits),
    create: (task) => commits.write(() => writes.create(task)),
    append: (write) => commits.write(() => writes.append(write)),

    async head(taskId) {
      const row = findTask(taskId);
      return row && headOf(row);
    },
    async read(taskId, view) {
      const row = findTask(taskId);
      return row && { head: headOf(row), task: foldTask(row, view).task };
    },
    list: async (query) => listTasks(query),
    overview: async (query) => overview(query),
    events: async (taskId, afterSeq, maxBytes) => readEvents(taskId, afterSeq, maxBytes),
    memos: async (taskId) => readMemos(taskId),
    findSend: async (sendKey) => findSend(sendKey),
    positions: async (taskIds) => positions(taskIds),

    countTasks: async (scope, states) => countTasks(scope, states),
    countQueued: async (agent) => leases.countQueued(agent),
    renew: (held, ttlMs) => commits.write(() => leases.renew(held, ttlMs)),
    claimExpired: async (claim) =>
      leases.expired(claim).length === 0 ? [] : commits.write(() => leases.claim(claim)),
    surrender: (lease) => commits.write(() => leases.surrender(lease)),

    async close() {
      commits.flush();
      db.close();
    },
  };
}
