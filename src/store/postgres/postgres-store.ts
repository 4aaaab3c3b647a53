import type { Log } from '../../support/log.ts';
import { fileStore } from '../file-store.ts';
import type { TaskStore } from '../task-store.ts';
import { ChangeNotifier } from './change-notifier.ts';
import { fileSql } from './files.ts';
import { housekeeping } from './housekeeping.ts';
import { leaseOperations } from './leases.ts';
import { overview } from './overview.ts';
import { openPool } from './pool.ts';
import { taskReads } from './read-tasks.ts';
import { usageStore } from './usage.ts';
import { webhookStore } from './webhooks.ts';
import { BatchWriter } from './write-tasks.ts';

export async function openPostgresStore(url: string, log?: Log): Promise<TaskStore> {
  const pool = await openPool(url);
  const { query, close } = pool;
  const notifier = new ChangeNotifier(pool, log);
  const writer = new BatchWriter(query, (position) => notifier.announce(position));
  return {
    ...taskReads(query),
    ...leaseOperations(query),
    ...housekeeping(query),
    webhooks: webhookStore(query),
    usage: usageStore(query),
    files: fileStore(fileSql(query)),
    overview: (filter) => overview(query, filter),
    create: (task) => writer.write(task),
    append: (write) => writer.write(write),
    watch: (onHint) => notifier.listen(onHint),
    async close() {
      await writer.flush();
      await notifier.close();
      await close();
    },
  };
}
