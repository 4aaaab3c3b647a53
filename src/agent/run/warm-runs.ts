import { LRUCache } from 'lru-cache';

const MAX_RUNS = 1000;
const KEEP_MS = 60_000;

/** Paused runs that are kept in memory, so that the next turn need not replay them. Any may be dropped at any time. */
export class WarmRuns<Run extends { discard(): void }> {
  /** A run is kept once this many of its waits have ended. */
  readonly afterWaits: number;
  readonly #runs = new LRUCache<string, Run>({
    max: MAX_RUNS,
    ttl: KEEP_MS,
    ttlAutopurge: true,
    disposeAfter: (run, _key, reason) => (reason === 'evict' || reason === 'expire') && run.discard(),
  });

  constructor(afterWaits = 10) {
    this.afterWaits = afterWaits;
  }

  /** `pausedIn` is the turn in which it paused. */
  keep(pausedIn: { id: string; fence: number }, run: Run, extraMs = 0): void {
    this.#runs.set(`${pausedIn.id}:${pausedIn.fence}`, run, { ttl: KEEP_MS + extraMs });
  }

  take(taskId: string, fence: number): Run | undefined {
    const key = `${taskId}:${fence}`;
    const run = this.#runs.get(key);
    this.#runs.delete(key);
    return run;
  }

  clear(): void {
    for (const run of this.#runs.values()) run.discard();
    this.#runs.clear();
  }
}
