import { failureEvent, type TaskIds } from '../../protocol/events.ts';
import { isTerminal } from '../../protocol/task-state.ts';
import type { ClaimedTurn, DueTurns, Lease, Memo } from '../../store/task-store.ts';
import { failureMemo, HANDOVER_PREFIX, interruptionMemo, type TurnInput } from '../driver.ts';
import { claim, type RunnableTurn } from './dispatch.ts';
import { MAX_ATTEMPTS } from './probation.ts';
import type { RuntimeServices } from './runtime-services.ts';
import type { Scheduler } from './scheduler.ts';

const MOST_FAILED_AT_ONCE = 1000;
const CUT_OFF = 'The server stopped while the task was running, so its work may be incomplete.';

function fail(
  { taskLog }: RuntimeServices,
  task: TaskIds,
  lease: Lease,
  reason: string,
  input: unknown,
  ...others: Memo[]
) {
  const memos = [failureMemo({ input: input as TurnInput | undefined }), ...others];
  return taskLog.append({ ...lease, events: [failureEvent(task, reason)], memos });
}

const leaseOf = ({ head }: ClaimedTurn): Lease => ({ taskId: head.id, fence: head.fence });

function failCutOff(services: RuntimeServices, claimed: ClaimedTurn) {
  const { head, attempts, input, onHold } = claimed;
  // A finished task cannot fail, and one on hold was doing no work, so their turns go back into the queue.
  if (isTerminal(head.state) || onHold) {
    const lease = { ttlMs: 0, deferred: true, input, onHold };
    return services.taskLog.append({ ...leaseOf(claimed), events: [], lease });
  }
  services.log.warn({ taskId: head.id, attempts }, 'failing a task that was cut off');
  const reason =
    attempts > MAX_ATTEMPTS
      ? `The task was cut off ${MAX_ATTEMPTS} times, and will not be run again.`
      : CUT_OFF;
  return fail(services, head, leaseOf(claimed), reason, input, interruptionMemo(claimed, true));
}

function resume(services: RuntimeServices, claimed: RunnableTurn, onRoom: () => void): void {
  const { log, taskLog, workerSlots, probation, watchdog } = services;
  const { head, attempts, previousMs } = claimed;
  const fields = { taskId: head.id, attempts };
  log.warn(fields, 'resuming a task that was cut off');
  const release = workerSlots.occupy(head.owner);
  const endWatch = watchdog.watch({ ...leaseOf(claimed), contextId: head.contextId });
  const endProbation = probation.begin(attempts, previousMs, (isCleared) => {
    if (isCleared)
      taskLog.store
        .forgiveAttempt(leaseOf(claimed))
        .catch((err) => log.warn({ err, ...fields }, 'could not clear a task'));
    onRoom();
  });
  claimed.run(() => {
    release();
    endProbation();
    endWatch();
  });
}

/** Resumes or fails turns whose process has died, those that have had the most attempts first. `onRoom` is told when more may begin. */
export async function recover(
  schedulers: ReadonlyMap<string, Scheduler>,
  expired: DueTurns[],
  onRoom: () => void,
): Promise<void> {
  const kinds = new Map(expired.map(({ agent, attempts }) => [`${attempts} ${agent}`, { agent, attempts }]));
  for (const { agent, attempts } of [...kinds.values()].sort((a, b) => b.attempts - a.attempts)) {
    const scheduler = schedulers.get(agent) as Scheduler;
    const { services } = scheduler;
    const resumes = scheduler.driver.resumable && attempts < MAX_ATTEMPTS;
    // Work that was accepted and begun goes before the queue, so it may take the replica to twice its limit.
    const room = Math.min(
      2 * services.limits.runningTurns - services.workerSlots.used,
      services.probation.roomFor(attempts + 1),
    );
    const limit = resumes ? room : MOST_FAILED_AT_ONCE;
    const claims = await claim(scheduler, {
      begun: true,
      attempts,
      limit,
      except: [...scheduler.running.keys()],
    });
    const canResume = ({ input }: ClaimedTurn) => resumes && input !== undefined;
    await Promise.all(claims.flatMap((claimed) => (canResume(claimed) ? [] : failCutOff(services, claimed))));
    for (const claimed of claims.filter(canResume)) resume(services, claimed, onRoom);
  }
}

/** Stops the running turns. They are left for another process to resume, or failed. */
export async function handOver({ services, running, driver }: Scheduler): Promise<void> {
  await Promise.all(
    [...running.values()].map(async (turn) => {
      const wasAtWork = !turn.over && !turn.onHold && !isTerminal(turn.state);
      turn.abort('The server is shutting down');
      if (driver.resumable && wasAtWork)
        turn.writer.remember([HANDOVER_PREFIX + turn.fence, { at: Date.now() }]);
      await turn.writer.flush();
      const handed =
        driver.resumable || isTerminal(turn.state) || turn.onHold
          ? services.taskLog.store.surrender(turn.lease)
          : fail(services, turn, turn.lease, CUT_OFF, turn.input);
      await handed.catch((err) =>
        services.log.warn({ err, taskId: turn.id }, 'could not hand a task over, so its lease must lapse'),
      );
    }),
  );
  // The replicas that remain may have code that fits.
  if (driver.hasHeldTasks?.())
    await services.taskLog.store
      .wakeOnHold(driver.id)
      .catch((err) => services.log.warn({ err }, 'could not wake the tasks that are on hold'));
}
