import { performance } from 'node:perf_hooks';

/** Chunks wait this long for each stream that is under way, up to `USUAL_MAX_WAIT_MS`. */
const WAIT_PER_STREAM_MS = 0.125;
const USUAL_MAX_WAIT_MS = 60;
/** With fewer streams, no chunk waits. */
const BUSY_STREAMS = 32;

/** The wait is stretched while the event loop is busier than this range, and shrinks back while it is less busy. */
const TARGET_UTILIZATION = { low: 0.6, high: 0.75 };
const MAX_STRETCH = 3;

/** Chunks that are released together share a commit, so they are released only this many times in one wait. */
const RELEASES_PER_WAIT = 5;
const MIN_TICK_MS = 5;
const WINDOW_MS = 200;

/**
 * A commit costs much more than a token. So while many streams are under way, their chunks wait a moment, and several share one.
 * Each stream has its own time, which spreads the commits out.
 */
export class ChunkPacer {
  /** Oldest first. */
  readonly #waiting = new Map<() => void, number>();
  #recent = new Set<object>();
  #earlierCount = 0;
  #windowEnd = 0;
  #loopUsage = performance.eventLoopUtilization();
  #stretch = 1;
  #timer: NodeJS.Timeout | undefined;

  /** Returns false if the chunk is not to wait. Otherwise `flush` is called later, unless it is canceled. */
  hold(flush: () => void): boolean {
    const now = performance.now();
    if (now > this.#windowEnd) this.#beginWindow(now);
    this.#recent.add(flush);
    if (this.#streams < BUSY_STREAMS) return false;
    this.#waiting.set(flush, now);
    this.#releaseLater();
    return true;
  }

  cancel(flush: () => void): void {
    this.#waiting.delete(flush);
  }

  get #streams(): number {
    return Math.max(this.#earlierCount, this.#recent.size);
  }

  get #waitMs(): number {
    return Math.min(this.#streams * WAIT_PER_STREAM_MS, USUAL_MAX_WAIT_MS) * this.#stretch;
  }

  #beginWindow(now: number): void {
    this.#earlierCount = now > this.#windowEnd + WINDOW_MS ? 0 : this.#recent.size;
    [this.#recent, this.#windowEnd] = [new Set(), now + WINDOW_MS];
    const { utilization } = performance.eventLoopUtilization(this.#loopUsage);
    this.#loopUsage = performance.eventLoopUtilization();
    if (this.#earlierCount < BUSY_STREAMS) this.#stretch = 1;
    else if (utilization > TARGET_UTILIZATION.high)
      this.#stretch = Math.min(this.#stretch * 1.4, MAX_STRETCH);
    else if (utilization < TARGET_UTILIZATION.low) this.#stretch = Math.max(this.#stretch / 1.15, 1);
  }

  #releaseLater(): void {
    this.#timer ??= setTimeout(
      () => this.#release(),
      Math.max(Math.round(this.#waitMs / RELEASES_PER_WAIT), MIN_TICK_MS),
    );
  }

  #release(): void {
    this.#timer = undefined;
    const dueBy = performance.now() - this.#waitMs;
    for (const [flush, since] of this.#waiting) {
      if (since > dueBy) break;
      this.#waiting.delete(flush);
      flush();
    }
    if (this.#waiting.size > 0) this.#releaseLater();
  }
}
