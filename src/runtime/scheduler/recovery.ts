import type { TurnInput } from '../../agent/request.ts';
import type { ClaimedTurn, Lease } from '../../store/task-store.ts';
import { failureEvent, type TaskIds } from '../log/events.ts';
import type { Host } from './runtime-services.ts';
import type { Turns } from './scheduler.ts';

/** A turn that keeps killing its process must not do so for ever. */
const MAX_ATTEMPTS = 5;
const MOST_FAILED_AT_ONCE = 1000;
const RECOUNT_MS = 500;
const CUT_OFF = 'The server stopped while the task was running, so its work may be incomplete.';

function fail({ taskLog }: Host, task: TaskIds, lease: Lease, reason: string) {
  return taskLog.append({ ...lease, events: [failureEvent(task, reason)] });
}

/** Gives the turns that were claimed, each with a way to run it in a place. */
async function claim(
  { taskLog, leaseMs }: Host,
  turns: Turns,
  which: { begun: boolean; limit: number; except: string[] },
) {
  if (which.limit <= 0) return [];
  const askedAt = performance.now();
  const claims = await taskLog.store.claimExpired({ ...which, agent: turns.driver.id, ttlMs: leaseMs });
  return claims.map((claimed) => ({
    ...claimed,
    run: (release: () => void) =>
      turns.run(
        { head: claimed.head, input: claimed.input as TurnInput },
        { fence: claimed.head.fence, askedAt, release },
      ),
  }));
}

/** Begins turns that were queued or asleep, as far as there are places. */
export async function runDeferred(host: Host, turns: Turns): Promise<void> {
  // Counting a long queue for each turn that ends would cost more than the turns.
  if (turns.queued === 0 || performance.now() - turns.queueCountedAt > RECOUNT_MS) {
    turns.queueCountedAt = performance.now();
    turns.queued = await host.taskLog.store.countQueued(turns.driver.id);
  }
  const limit = Math.min(host.turnCapacity.free, turns.queued);
  // Places are taken before the claim, so that sends which arrive meanwhile cannot take them too.
  const places = Array.from({ length: limit }, () => host.turnCapacity.occupy());
  try {
    const claims = await claim(host, turns, { begun: false, limit, except: [] });
    if (limit > 0) turns.queued = claims.length < limit ? 0 : Math.max(0, turns.queued - claims.length);
    for (const { run } of claims) run(places.pop() as () => void);
  } finally {
    for (const release of places) release();
  }
}

const leaseOf = ({ head }: ClaimedTurn): Lease => ({ taskId: head.id, fence: head.fence });

function failCutOff(host: Host, claimed: ClaimedTurn) {
  const { head, attempts } = claimed;
  host.log.warn({ taskId: head.id, attempts }, 'failing a task that was cut off');
  const reason =
    attempts > MAX_ATTEMPTS
      ? `The task was cut off ${MAX_ATTEMPTS} times, and will not be run again.`
      : CUT_OFF;
  return fail(host, head, leaseOf(claimed), reason);
}

/** Last attempts run one at a time, so that a task which kills its process does not use up those of its neighbours. */
async function resumeAll(host: Host, { lastAttempts }: Turns, claims: Awaited<ReturnType<typeof claim>>) {
  const resumed: typeof claims = [];
  await Promise.all(
    claims.map((claimed) => {
      const { head, attempts, input } = claimed;
      if (input === undefined || attempts > MAX_ATTEMPTS) return failCutOff(host, claimed);
      if (attempts === MAX_ATTEMPTS && lastAttempts.push(head.id) > 1)
        return host.taskLog.store.surrender(leaseOf(claimed));
      return resumed.push(claimed);
    }),
  );
  for (const claimed of resumed) {
    host.log.warn(
      { taskId: claimed.head.id, attempts: claimed.attempts },
      'resuming a task that was cut off',
    );
    claimed.run(host.turnCapacity.occupy());
  }
}

/** Resumes or fails the turns whose process has died. */
export async function recover(host: Host, turns: Turns): Promise<void> {
  const { resumable } = turns.driver;
  if (!turns.running.has(turns.lastAttempts[0] ?? '')) turns.lastAttempts.length = 0;
  // Work that was accepted and begun goes before the queue, so it may take the replica to twice its limit.
  const limit = resumable ? 2 * host.limits.runningTurns - host.turnCapacity.used : MOST_FAILED_AT_ONCE;
  const claims = await claim(host, turns, {
    begun: true,
    limit,
    except: [...turns.running.keys(), ...turns.lastAttempts],
  });
  if (resumable) await resumeAll(host, turns, claims);
  else await Promise.all(claims.map((claimed) => failCutOff(host, claimed)));
}

/** Stops the running turns. They are left for another process to resume, or failed. */
export async function handOver(host: Host, turns: Turns): Promise<void> {
  await Promise.all(
    [...turns.running.values()].map(async (turn) => {
      turn.abort('The server is shutting down');
      await turn.writer.flush();
      const handed = turns.driver.resumable
        ? host.taskLog.store.surrender(turn.lease)
        : fail(host, turn, turn.lease, CUT_OFF);
      await handed.catch((err) =>
        host.log.warn({ err, taskId: turn.id }, 'could not hand a task over, so its lease must lapse'),
      );
    }),
  );
}
