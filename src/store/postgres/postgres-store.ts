import type { TaskStore } from '../task-store.ts';
import { Hints } from './hints.ts';
import { housekeeping } from './housekeeping.ts';
import { leaseOperations } from './leases.ts';
import { overview } from './overview.ts';
import { openPool } from './pool.ts';
import { taskReads } from './read-tasks.ts';
import { webhookStore } from './webhooks.ts';
import { Writer } from './write-tasks.ts';

export async function openPostgresStore(url: string): Promise<TaskStore> {
  const { query, close } = await openPool(url);
  const hints = new Hints(url, query);
  const writer = new Writer(query, (position) => hints.announce(position));
  return {
    ...taskReads(query),
    ...leaseOperations(query),
    ...housekeeping(query),
    webhooks: webhookStore(query),
    overview: (filter) => overview(query, filter),
    create: (task) => writer.write(task),
    append: (write) => writer.write(write),
    watch: (onHint) => hints.listen(onHint),
    async close() {
      await writer.flush();
      await hints.close();
      await close();
    },
  };
}
