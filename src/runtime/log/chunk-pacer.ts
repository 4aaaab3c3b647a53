/** Chunks wait this long for each stream that is under way, and no longer than `MAX_WAIT_MS`. */
const WAIT_PER_STREAM_MS = 0.125;
const MAX_WAIT_MS = 60;
/** With fewer streams, no chunk waits. */
const BUSY_STREAMS = 32;
const TICK_MS = 5;
const COUNT_WINDOW_MS = 200;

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
  #timer: NodeJS.Timeout | undefined;

  /** Returns false if the chunk is not to wait. Otherwise `flush` is called later, unless it is canceled. */
  hold(flush: () => void): boolean {
    const now = performance.now();
    if (now > this.#windowEnd) {
      this.#earlierCount = now > this.#windowEnd + COUNT_WINDOW_MS ? 0 : this.#recent.size;
      [this.#recent, this.#windowEnd] = [new Set(), now + COUNT_WINDOW_MS];
    }
    this.#recent.add(flush);
    if (this.#streams < BUSY_STREAMS) return false;
    this.#waiting.set(flush, now);
    this.#timer ??= setInterval(() => this.#release(), TICK_MS);
    return true;
  }

  cancel(flush: () => void): void {
    this.#waiting.delete(flush);
  }

  get #streams(): number {
    return Math.max(this.#earlierCount, this.#recent.size);
  }

  #release(): void {
    const dueBy = performance.now() - Math.min(this.#streams * WAIT_PER_STREAM_MS, MAX_WAIT_MS);
    for (const [flush, since] of this.#waiting) {
      if (since > dueBy) return;
      this.#waiting.delete(flush);
      flush();
    }
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
