import { isTerminal } from '../../protocol/task-state.ts';
import type { ClaimedTurn, TaskStore } from '../../store/task-store.ts';
import { interruptionMemo, type TurnInput } from '../driver.ts';
import type { Scheduler } from './scheduler.ts';

type Claim = Omit<Parameters<TaskStore['claimExpired']>[0], 'agent' | 'ttlMs'>;
export type RunnableTurn = ClaimedTurn & { run(release: () => void): void };

const wasAtWork = ({ isRetry, onHold, head }: ClaimedTurn) => isRetry && !onHold && !isTerminal(head.state);

/** Gives the turns that were claimed, each with a way to run it in a worker slot. */
export async function claim(scheduler: Scheduler, which: Claim): Promise<RunnableTurn[]> {
  const { taskLog, leaseMs } = scheduler.services;
  if (which.limit <= 0) return [];
  const askedAt = performance.now();
  const claims = await taskLog.store.claimExpired({ ...which, agent: scheduler.driver.id, ttlMs: leaseMs });
  return claims.map((claimed) => ({
    ...claimed,
    run: (release) =>
      scheduler.run(
        {
          head: claimed.head,
          input: claimed.input as TurnInput,
          isRetry: claimed.isRetry,
          onHold: claimed.onHold,
          interruption: wasAtWork(claimed) ? interruptionMemo(claimed) : undefined,
        },
        { fence: claimed.head.fence, askedAt, release },
      ),
  }));
}

interface Allotment {
  scheduler: Scheduler;
  owner: string;
  slots: (() => void)[];
}

/**
 * Gives each free slot to the waiting caller that uses the fewest, whichever agent it waits for. The slots are taken before
 * the turns are claimed, so that sends which arrive meanwhile cannot take them too.
 */
function allot(schedulers: Scheduler[]): Allotment[] {
  const workers = schedulers[0]?.services.workerSlots;
  if (!workers?.free) return [];
  const waiting = schedulers.flatMap((scheduler) =>
    [...scheduler.queue.owners].map((owner): Allotment => ({ scheduler, owner, slots: [] })),
  );
  const wantsMore = ({ scheduler, owner, slots }: Allotment) =>
    slots.length < scheduler.queue.lengthFor(owner) && workers.hasRoomFor(owner);
  for (let left = waiting.filter(wantsMore); left.length > 0; left = left.filter(wantsMore)) {
    const fewest = left.reduce((least, { owner }) => Math.min(least, workers.usedBy(owner)), Infinity);
    for (const one of left)
      if (workers.usedBy(one.owner) === fewest && wantsMore(one)) one.slots.push(workers.occupy(one.owner));
  }
  return waiting.filter(({ slots }) => slots.length > 0);
}

async function runAllotted({ scheduler, owner, slots }: Allotment): Promise<void> {
  const limit = slots.length;
  try {
    const claims = await claim(scheduler, { begun: false, owner, limit, except: [] });
    // Fewer than were counted means that another replica has taken the rest.
    scheduler.queue.add(owner, claims.length < limit ? -Infinity : -limit);
    for (const { run } of claims) run(slots.pop() as () => void);
  } finally {
    for (const release of slots) release();
  }
}

/** Begins turns that were queued or asleep, as far as there are free worker slots. */
export async function runQueued(schedulers: Scheduler[]): Promise<void> {
  const results = await Promise.allSettled(allot(schedulers).map(runAllotted));
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}
