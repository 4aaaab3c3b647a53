import { A2AError } from '../../protocol/errors.ts';
import type { DueTurns } from '../../store/task-store.ts';
import { isWithinShare, loneShareOf } from './fair-share.ts';

/** About how many of an agent's turns are queued for each caller: the last count in the store, and those queued here since. */
export class TurnQueue {
  /** In the order in which callers are served when they use equally many slots. */
  #byOwner = new Map<string, number>();
  #length = 0;
  /** The writes that are adding a turn, and the callers whose turns the count that is under way may miss. */
  readonly #joining = new Set<{ owner: string }>();
  #missed = new Set<string>();

  get length(): number {
    return this.#length;
  }

  get owners(): Iterable<string> {
    return this.#byOwner.keys();
  }

  lengthFor(owner: string): number {
    return this.#byOwner.get(owner) ?? 0;
  }

  /** Call this before the store is asked for its counts. */
  beginCount(): void {
    this.#missed = new Set([...this.#joining].map(({ owner }) => owner));
  }

  /** `counts` has the caller that has waited longest first. */
  endCount(counts: DueTurns[]): void {
    const byOwner = new Map(counts.map(({ owner, count }) => [owner, count]));
    for (const owner of this.#missed) {
      const count = Math.max(byOwner.get(owner) ?? 0, this.lengthFor(owner));
      if (count > 0) byOwner.set(owner, count);
    }
    this.#byOwner = byOwner;
    this.#length = [...byOwner.values()].reduce((sum, count) => sum + count, 0);
  }

  /** The function that this returns must be told whether the turn was committed. */
  join(owner: string): (isCommitted: boolean) => void {
    const write = { owner };
    this.#joining.add(write);
    this.#missed.add(owner);
    this.add(owner, 1);
    return (isCommitted) => {
      this.#joining.delete(write);
      if (!isCommitted) this.add(owner, -1);
    };
  }

  /** Throws if the queue is full, or the caller has its share of it. */
  checkRoom(
    owner: string,
    { queuedTurns, runningTurns }: { queuedTurns: number; runningTurns: number },
  ): void {
    const free = queuedTurns - this.#length;
    const held = this.lengthFor(owner);
    if (isWithinShare(held, free)) return;
    // Timers, answers and retries are queued past any share. What one caller has beyond its own takes no room from the others.
    let most = 0;
    for (const [other, count] of this.#byOwner) if (other !== owner) most = Math.max(most, count);
    if (isWithinShare(held, free + most - loneShareOf(queuedTurns))) return;
    const who = free > 0 ? "The caller has its share of the server's" : 'The server is at its';
    const message = `${who} limit of ${runningTurns} running turns and ${queuedTurns} queued ones`;
    throw new A2AError('RESOURCE_EXHAUSTED', message, { retryAfterSeconds: 1 });
  }

  /** A caller that is served goes to the back. */
  add(owner: string, change: number): void {
    const before = this.lengthFor(owner);
    const count = Math.max(0, before + change);
    this.#length += count - before;
    if (change < 0) this.#byOwner.delete(owner);
    if (count > 0) this.#byOwner.set(owner, count);
  }
}
