/**
 * When a process dies, any of its turns may be the cause. Each further attempt at a turn therefore has fewer others beside
 * it, and the last has none, so that the crash can be blamed on it. A turn that outlives its probation is cleared.
 */

export const MAX_ATTEMPTS = 5;

/** How many turns may be on probation at once, by attempt. */
const WIDTHS: Record<number, number> = { 3: 100, 4: 10, [MAX_ATTEMPTS]: 1 };

const SHORTEST_MS = 2000;
const LONGEST_MS = 10 * 60_000;

/** The turns of all a server's agents that are being tried again after a crash. */
export class Probation {
  readonly #leaseMs: number;
  readonly #counts = new Map<number, number>();

  constructor(leaseMs: number) {
    this.#leaseMs = leaseMs;
  }

  /** How many more turns may begin this attempt now. */
  roomFor(attempt: number): number {
    const others = [...this.#counts].filter(([other, count]) => other !== attempt && count > 0);
    const mustWait = others.some(([other]) => other === MAX_ATTEMPTS || attempt === MAX_ATTEMPTS);
    return mustWait ? 0 : (WIDTHS[attempt] ?? Infinity) - (this.#counts.get(attempt) ?? 0);
  }

  /**
   * A turn is cleared once it has run for well over the time of its previous attempt, so one that kills its process late
   * is still caught. `onOver` is told whether it was cleared. The function that this returns ends the probation early.
   */
  begin(attempt: number, previousMs: number, onOver: (isCleared: boolean) => void): () => void {
    const ms = Math.max(this.#leaseMs, SHORTEST_MS) + 2 * previousMs;
    let isOver = false;
    const end = (isCleared: boolean) => {
      if (isOver) return;
      isOver = true;
      clearTimeout(timer);
      this.#count(attempt, -1);
      onOver(isCleared);
    };
    const timer = setTimeout(end, Math.min(ms, LONGEST_MS), ms <= LONGEST_MS).unref();
    this.#count(attempt, 1);
    return () => end(false);
  }

  #count(attempt: number, change: number): void {
    this.#counts.set(attempt, (this.#counts.get(attempt) ?? 0) + change);
  }
}
