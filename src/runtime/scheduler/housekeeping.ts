import { setTimeout as sleep } from 'node:timers/promises';
import { failureEvent } from '../../protocol/events.ts';
import type { RuntimeServices } from './runtime-services.ts';
import type { Scheduler } from './scheduler.ts';

/** Small enough that other writes hardly wait. */
const BATCH = 100;
const PAUSE_BETWEEN_BATCHES_MS = 10;

/** Calls `batch` until it has less than a full one to do. Gives the total. */
export async function inBatches(
  batch: (limit: number) => Promise<number>,
  goOn = () => true,
): Promise<number> {
  let total = 0;
  for (let done = BATCH; done >= BATCH && goOn(); ) {
    if (total > 0) await sleep(PAUSE_BETWEEN_BATCHES_MS);
    done = await batch(BATCH);
    total += done;
  }
  return total;
}

export function failOverdueTurns({ turnTimeoutMs }: RuntimeServices, scheduler: Scheduler): void {
  if (turnTimeoutMs === undefined) return;
  for (const turn of scheduler.running.values()) {
    if (turn.over || performance.now() - turn.startedAt < turnTimeoutMs) continue;
    const reason = `The agent took longer than its limit of ${turnTimeoutMs} ms.`;
    void turn.end(failureEvent(turn, reason)).then(() => turn.abort(reason));
  }
}

/** Under the task's fence, so that an answer which has just come wins. */
async function failUnanswered(
  { taskLog }: RuntimeServices,
  agents: ReadonlyMap<string, Scheduler>,
  answerTimeoutMs: number,
  limit: number,
): Promise<number> {
  const before = Date.now() - answerTimeoutMs;
  const heads = await taskLog.store.idleSince({
    agents: [...agents.keys()],
    states: ['TASK_STATE_INPUT_REQUIRED', 'TASK_STATE_AUTH_REQUIRED'],
    before,
    limit,
  });
  const reason = `No answer came within the limit of ${answerTimeoutMs} ms.`;
  await Promise.all(
    heads.map(async (head) => {
      const { outcome } = await taskLog.append({
        taskId: head.id,
        fence: head.fence,
        events: [failureEvent(head, reason)],
      });
      if (outcome === 'committed') agents.get(head.agent)?.ended(head.id, reason);
    }),
  );
  return heads.length;
}

/** Fails tasks whose question is too old, and deletes those that are past their retention. Other agents in the store are left alone. */
export async function expireTasks(
  services: RuntimeServices,
  agents: ReadonlyMap<string, Scheduler>,
  goOn: () => boolean,
): Promise<void> {
  const { answerTimeoutMs, retentionMs, taskLog, log } = services;
  if (answerTimeoutMs !== undefined)
    await inBatches((limit) => failUnanswered(services, agents, answerTimeoutMs, limit), goOn);
  if (retentionMs === undefined) return;
  const deleted = await inBatches(
    (limit) =>
      taskLog.store.deleteFinished({ agents: [...agents.keys()], before: Date.now() - retentionMs, limit }),
    goOn,
  );
  if (deleted > 0) log.info({ deleted }, 'deleted tasks that were past their retention');
}
