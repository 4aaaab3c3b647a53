import type { ClaimedTurn, Lease } from '../store/task-store.ts';
import type { TurnInput } from './agent-request.ts';
import { failureEvent, type TaskIds } from './events.ts';
import type { Host } from './host.ts';
import type { Turns } from './turns.ts';

/** A turn that keeps killing its process must not do so for ever. */
const MAX_ATTEMPTS = 5;
const MOST_FAILED_AT_ONCE = 1000;
const RECOUNT_MS = 500;
const CUT_OFF = 'The server stopped while the task was running, so its work may be incomplete.';

function fail({ taskLog }: Host, task: TaskIds, lease: Lease, reason: string) {
  return taskLog.append({ ...lease, events: [failureEvent(task, reason)] });
}

/** Places are taken before the claim, so that sends which arrive meanwhile cannot take them too. */
async function claimForPlaces(
  host: Host,
  turns: Turns,
  begun: boolean,
  take: (claimed: ClaimedTurn, run: () => void) => unknown,
) {
  const { turnCapacity, taskLog, leaseMs } = host;
  const limit = Math.min(turnCapacity.free, begun ? 16 : turns.queued);
  if (limit === 0) return 0;
  const places = Array.from({ length: limit }, () => turnCapacity.occupy());
  try {
    const except = begun ? [...turns.running.keys()] : [];
    const askedAt = performance.now();
    const claims = await taskLog.store.claimExpired({
      agent: turns.agent.id,
      begun,
      limit,
      ttlMs: leaseMs,
      except,
    });
    const run = ({ head, input }: ClaimedTurn) =>
      turns.run(
        { head, input: input as TurnInput },
        { fence: head.fence, askedAt, release: places.pop() as () => void },
      );
    if (!begun) turns.queued = claims.length < limit ? 0 : Math.max(0, turns.queued - claims.length);
    await Promise.all(claims.map((claimed) => take(claimed, () => run(claimed))));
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
  await claimForPlaces(host, turns, false, (_claimed, run) => run());
}

/** Resumes or fails the turns whose process has died. */
export async function recover(host: Host, turns: Turns): Promise<void> {
  const { id: agent, resumable } = turns.agent;
  const take = ({ head, attempts, input }: ClaimedTurn, run?: () => void) => {
    const resumes = run && input !== undefined && attempts <= MAX_ATTEMPTS;
    host.log.warn(
      { taskId: head.id, attempts },
      resumes ? 'resuming a task that was cut off' : 'failing a task that was cut off',
    );
    if (resumes) return run();
    const reason =
      attempts > MAX_ATTEMPTS
        ? `The task was cut off ${MAX_ATTEMPTS} times, and will not be run again.`
        : CUT_OFF;
    return fail(host, head, { taskId: head.id, fence: head.fence }, reason);
  };
  if (resumable) {
    // In small batches, since each holds its places until the store has answered.
    while ((await claimForPlaces(host, turns, true, take)) > 0);
    return;
  }
  const claim = {
    agent,
    begun: true,
    limit: MOST_FAILED_AT_ONCE,
    ttlMs: host.leaseMs,
    except: [...turns.running.keys()],
  };
  await Promise.all((await host.taskLog.store.claimExpired(claim)).map((claimed) => take(claimed)));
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
