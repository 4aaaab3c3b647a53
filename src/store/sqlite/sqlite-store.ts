import { resolve } from 'node:path';
import { type EncodedAppend, encodeAppend, encodeCreate } from '../encode-write.ts';
import { escaped } from '../escape.ts';
import { fileStore } from '../file-store.ts';
import { continuationOf } from '../packed-events.ts';
import type { TaskStore, TaskWrite } from '../task-store.ts';
import { usageValues } from '../usage-store.ts';
import { closeWhole } from './close.ts';
import { prepareCommit } from './commit.ts';
import { prepareReadConversationList, prepareReadConversationValue } from './conversations.ts';
import { prepareFileSql } from './files.ts';
import { GroupCommit } from './group-commit.ts';
import { prepareIdleSince, truncateWal } from './housekeeping.ts';
import { prepareLeases } from './leases.ts';
import { IN_MEMORY, openMigrated, type SqliteOptions } from './open.ts';
import { prepareSignalReads } from './read-log.ts';
import { prepareTaskReads } from './read-tasks.ts';
import { prepareCountTasks, prepareFindSend, preparePositions } from './task-rows.ts';
import { usageTotals } from './usage.ts';
import { prepareWebhookStore } from './webhooks.ts';
import type { Continuing } from './write-tasks.ts';
import { WriterThread } from './writer-thread.ts';

function withContinuation(write: TaskWrite): EncodedAppend & Continuing {
  const encoded: EncodedAppend & Continuing = encodeAppend(write);
  const continuation = continuationOf(write.events, encoded.events);
  if (continuation) encoded.continuation = continuation;
  return encoded;
}

/** Reads see only what is committed. A database in memory cannot be shared with a thread. */
export function openSqliteStore(path: string, options: SqliteOptions = {}): TaskStore {
  const db = openMigrated(path, options);
  const file = resolve(path);
  const commits = new GroupCommit(
    prepareCommit(db),
    path === IN_MEMORY ? undefined : () => new WriterThread(file, options),
  );
  const leases = prepareLeases(db);
  const findSend = prepareFindSend(db);
  const countTasks = prepareCountTasks(db);
  const positions = preparePositions(db);
  const fileSql = prepareFileSql(db);

  return {
    webhooks: prepareWebhookStore(db, commits),
    usage: { add: (usage) => commits.write('addUsage', usageValues(usage)), totals: usageTotals(db) },
    files: fileStore({
      read: async (sql, values) => fileSql(sql, values),
      write: (sql, values) => commits.write('files', sql, values) as Promise<never[]>,
    }),
    create: async (task) => await commits.write('create', encodeCreate(task)),
    append: async (write) => await commits.write('append', withContinuation(write)),

    ...prepareTaskReads(db),
    ...prepareSignalReads(db),
    conversationList: prepareReadConversationList(db),
    conversationValue: prepareReadConversationValue(db),
    findSend: async (sendKey) => findSend(escaped(sendKey)),
    positions: async (taskIds) => positions(taskIds),

    countTasks: async (scope, states) => countTasks(scope, states),
    dueTurns: async () => leases.dueTurns(),
    forgiveAttempt: (lease) => commits.write('forgiveAttempt', lease),
    countOnHold: async (agent) => leases.countOnHold(agent),
    wakeOnHold: async (agent) =>
      leases.countOnHold(agent) > 0 ? commits.write('wakeOnHold', agent) : undefined,
    renew: (held, ttlMs) => commits.write('renew', held, ttlMs),
    claimExpired: async (claim) => (leases.expired(claim).length === 0 ? [] : commits.write('claim', claim)),
    surrender: (lease) => commits.write('surrender', lease),

    idleSince: prepareIdleSince(db),
    deleteFinished: (finished) => commits.write('deleteFinished', finished),
    discard: (taskId) => commits.write('discard', taskId),
    async erase(owner, limit) {
      const count = await commits.write('erase', owner, limit);
      // The WAL still holds the pages as they were.
      if (count < limit) await truncateWal(db);
      return count;
    },
    putSetting: (name, value) => commits.write('putSetting', name, value),
    initSetting: (name, value) => commits.write('initSetting', name, value),

    async close() {
      await commits.close();
      closeWhole(db);
    },
  };
}
