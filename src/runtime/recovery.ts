import type { ClaimedTurn, Lease } from '../store/task-store.ts';
import type { TurnInput } from './agent-request.ts';
import { failureEvent, type TaskIds } from './events.ts';
import type { Host } from './host.ts';
import type { Turns } from './turns.ts';

/** A turn that keeps killing its process must not do so for ever. */
const MAX_ATTEMPTS = 5;
const MOST_FAILED_AT_ONCE = 1000;
/** Few, since a claim holds that many places until the store has answered. */
const RESUMED_AT_ONCE = 16;
const RECOUNT_MS = 500;
const CUT_OFF = 'The server stopped while the task was running, so its work may be incomplete.';

function fail({ taskLog }: Host, task: TaskIds, lease: Lease, reason: string) {
  return taskLog.append({ ...lease, events: [failureEvent(task, reason)] });
}

/** Places are taken before the claim, so that sends which arrive meanwhile cannot take them too. */
async function claimWithPlaces(
  { turnCapacity, taskLog, leaseMs }: Host,
  turns: Turns,
  claim: { begun: boolean; limit: number; except: string[] },
  take: (claims: ClaimedTurn[], run: (claimed: ClaimedTurn) => void) => unknown,
): Promise<number> {
  if (claim.limit <= 0) return 0;
  const places = Array.from({ length: claim.limit }, () => turnCapacity.occupy());
  try {
    const askedAt = performance.now();
    const claims = await taskLog.store.claimExpired({ ...claim, agent: turns.agent.id, ttlMs: leaseMs });
    await take(claims, ({ head, input }) =>
      turns.run(
        { head, input: input as TurnInput },
        { fence: head.fence, askedAt, release: places.pop() as () => void },
      ),
    );
    return claims.length;
  } finally {
    for (const release of places) release();
  }
}

/** Begins turns that were queued or asleep, as far as there are places. */
export async function runDeferred(host: Host, turns: Turns): Promise<void> {
  // Counting a long queue for each turn that ends would cost more than the turns.
  if (turns.queued === 0 || performance.now() - turns.queueCountedAt > RECOUNT_MS) {
    turns.queueCountedAt = performance.now();
    turns.queued = await host.taskLog.store.countQueued(turns.agent.id);
  }
  const limit = Math.min(host.turnCapacity.free, turns.queued);
  await claimWithPlaces(host, turns, { begun: false, limit, except: [] }, (claims, run) => {
    turns.queued = claims.length < limit ? 0 : Math.max(0, turns.queued - claims.length);
    for (const claimed of claims) run(claimed);
  });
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
async function resumeAll(
  host: Host,
  turns: Turns,
  claims: ClaimedTurn[],
  run: (claimed: ClaimedTurn) => void,
) {
  const { lastAttempts } = turns;
  const resumed: ClaimedTurn[] = [];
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
    run(claimed);
  }
}

/** Resumes or fails the turns whose process has died. */
export async function recover(host: Host, turns: Turns): Promise<void> {
  const { turnCapacity, limits, taskLog, leaseMs } = host;
  if (!turns.running.has(turns.lastAttempts[0] ?? '')) turns.lastAttempts.length = 0;
  const except = () => [...turns.running.keys(), ...turns.lastAttempts];
  if (!turns.agent.resumable) {
    const claim = {
      agent: turns.agent.id,
      begun: true,
      limit: MOST_FAILED_AT_ONCE,
      ttlMs: leaseMs,
      except: except(),
    };
    await Promise.all((await taskLog.store.claimExpired(claim)).map((claimed) => failCutOff(host, claimed)));
    return;
  }
  // Work that was accepted and begun goes before the queue, so it may take the replica to twice its limit.
  for (let claimed = RESUMED_AT_ONCE; claimed === RESUMED_AT_ONCE; ) {
    const limit = Math.min(RESUMED_AT_ONCE, 2 * limits.runningTurns - turnCapacity.used);
    claimed = await claimWithPlaces(host, turns, { begun: true, limit, except: except() }, (claims, run) =>
      resumeAll(host, turns, claims, run),
    );
  }
}

/** Stops the running turns. They are left for another process to resume, or failed. */
export async function handOver(host: Host, turns: Turns): Promise<void> {
  await Promise.all(
    [...turns.running.values()].map(async (turn) => {
      turn.abort('The server is shutting down');
      await turn.writer.flush();
      const handed = turns.agent.resumable
        ? host.taskLog.store.surrender(turn.lease)
        : fail(host, turn, turn.lease, CUT_OFF);
      await handed.catch((err) =>
        host.log.warn({ err, taskId: turn.id }, 'could not hand a task over, so its lease must lapse'),
      );
    }),
  );
}
