/** How long a replay waits for a recorded call, since the code may be busy with something outside the journal. */
import type { Call } from './call.ts';
import type { CallRecord } from './format.ts';

const SHORT_MS = 250;
const LONG_MS = 1000;
const ELSEWHERE_MS = 10_000;
const MAX_MS = 60_000;

interface Stall {
  /** The recorded calls that the code has not made. */
  missing: readonly CallRecord[];
  /** The calls that it has made, and that have no outcome yet. */
  open: Call[];
  /** Whether `run` has returned or thrown. */
  ended: boolean;
  /** Whether a divergence would put the task on hold. */
  strict: boolean;
}

export function patienceMs({ missing, open, ended, strict }: Stall): number {
  const lagMs = missing.reduce((most, { entry }) => Math.max(most, entry.lagMs ?? 0), 0);
  const inBranch = missing.some(({ entry }) => entry.branch !== undefined);
  const tookAnotherPath = ended || open.some((call) => call.isNew && call.blocking && call.branch === '');
  if (tookAnotherPath && !inBranch && !strict) return SHORT_MS;
  const isHeldUp = ended || open.some((call) => call.isNew || call.blocking);
  const leastMs = !isHeldUp ? ELSEWHERE_MS : inBranch ? 2 * LONG_MS : LONG_MS;
  return Math.min(leastMs + 2 * lagMs, MAX_MS);
}

/** Runs while a replay waits for the code, and starts again whenever the code does something. */
export class StallTimer {
  readonly #onRunOut: () => void;
  #current: { activity: number; timer: NodeJS.Timeout; isOver: boolean } | undefined;

  constructor(onRunOut: () => void) {
    this.#onRunOut = onRunOut;
  }

  /** `activity` goes up with everything that the code does. Gives true once for each stall. */
  hasRunOut(activity: number, waitMs: () => number): boolean {
    if (this.#current?.activity !== activity) {
      this.clear();
      const timer = setTimeout(() => {
        current.isOver = true;
        this.#onRunOut();
      }, waitMs());
      const current = { activity, timer, isOver: false };
      this.#current = current;
    }
    if (!this.#current.isOver) return false;
    this.clear();
    return true;
  }

  clear(): void {
    clearTimeout(this.#current?.timer);
    this.#current = undefined;
  }
}
