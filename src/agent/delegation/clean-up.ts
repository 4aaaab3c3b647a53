import { setTimeout as sleep } from 'node:timers/promises';
import type { TaskReads, Turn } from '../../runtime/driver.ts';
import { findRetry } from '../../store/task-store.ts';
import { backoffMs } from '../../support/duration.ts';
import type { CallRecord, Entry } from '../journal/format.ts';
import type { AgentServices } from '../run/agent-run.ts';
import { dryRun } from '../run/dry-run.ts';
import { needsCancel, type StoredTask } from '../run/stored-task.ts';
import { GIVE_UP_CANCEL_MS } from './delegated-tasks.ts';

/** How long a stream or an `onQuestion` gets to come to a delegation inside it. */
const INNER_CALLS_MS = 5000;

/** Replays the agent's code, which registers its clients as it makes each call again. */
async function findClients(
  services: AgentServices,
  turn: Turn,
  stored: StoredTask,
  wanted: CallRecord[],
): Promise<void> {
  const hasAll = () => wanted.every((record) => services.delegatedTasks.get(turn.id, record));
  if (hasAll()) return;
  await dryRun(services, turn, stored, {
    strict: false,
    mustEnter: ({ key }) => wanted.some((record) => record.key.startsWith(`${key}/`)),
    async after() {
      for (const deadline = Date.now() + INNER_CALLS_MS; !hasAll() && Date.now() < deadline; )
        await sleep(20);
    },
  });
}

/** Whether a retry of this task goes on with the delegation. Canceling it is then up to that retry. */
async function isTakenOver(store: TaskReads, taskId: string, key: string): Promise<boolean> {
  const retry = await findRetry(store, taskId);
  if (!retry) return false;
  const entry = (await store.memos(retry, key))[0]?.[1] as Entry | undefined;
  return (entry?.inherited !== undefined && !entry.canceled) || isTakenOver(store, retry, key);
}

/** The turn of a finished task. It cancels what the task had delegated, and comes again until that is done. */
export async function cleanUp(services: AgentServices, turn: Turn, stored: StoredTask): Promise<void> {
  const { delegatedTasks, log } = services;
  const { statusAt } = stored;
  const open = stored.journal.all.filter(needsCancel);
  const givesUp = Date.now() - statusAt > GIVE_UP_CANCEL_MS;
  await findClients(services, turn, stored, open);
  const fieldsOf = ({ name }: CallRecord) => ({ taskId: turn.id, delegation: name });

  async function cancel(record: CallRecord): Promise<boolean> {
    const mayBeRetried = turn.state === 'TASK_STATE_FAILED';
    if (mayBeRetried && (await turn.withRetry(() => isTakenOver(services.store, turn.id, record.key))))
      return true;
    const known = delegatedTasks.get(turn.id, record);
    if (known) return delegatedTasks.cancel(turn.id, record, known, statusAt);
    log.warn(fieldsOf(record), "the agent's code no longer comes to a delegation that is to be canceled");
    return false;
  }

  const results = await Promise.all(
    open.map(async (record) => {
      if (!(await cancel(record))) {
        if (givesUp) log.error(fieldsOf(record), 'gave up canceling a delegated task');
        return givesUp;
      }
      turn.writer.remember([record.key, { ...record.entry, canceled: true }]);
      return true;
    }),
  );
  if (results.includes(false))
    return void (await turn.pause({ delayMs: backoffMs(statusAt, 250, 3600_000) }));
  turn.writer.needCleanup(false);
  await turn.end();
  for (const record of open) delegatedTasks.forget(turn.id, record);
}
