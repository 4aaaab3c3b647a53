import { failureEvent, type TaskIds } from '../../protocol/events.ts';
import { isTerminal } from '../../protocol/task-state.ts';
import type { ClaimedTurn, Lease } from '../../store/task-store.ts';
import type { TurnInput } from '../driver.ts';
import type { RuntimeServices } from './runtime-services.ts';
import type { Scheduler } from './scheduler.ts';

/** A turn that keeps killing its process must not do so for ever. */
const MAX_ATTEMPTS = 5;
const MOST_FAILED_AT_ONCE = 1000;
const RECOUNT_MS = 500;
const CUT_OFF = 'The server stopped while the task was running, so its work may be incomplete.';

function fail({ taskLog }: RuntimeServices, task: TaskIds, lease: Lease, reason: string) {
  return taskLog.append({ ...lease, events: [failureEvent(task, reason)] });
}

/** Gives the turns that were claimed, each with a way to run it in a worker slot. */
async function claim(
  { taskLog, leaseMs }: RuntimeServices,
  scheduler: Scheduler,
  which: { begun: boolean; limit: number; except: string[] },
) {
  if (which.limit <= 0) return [];
  const askedAt = performance.now();
  const claims = await taskLog.store.claimExpired({ ...which, agent: scheduler.driver.id, ttlMs: leaseMs });
  return claims.map((claimed) => ({
    ...claimed,
    run: (release: () => void) =>
      scheduler.run(
        {
          head: claimed.head,
          input: claimed.input as TurnInput,
          isRetry: which.begun,
          onHold: claimed.onHold,
        },
        { fence: claimed.head.fence, askedAt, release },
      ),
  }));
}

/** Begins turns that were queued or asleep, as far as there are free worker slots. */
export async function runDeferred(services: RuntimeServices, scheduler: Scheduler): Promise<void> {
  if (!scheduler.hasRetriedHeldTasks) await services.taskLog.store.wakeOnHold(scheduler.driver.id);
  scheduler.hasRetriedHeldTasks = true;
  // Counting a long queue for each turn that ends would cost more than the turns.
  if (scheduler.queued === 0 || performance.now() - scheduler.queueCountedAt > RECOUNT_MS) {
    scheduler.queueCountedAt = performance.now();
    scheduler.queued = await services.taskLog.store.countQueued(scheduler.driver.id);
  }
  const limit = Math.min(services.turnCapacity.free, scheduler.queued);
  // Slots are taken before the claim, so that sends which arrive meanwhile cannot take them too.
  const slots = Array.from({ length: limit }, () => services.turnCapacity.occupy());
  try {
    const claims = await claim(services, scheduler, { begun: false, limit, except: [] });
    if (limit > 0)
      scheduler.queued = claims.length < limit ? 0 : Math.max(0, scheduler.queued - claims.length);
    for (const { run } of claims) run(slots.pop() as () => void);
  } finally {
    for (const release of slots) release();
  }
}

const leaseOf = ({ head }: ClaimedTurn): Lease => ({ taskId: head.id, fence: head.fence });

function failCutOff(services: RuntimeServices, claimed: ClaimedTurn) {
  const { head, attempts, input, onHold } = claimed;
  // A finished task cannot fail, and one on hold was doing no work, so their turns go back into the queue.
  if (isTerminal(head.state) || onHold)
    return services.taskLog.append({
      ...leaseOf(claimed),
      events: [],
      lease: { ttlMs: 0, deferred: true, input, onHold },
    });
  services.log.warn({ taskId: head.id, attempts }, 'failing a task that was cut off');
  const reason =
    attempts > MAX_ATTEMPTS
      ? `The task was cut off ${MAX_ATTEMPTS} times, and will not be run again.`
      : CUT_OFF;
  return fail(services, head, leaseOf(claimed), reason);
}

/** A task's last attempt runs alone, so that a crash can be blamed on it. */
async function resumeAll(
  services: RuntimeServices,
  { lastAttempts }: Scheduler,
  claims: Awaited<ReturnType<typeof claim>>,
) {
  const resumed: typeof claims = [];
  await Promise.all(
    claims.map((claimed) => {
      const { head, attempts, input } = claimed;
      if (input === undefined || attempts > MAX_ATTEMPTS) return failCutOff(services, claimed);
      if (attempts === MAX_ATTEMPTS && lastAttempts.push(head.id) > 1)
        return services.taskLog.store.surrender(leaseOf(claimed));
      return resumed.push(claimed);
    }),
  );
  for (const claimed of resumed) {
    services.log.warn(
      { taskId: claimed.head.id, attempts: claimed.attempts },
      'resuming a task that was cut off',
    );
    claimed.run(services.turnCapacity.occupy());
  }
}

/** Resumes or fails the turns whose process has died. */
export async function recover(services: RuntimeServices, scheduler: Scheduler): Promise<void> {
  const { resumable } = scheduler.driver;
  if (!scheduler.running.has(scheduler.lastAttempts[0] ?? '')) scheduler.lastAttempts.length = 0;
  // Work that was accepted and begun goes before the queue, so it may take the replica to twice its limit.
  const limit = resumable
    ? 2 * services.limits.runningTurns - services.turnCapacity.used
    : MOST_FAILED_AT_ONCE;
  const claims = await claim(services, scheduler, {
    begun: true,
    limit,
    except: [...scheduler.running.keys(), ...scheduler.lastAttempts],
  });
  if (resumable) await resumeAll(services, scheduler, claims);
  else await Promise.all(claims.map((claimed) => failCutOff(services, claimed)));
}

/** Stops the running turns. They are left for another process to resume, or failed. */
export async function handOver(services: RuntimeServices, scheduler: Scheduler): Promise<void> {
  await Promise.all(
    [...scheduler.running.values()].map(async (turn) => {
      turn.abort('The server is shutting down');
      await turn.writer.flush();
      const handed =
        scheduler.driver.resumable || isTerminal(turn.state) || turn.onHold
          ? services.taskLog.store.surrender(turn.lease)
          : fail(services, turn, turn.lease, CUT_OFF);
      await handed.catch((err) =>
        services.log.warn({ err, taskId: turn.id }, 'could not hand a task over, so its lease must lapse'),
      );
    }),
  );
}
